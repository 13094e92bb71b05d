"""The search, the scores, the importances and the verdict, on planted truths and against scikit-learn."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn import metrics as reference

from benchmarks.checks.chain_verdicts import verdict_of
from tapelab.chain.boosting import fit, grow_seeds, load, probabilities
from tapelab.chain.features import FAMILY_OF, OFFERED
from tapelab.chain.importance import explain
from tapelab.chain.judgement import judge_losses, judge_study
from tapelab.chain.metrics import roc_auc
from tapelab.chain.params import Simulation
from tapelab.chain.placebo import placebo
from tapelab.chain.predictions import predict, predict_with, walk_forward
from tapelab.chain.scores import score_models
from tapelab.chain.search import PRESETS, TABLE_1, Choice, Preset, Search
from tapelab.chain.spans import placebo_shifts
from tapelab.chain.tuning import tune
from tapelab.schemas.chain import TRENDS, Indicators

QUICK = PRESETS["quick"].search
SMALL = Search(grid=[TABLE_1["base"].model_copy(update={"n_estimators": 30})], feature_counts=[5], folds=2)
CHOICE = Choice(hyperparameters=SMALL.grid[0], features=["rsi", "tweets_change", "clustering", "reciprocity"])


def planted(days=420):
    """Noise in every feature, but for `clustering`, which tells the outcome."""
    rng = np.random.default_rng(0)
    columns = {feature: rng.random(days) * 100 for feature in FAMILY_OF}
    outcome = np.array(TRENDS)[np.digitize(columns["clustering"] + rng.normal(0, 15, days), [40, 60])]
    dates = [date(2020, 1, 1) + timedelta(day) for day in range(days)]
    return Indicators.build(columns | {"date": dates, "close": 1.0, "next_return": 0.0, "outcome": outcome})


TRAIN, TEST = planted()[:300], planted()[300:]


@pytest.fixture(scope="module")
def boosters():
    return {str(seed): fit(TRAIN, CHOICE, seed) for seed in (0, 1)}


@pytest.mark.parametrize("preset", PRESETS)
def test_table_1_is_among_the_candidates(preset):
    assert set(TABLE_1.values()) <= set(PRESETS[preset].search.grid)


def test_the_search_keeps_the_feature_that_tells_and_the_base_model_never_sees_it():
    full, base = tune(TRAIN, "full", QUICK, 0), tune(TRAIN, "base", QUICK, 0)
    assert "clustering" in full.choice.features
    assert set(base.choice.features) <= set(OFFERED["base"])
    assert full.candidates["auc"].max() > 0.75 > 0.6 > base.candidates["auc"].max()
    grids = [one.candidates.filter(stage="grid").drop("model", "features", "auc") for one in (full, base)]
    assert_frame_equal(*grids)


def test_a_shorter_model_is_the_start_of_a_longer_one():
    longer = CHOICE.model_copy(update={"hyperparameters": TABLE_1["base"]})
    short, long = (grow_seeds(TRAIN, choice, [3])[3] for choice in (CHOICE, longer))
    np.testing.assert_array_equal(probabilities(short, TEST), probabilities(long, TEST, trees=30))


def test_a_span_with_one_outcome_and_a_feature_that_is_never_known_still_trains():
    train = TRAIN[:30].with_columns(outcome=pl.lit("flat"), obv=None)
    choice = tune(train, "base", QUICK, 0).choice
    assert "obv" not in choice.features
    assert set(predict_with(grow_seeds(train, choice, [0]), TEST, "base").predictions["prediction"]) == {"flat"}


def test_a_placebo_with_no_shift_is_the_full_model_and_a_shifted_one_loses_the_signal():
    choice = tune(TRAIN, "full", SMALL, 0).choice
    full = predict_with(grow_seeds(TRAIN, choice, [0, 1]), TEST, "full").predictions["log_loss"].mean()
    aligned, shifted = (placebo(TRAIN, TEST, shift, SMALL, [0, 1])["log_loss"].item() for shift in (0, 21))
    assert aligned == full < shifted - 0.1
    assert placebo_shifts(420, 19) == list(range(21, 420, 21))


def test_placebos_on_threads_equal_those_run_in_turn():
    def run(shift):
        return placebo(TRAIN, TEST, shift, SMALL, [0, 1]).row(0)

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(run, range(6))) == list(map(run, range(6)))


def test_refits_learn_only_from_earlier_days():
    changed = TEST.with_columns(outcome=pl.when(pl.int_range(pl.len()) >= 40).then(pl.lit("flat")).otherwise("outcome"))
    one, other = (
        walk_forward(TRAIN, test, "full", CHOICE, [0], refit_days=40).predictions["p_flat"] for test in (TEST, changed)
    )
    assert one[:80].equals(other[:80])
    assert (other[80:] > one[80:]).mean() > 0.9


def test_scores_equal_scikit_learn(boosters):
    made = predict(TEST, boosters, "base")
    scored = score_models(TRAIN, TEST, {"base": made.predictions}, {"base": made.seed_scores}, {})
    truth, said = TEST["outcome"], made.predictions["prediction"]
    by_seed = [probabilities(load(saved), TEST) for saved in boosters.values()]
    precision, recall, f1, _ = reference.precision_recall_fscore_support(truth, said, average="macro", zero_division=0)
    expected = {
        "accuracy": reference.accuracy_score(truth, said),
        "log_loss": np.mean([reference.log_loss(truth, one.astype(np.float32)) for one in by_seed]),
        "auc": reference.roc_auc_score(truth, np.mean(by_seed, axis=0), multi_class="ovr"),
        "precision": precision,
        "recall": recall,
        "f1": f1,
    }
    assert scored.scores.filter(model="base").select(*expected).row(0, named=True) == pytest.approx(expected, 1e-6)
    confusion = scored.class_scores.filter(model="base").select("^said_.*$").to_numpy()
    np.testing.assert_array_equal(confusion, reference.confusion_matrix(truth, said))
    assert scored.scores.filter(model="always_up")["accuracy"].item() == (truth == "up").mean()


def test_auc_skips_a_class_that_a_fold_lacks():
    chances = np.array([[0.6, 0.1, 0.3], [0.2, 0.1, 0.7]])
    assert roc_auc(np.array([0, 2]), chances) == 1
    assert roc_auc(np.array([0, 0]), chances) is None


def test_every_importance_and_shap_point_to_the_planted_feature(boosters):
    importance, families = explain(TEST, boosters, seed=0)
    for measure in ("gain", "weight", "impurity", "permutation", "shap"):
        assert importance.sort(measure)["feature"][-1] == "clustering", measure
    assert importance["impurity"].sum() == pytest.approx(1)
    assert families.sort("shap")["family"][-1] == "network"
    # A family of one feature: the mean over the trends is that feature's own.
    assert families.filter(family="social")["shap"].mean() == pytest.approx(
        importance.filter(family="social")["shap"][0]
    )


def test_mcnemar_counts_the_days_on_which_the_models_differ():
    said = {"base_prediction": ["up"] * 1 + ["down"] * 119, "full_prediction": ["down"] + ["up"] * 9 + ["down"] * 110}
    predictions = pl.DataFrame(said).with_columns(outcome=pl.lit("up"), base_log_loss=1.0, full_log_loss=1.0)
    judged = judge_study(TRAIN, TEST, predictions, pl.DataFrame({"log_loss": [1.0]}), seed=0)
    assert judged.metrics["mcnemar_p"] == pytest.approx(2 * 11 / 2**10)


@pytest.mark.parametrize("equal_to_full", ["base", "frequencies", "placebos"])
def test_each_check_alone_says_signal_in_at_most_5_percent_of_null_draws(equal_to_full):
    rng, draws, found = np.random.default_rng(0), 1_000, 0
    for _ in range(draws):
        noise = rng.normal(0, 0.1, (22, 131))
        losses = 1 + noise[:, 1:] + 0.3 * noise[:, :-1]
        controls = {"base": losses[1], "frequencies": losses[2], "placebos": losses[3:].mean(axis=1)}
        controls = {name: one + (name != equal_to_full) for name, one in controls.items()}
        found += judge_losses(losses[0], **controls, days=130, seed=0).verdict.result == "signal"
    assert 0.005 < found / draws <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / draws)


@pytest.mark.parametrize(("days", "result"), [(119, "too-little-data"), (120, "signal")])
def test_a_verdict_needs_120_test_days(days, result):
    worse = np.random.default_rng(0).normal(1, 0.1, days)
    assert judge_losses(np.full(days, 0.5), worse, worse, np.ones(19), days, seed=0).verdict.result == result


@pytest.mark.parametrize(("signal", "seed", "result"), [(0, 0, "no-signal"), (0, 1, "no-signal"), (1, 0, "signal")])
def test_the_verdict_on_a_simulated_chain(signal, seed, result):
    preset = Preset(search=SMALL, seeds=1, placebos=19)
    assert verdict_of(Simulation(signal=signal, seed=seed), preset).result == result
