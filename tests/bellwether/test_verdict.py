from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from tapelab.bellwether.accuracy import BASELINES, measure_accuracy
from tapelab.bellwether.attributes import MEAN_GAPS
from tapelab.bellwether.baselines import fit_baselines
from tapelab.bellwether.calls import call_windows
from tapelab.bellwether.regression.stability import Agreement
from tapelab.bellwether.verdict import decide, influence_passed
from tapelab.bootstrap import Estimate, estimate
from tapelab.schemas.bellwether import Calls, Spans

AHEAD, LEVEL = Estimate(value=0.05, low=0.02, high=0.08, detectable=0.04), Estimate(value=0.01, low=-0.02, high=0.04)


def leads(**changed):
    return dict.fromkeys(BASELINES, AHEAD) | changed


def calls_of(rng, symbol, year=2018, windows=300, **given):
    ends = pl.datetime_range(datetime(year, 1, 2, 15), datetime(year, 1, 2, 20), "1m", eager=True).head(windows)
    guesses = {name: rng.random(windows) < 0.5 for name in ["up", "network", "paper_network", *BASELINES]}
    fixed = {"symbol": symbol, "window": np.arange(windows), "end": ends, "probability": 0.5}
    return Calls.build(fixed | guesses | {"split": "test", "after_training": True} | given)


def test_a_signal_must_beat_every_baseline_on_enough_windows():
    assert decide(leads(), 500).result == "signal"
    assert decide(leads(), 499).result == "too-little-data"
    assert decide(leads(bounce=Estimate(value=0.1)), 500).result == "too-little-data"
    assert {decide(leads(**{name: LEVEL}), 500).result for name in BASELINES} == {"no-signal"}


def test_beating_only_the_majority_is_called_quote_mechanics():
    assert "quote mechanics" in decide(leads(logistic=LEVEL), 500).remarks[0]
    assert not decide(leads(logistic=LEVEL, majority=LEVEL), 500).remarks


@pytest.mark.parametrize(
    ("deletion", "correlation", "passed"),
    [(AHEAD, 0.5, True), (AHEAD, 0.49, False), (LEVEL, 0.9, False), (AHEAD, None, None), (Estimate(), 0.1, False)],
)
def test_influence_needs_the_deletion_test_and_stable_coefficients(deletion, correlation, passed):
    assert influence_passed(deletion, Agreement(3, correlation, 0.0)) is passed


def test_passing_scores_carry_a_caveat_unless_there_is_a_signal():
    controls = AHEAD, Agreement(3, 0.9, 0.0)
    assert "not the market" not in decide(leads(), 500, *controls).remarks[-1]
    assert "not the market" in decide(leads(), 499, *controls).remarks[-1]
    assert "not the market" in decide(leads(bounce=LEVEL), 500, *controls).remarks[-1]


def test_a_network_no_better_than_its_best_baseline_is_seldom_a_signal():
    """The hardest null: one baseline ties, the others lose, and who is right drifts slowly for all symbols at once."""
    rng, signals, periods, windows = np.random.default_rng(0), 0, 156, 5
    for _ in range(1000):
        drift = np.convolve(rng.normal(0, 0.06, periods + 2), np.ones(3), "valid").clip(-0.45, 0.45)
        lead = 2 * rng.binomial(windows, 0.5 + drift) - windows
        signals += decide(leads(logistic=estimate(lead, np.full(periods, windows))), 780).result == "signal"
    assert signals <= 50


def test_copies_of_one_symbol_add_no_certainty():
    one = calls_of(np.random.default_rng(0), "A")
    alone = measure_accuracy({"A/2018-01-02": one}, 0).leads["bounce"]
    copies = {f"{symbol}/2018-01-02": one.with_columns(symbol=pl.lit(symbol)) for symbol in "ABCDEF"}
    assert measure_accuracy(copies, 0).leads["bounce"].model_dump() == pytest.approx(alone.model_dump())


