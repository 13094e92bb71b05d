"""The search, the scores, the linear model and the importances, on planted truths and against scikit-learn."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn import metrics as reference
from sklearn.linear_model import LogisticRegression

from tapelab.chain.boosting import classes, fit_xgboost, grow_seeds, load, probabilities
from tapelab.chain.contest import choose_learner
from tapelab.chain.features import COLUMNS, OFFERED
from tapelab.chain.forecaster import Forecaster, fit_winner
from tapelab.chain.importance import explain_features
from tapelab.chain.linear import PENALTIES, fit_linear
from tapelab.chain.metrics import frequency_losses, roc_auc
from tapelab.chain.placebo import run_placebo
from tapelab.chain.predictions import predict, predict_with, walk_forward
from tapelab.chain.questions import QUESTIONS
from tapelab.chain.scores import score_models
from tapelab.chain.search import PRESETS, TABLE_1, Choice, Search
from tapelab.chain.spans import placebo_shifts
from tapelab.chain.tuning import tune_xgboost
from tapelab.schemas.chain import TRENDS, Indicators

QUICK = PRESETS["quick"].search
SMALL = Search(grid=[TABLE_1["base"].model_copy(update={"n_estimators": 30})], feature_counts=[5], folds=2)
CHOICE = Choice(hyperparameters=SMALL.grid[0], features=["rsi", "tweets_change", "clustering", "reciprocity"])


def planted(days=420, telling=lambda columns: columns["clustering"] - 50):
    """Noise in every feature, but for those in `telling`, which tell the return."""
    rng = np.random.default_rng(0)
    columns = {feature: rng.random(days) * 100 for family in COLUMNS.values() for feature in family}
    move = (telling(columns) + rng.normal(0, 15, days)) / 1000
    outcome = np.array(TRENDS)[np.digitize(move, [-0.01, 0.01])]
    dates = [date(2020, 1, 1) + timedelta(day) for day in range(days)]
    columns |= {"outcome_date": [day + timedelta(1) for day in dates]}
    return Indicators.build(columns | {"date": dates, "close": 1.0, "next_return": move, "outcome": outcome})


TRAIN, TEST = planted()[:300], planted()[300:]
BASE = TEST.select(p_down=pl.repeat(0.4, pl.len()), p_flat=0.2, p_up=0.4)


@pytest.fixture(scope="module")
def boosters():
    return {str(seed): fit_xgboost(TRAIN, CHOICE, seed) for seed in (0, 1)}


@pytest.mark.parametrize("preset", PRESETS)
def test_table_1_is_among_the_candidates(preset):
    assert set(TABLE_1.values()) <= set(PRESETS[preset].search.grid)


def test_the_search_keeps_the_feature_that_tells_and_the_base_model_never_sees_it():
    full, base = tune_xgboost(TRAIN, "full", QUICK, 0), tune_xgboost(TRAIN, "base", QUICK, 0)
    assert "clustering" in full.choice.features
    assert set(base.choice.features) <= set(OFFERED["base"])
    assert full.candidates["auc"].max() > 0.7 > 0.6 > base.candidates["auc"].max()
    grids = [one.candidates.filter(stage="grid").drop("model", "features", "auc") for one in (full, base)]
    assert_frame_equal(*grids)


def test_a_shorter_model_is_the_start_of_a_longer_one():
    longer = CHOICE.model_copy(update={"hyperparameters": TABLE_1["base"]})
    short, long = (grow_seeds(TRAIN, choice, [3])[3] for choice in (CHOICE, longer))
    np.testing.assert_array_equal(probabilities(short, TEST), probabilities(long, TEST, trees=30))


def test_a_span_with_one_outcome_and_a_feature_that_is_never_known_still_trains():
    train = TRAIN[:30].with_columns(outcome=pl.lit("flat"), obv=None)
    choice = tune_xgboost(train, "base", QUICK, 0).choice
    assert "obv" not in choice.features
    assert set(predict_with(Forecaster(grow_seeds(train, choice, [0])), TEST, "base").predictions["prediction"]) == {
        "flat"
    }
    linear = Forecaster({}, choose_learner(train, "base", 3, 0).linear)
    assert set(predict_with(linear, TEST, "base").predictions["prediction"]) == {"flat"}


def test_a_placebo_with_no_shift_is_the_full_model_and_a_shifted_one_loses_the_signal():
    model = fit_winner(TRAIN, "full", choose_learner(TRAIN, "full", SMALL.folds, 0), SMALL, [0, 1])
    full = predict_with(model, TEST, "full").predictions["log_loss"].mean()
    aligned, shifted = (run_placebo(TRAIN, TEST, BASE, shift, SMALL, [0, 1])["log_loss"].item() for shift in (0, 21))
    assert aligned == full < shifted - 0.1
    assert placebo_shifts(420, 19) == list(range(21, 420, 21))


def test_placebos_on_threads_equal_those_run_in_turn():
    def run(shift):
        return run_placebo(TRAIN, TEST, BASE, shift, SMALL, [0, 1]).row(0)

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(run, range(6))) == list(map(run, range(6)))


@pytest.mark.parametrize("xgboost_log_loss", [0, 9], ids=["xgboost", "linear"])
def test_refits_learn_only_from_earlier_days(xgboost_log_loss):
    contest = choose_learner(TRAIN, "full", 2, 0).model_copy(update={"xgboost_log_loss": xgboost_log_loss})
    changed = TEST.with_columns(outcome=pl.when(pl.int_range(pl.len()) >= 40).then(pl.lit("flat")).otherwise("outcome"))
    one, other = (
        walk_forward(TRAIN, test, "full", CHOICE, contest, [0], refit_days=40).predictions["p_flat"]
        for test in (TEST, changed)
    )
    assert one[:80].equals(other[:80])
    assert (other[80:] > one[80:]).mean() > 0.8


def test_scores_equal_scikit_learn(boosters):
    made = predict(TEST, boosters, None, "base")
    scored = score_models(TRAIN, TEST, {"base": made}, [])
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
    importance, families = explain_features(TEST, boosters, seed=0)
    for measure in ("gain", "weight", "impurity", "permutation", "shap"):
        assert importance.sort(measure)["feature"][-1] == "clustering", measure
    assert importance["impurity"].sum() == pytest.approx(1)
    assert families.sort("shap")["family"][-1] == "network"
    # A family of one feature: the mean over the trends is that feature's own.
    assert families.filter(family="social")["shap"].mean() == pytest.approx(
        importance.filter(family="social")["shap"][0]
    )


def test_the_linear_model_wins_on_a_line_and_xgboost_on_a_valley():
    line = choose_learner(TRAIN, "full", 3, 0)
    terms = line.linear.equations["direction"].terms
    assert (line.learner, max(terms, key=lambda name: terms[name].weight)) == ("linear", "clustering")
    valley = planted(telling=lambda columns: 2 * np.abs(columns["clustering"] - 50) - 50)
    assert choose_learner(valley, "full", 3, 0).learner == "xgboost"


def test_the_linear_base_model_learns_the_weekday_and_never_sees_the_graph():
    days = planted(telling=lambda columns: columns["clustering"] - 50 + 60 * (np.arange(420) % 7 == 0))
    linear = choose_learner(days, "base", 3, 0).linear
    terms = linear.equations["direction"].terms
    assert max(terms, key=lambda name: terms[name].weight) == "thursday"  # 2020-01-01 is a Wednesday
    assert not set(linear.features) & set(COLUMNS["network"])


def test_the_linear_models_probabilities_are_close_to_a_logistic_regressions():
    days = planted(4000, telling=lambda columns: (columns["clustering"] - 50) / 4)
    linear = fit_linear(days, "full", dict.fromkeys(QUESTIONS, PENALTIES[0]))
    moving = days.filter(pl.col("outcome") != "flat")
    logistic = LogisticRegression().fit(moving.select("clustering").to_numpy(), moving["outcome"] == "up")
    term = linear.equations["direction"].terms["clustering"]
    assert term.weight / term.scale == pytest.approx(logistic.coef_[0, 0], rel=0.25)
    forecasts = predict_with(Forecaster({}, linear), days, "full").predictions
    np.testing.assert_allclose(forecasts.select(pl.sum_horizontal("^p_.*$")), 1)
    assert forecasts["log_loss"].mean() < frequency_losses(classes(days), classes(days)).mean() - 0.04
