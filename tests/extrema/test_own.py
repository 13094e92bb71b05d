"""A user's own features and classifier in extrema."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tapelab
from benchmarks.calibration.extrema import hurry, noise, run_to_own_finding
from tapelab.errors import InputError
from tapelab.extrema.features import at_approaches, compute_features
from tapelab.extrema.learners import balanced, fit_own
from tapelab.extrema.levels import find_levels
from tapelab.extrema.own_features import add_own_features
from tapelab.extrema.own_finding import shifted_rows
from tapelab.extrema.params import Params, Score, Simulation
from tapelab.extrema.rules import FeatureRules, LevelRules
from tapelab.extrema.simulate import random_walk, simulate
from tapelab.flows import extrema as flow
from tapelab.own.code import Code
from tapelab.own.features import require_same_columns
from tests.extrema.tapes import ticks

QUICKEST = {"rebound_sizes": (7,), "shuffles": 1, "offsets": 1, "crossing": False}
QUICKEST |= {"depths": (1,), "iterations": (1,), "learning_rates": (0.03,)}  # a grid that a classifier can beat
LINEAR = make_pipeline(StandardScaler(), LogisticRegression(C=0.01))


def named_like_a_label(table):
    """The study's tables have columns of both names, which must not be mistaken for these."""
    return hurry(table).select(won="hurry", profit=pl.col("hurry").abs())


@pytest.fixture(scope="module")
def add():
    series = ticks(random_walk(np.random.default_rng(0), 5000))
    levels = find_levels(series, "ESH4", LevelRules(rebound_sizes=(5,)), 0.25).drop_nulls("approached")
    features = compute_features(series, levels, FeatureRules(offsets=0), False)

    def with_own(function):
        added = add_own_features(series, levels, features, Code.of(function), "ESH4", 0.25, oriented=True)
        return added.features.join(levels, on="peak"), series

    return with_own


def test_an_approach_gets_the_row_of_the_last_complete_tick_with_prices_in_points(add):
    rows, series = add(lambda table: table.select(row=pl.int_range(pl.len()), last="price"))
    assert rows.height > 10
    assert rows["row"].to_list() == (rows["approached"] - 1).to_list()
    assert rows["last"].to_list() == (series["price"].gather(rows["approached"] - 1) / 4).to_list()
    assert rows["oriented_row"].to_list() == (rows["kind"] * rows["row"]).to_list()


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pl.col("price").shift(-1).alias("next"), "looks ahead: its column 'next'"),
        (pl.col("price").max().over("day").alias("high"), "looks ahead: its column 'high'"),
        (pl.col("price").alias("MS0"), "a name that the study uses"),
        (pl.col("price").alias("volume_long"), "adds 'oriented_volume_long'"),
    ],
)
def test_a_column_that_looks_ahead_or_takes_a_name_is_refused(add, column, message):
    with pytest.raises(InputError, match=message):
        add(lambda table: table.select(column))


def test_every_contract_must_get_the_same_columns():
    with pytest.raises(InputError, match="no column 'b' for ESH4"):
        require_same_columns({"ESH4": ["a"], "ESM4": ["a", "b"]})


def test_a_placebo_rotates_the_approaches_of_each_kind():
    kind = np.random.default_rng(0).choice([-1, 1], 50)
    donors = shifted_rows(kind, np.random.default_rng(0))
    assert (kind[donors] == kind).all()
    assert (np.sort(donors) == np.arange(50)).all()
    assert ((np.diff(donors[:, kind > 0]) < 0).sum(axis=1) <= 1).all()
    assert (donors != np.arange(50)).mean() > 0.9


def test_a_classifier_meets_the_thresholds_alike_whether_or_not_it_balances_its_classes():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 1))
    y = rng.random(4000) < expit(0.5 * x[:, 0] - 2)
    chances = []
    for weights in (None, "balanced"):
        fitted, centre = fit_own(Code.of(LogisticRegression(class_weight=weights)), x, y, 0)
        chances.append(balanced(fitted, x, centre))
    np.testing.assert_allclose(*chances, atol=0.04)


def test_noise_adds_nothing(tmp_path):
    simulation = Simulation(world="hurried-flow", contracts=2, days=8)
    assert run_to_own_finding(simulation, tmp_path, features=noise, **QUICKEST).findings["own"].found is False


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    (folder / "market").mkdir()
    simulate(Simulation(world="hurried-flow", contracts=2, days=15), folder / "market")
    places = {"ticks": sorted((folder / "market").iterdir()), "out": folder / "run", "store": str(folder / "store")}
    params = Params(**places, instrument="ES", features=named_like_a_label, classifier=LINEAR, **QUICKEST)
    return params, flow.study.fn(params)


def test_a_feature_that_sees_the_signal_is_found_and_explained_under_its_own_name(trained):
    run = tapelab.load_run(trained[0].out)
    finding, losses = run.summary.findings["own"], run.table("own").sum()
    assert (finding.found, finding.main) == (True, False)
    assert finding.effect == pytest.approx(((losses["loss_without"] - losses["loss_with"]) / losses["touches"]).item())
    assert run.table("predictions")["probability"].max() < 0.95  # as it would be if `won` were taken for the label

    shap, selection = run.table("shap"), run.table("selection").filter("chosen", model="SIMG24")
    assert selection["stage"].to_list() == ["elimination", "own"]
    assert shap.group_by("feature").agg(pl.col("shap").abs().mean()).sort("shap")["feature"][-1] == "oriented_won"
    log_odds = shap.group_by("peak").agg(total=pl.sum("shap") + pl.first("base"))
    both = run.table("predictions").join(log_odds, on="peak")
    np.testing.assert_allclose(expit(both["total"]), both["probability"], atol=1e-5)
    assert "Your own features" in (trained[0].out / "report.html").read_text()


def test_changing_a_feature_reruns_only_what_depends_on_it(trained, tmp_path):
    params = trained[0].model_copy(update={"out": tmp_path / "run", "features": hurry, "classifier": None})
    steps = flow.study.fn(params).provenance.steps
    assert steps["extrema.add_own_features"] == steps["extrema.train_catboost"] == {"run": 2, "cached": 0}
    before = ["build_day_ticks", "join_contract_ticks", "find_levels", "compute_features", "simulate_orders"]
    assert [steps[name]["run"] for name in ["readers.read_file", *(f"extrema.{one}" for one in before)]] == [0] * 6
    assert_frame_equal(*(tapelab.load_run(one.out).table("levels") for one in (params, trained[0])))


def test_scoring_day_by_day_gives_the_decisions_of_the_studys_own_features(trained, tmp_path):
    params, run = trained[0], tapelab.load_run(trained[0].out)
    assert (run.model.card.own_features.columns, run.model.card.fit.own.needs) == (["profit", "won"], None)
    assert {path.name for path in (params.out / "model").iterdir()} == {"model.json", "classifier.skops"}

    def score(day, **options):
        flow.score.fn(Score(model=params.out, ticks=params.ticks[day], out=tmp_path / "scores", **options))
        return tapelab.load_run(tmp_path / "scores").table("decisions")

    decisions = pl.concat(score(day, features=named_like_a_label) for day in range(3))
    assert decisions["day"].n_unique() == 3
    features = at_approaches(decisions, run.table("features"))
    np.testing.assert_allclose(run.model.probability(features), decisions["probability"], rtol=1e-6)
    with pytest.raises(InputError, match="give it again, with --features"):
        score(3)
    with pytest.raises(InputError, match="is not what the model was trained with"):
        score(3, features=hurry)