def test_accuracy_equals_scikit_learns_and_the_verdict_skips_test_days_before_training():
    rng = np.random.default_rng(0)
    calls = {
        f"{symbol}/{year}-01-02": calls_of(rng, symbol, year, after_training=year == 2019)
        for symbol in "AB"
        for year in (2018, 2019)
    }
    accuracy, found = measure_accuracy(calls, 0)
    every = pl.concat(calls.values())
    late = every.filter("after_training")
    for where, rows in [
        ({"split": "test", "year": "all", "symbol": "all"}, every),
        ({"split": "test", "year": "2018", "symbol": "all"}, every.filter(~pl.col("after_training"))),
        ({"split": "verdict", "year": "all", "symbol": "B"}, late.filter(symbol="B")),
    ]:
        row = accuracy.filter(predictor="network", **where).row(0, named=True)
        for name in ("accuracy", "precision", "recall", "f1"):
            assert row[name] == pytest.approx(getattr(metrics, f"{name}_score")(rows["up"], rows["network"]))
    right = {name: (late[name] == late["up"]).mean() for name in ("network", "bounce")}
    assert found["bounce"].value == pytest.approx(right["network"] - right["bounce"])


def test_baselines_learn_each_symbols_mechanics_from_the_fitting_windows_only():
    rng, labels = np.random.default_rng(0), {}
    for symbol, sign in {"A": 1, "B": -1}.items():
        imbalance = rng.uniform(-1, 1, 400)
        up = (sign * imbalance > 0) ^ (np.arange(400) >= 200)  # the rule turns round after the fitting windows
        inputs = {"window": np.arange(400), "up": up, "midpoint_gap": 0.0, "imbalance": imbalance}
        labels[f"{symbol}/2018-01-02"] = pl.DataFrame(
            inputs | dict.fromkeys(MEAN_GAPS, 0.0) | {"end": datetime(2018, 1, 2, 15)}
        )
    spans = Spans.build([{"stock_day": name, "split": "train", "first": 0, "windows": 200} for name in labels])
    baselines = fit_baselines(labels, spans)
    assert baselines.fitted_until == date(2018, 1, 2)
    predictions = pl.DataFrame({"probability": np.ones(400), "predicted": True})
    for name, windows in labels.items():
        calls = call_windows(name, windows, {"test": (201, 199)}, predictions, None, baselines)
        assert calls.height == 199
        assert (calls["symbol_logistic"] == calls["up"]).mean() < 0.05


@pytest.mark.parametrize("other_gaps", [[-1e7], np.linspace(-20, 20, 300)], ids=["stub quote", "dear stock"])
def test_wide_quotes_elsewhere_do_not_weaken_the_pooled_logistic_baseline(other_gaps):
    rng = np.random.default_rng(0)

    def day(gap, up):
        inputs = {"window": np.arange(len(gap)), "up": up, "midpoint_gap": gap, "end": datetime(2018, 1, 2, 15)}
        return pl.DataFrame(inputs | dict.fromkeys(MEAN_GAPS, 0.0) | {"imbalance": rng.uniform(-1, 1, len(gap))})

    penny = day(rng.choice([-0.5, 0.5], 1000), False)
    penny = penny.with_columns(up=4 * pl.col("midpoint_gap") + 3 * pl.col("imbalance") > rng.logistic(size=1000))
    labels = {"A/2018-01-02": penny, "B/2018-01-02": day(other_gaps, np.arange(len(other_gaps)) % 2 == 0)}
    spans = Spans.build(
        [{"stock_day": name, "split": "train", "first": 0, "windows": one.height} for name, one in labels.items()]
    )
    predictions = pl.DataFrame({"probability": np.ones(1000), "predicted": True})
    calls = call_windows("A/2018-01-02", penny, {"test": (0, 1000)}, predictions, None, fit_baselines(labels, spans))
    pooled, own = ((calls[name] == calls["up"]).mean() for name in ("logistic", "symbol_logistic"))
    assert pooled > own - 0.03  # the other symbol's labels are noise, which costs a pooled fit a little
