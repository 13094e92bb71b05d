from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from tapelab.bellwether.accuracy import BASELINES, measure_accuracy
from tapelab.bellwether.attributes import MEAN_GAPS
from tapelab.bellwether.baselines import fit_baselines
from tapelab.bellwether.calls import call_windows
from tapelab.bellwether.intervals import cover_days
from tapelab.bellwether.market import simulate_day
from tapelab.bellwether.regression.agreement import Agreement
from tapelab.bellwether.sample import sample_day
from tapelab.bellwether.spans import Span
from tapelab.bellwether.verdict import decide, influence_passed
from tapelab.schemas.bellwether_learning import Calls, Spans
from tapelab.statistics.bootstrap import Estimate, estimate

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


def lead_over_days(rng, days, mean, spread):
    """Each day has its own true lead. With 200 windows in five minutes, the noise within a day is 0.8 points."""
    windows = np.full((days, 78), 200)
    lead = 2 * rng.binomial(windows, 0.5 + rng.normal(mean, spread, (days, 1)) / 2) - windows
    return cover_days(estimate(lead.ravel(), windows.ravel()), lead.sum(axis=1), windows.sum(axis=1))


@pytest.mark.parametrize(("days", "most"), [(3, 0.05), (8, 0.05)])
def test_a_lead_that_only_varies_between_days_is_seldom_a_signal(days, most):
    """Blocks within days alone say `signal` for over a third of these."""
    rng = np.random.default_rng(days)
    assert sum(lead_over_days(rng, days, 0, 0.05).above_zero for _ in range(400)) <= most * 400
    assert sum(lead_over_days(rng, days, 0.1, 0).above_zero for _ in range(40)) >= 38


def test_one_good_day_among_level_ones_is_no_signal():
    rng = np.random.default_rng(0)
    calls = {f"A/{year}-01-02": calls_of(rng, "A", year) for year in (2018, 2019, 2020)}
    calls["A/2020-01-02"] = calls["A/2020-01-02"].with_columns(network="up")
    _, found, days = measure_accuracy(calls, 0)
    assert found["bounce"].low < 0 < 0.1 < found["bounce"].value
    assert days == 3


@pytest.mark.parametrize("days", [1, 2])
def test_one_or_two_test_days_can_refute_a_lead_but_not_show_one(days):
    assert decide(leads(), 900, test_days=days).result == "too-little-data"
    assert decide(leads(logistic=LEVEL), 900, test_days=days).result == "no-signal"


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
    accuracy, found, days = measure_accuracy(calls, 0)
    assert days == 1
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


def labels_of(**given):
    count = len(given["imbalance"])
    fixed = {"window_size": 16, "window": np.arange(count), "end": datetime(2018, 1, 2, 15), "quoted": True}
    return pl.DataFrame(fixed | dict.fromkeys(["midpoint_gap", "tick_gap", *MEAN_GAPS], 0.0) | given)


def accuracies(labels, stock_day, train=None, first=0, size=16):
    """Fitted on each stock-day's first `train` windows, and judged on one's windows from `first`."""
    rows = [(name, "train", 0, train or one.height) for name, one in labels.items()]
    baselines = fit_baselines(labels, pl.DataFrame(rows, Spans.dtypes(), orient="row"), size)
    assert baselines.fitted_until == date(2018, 1, 2)
    span = Span(stock_day, "test", first, labels[stock_day].height - first)
    calls = call_windows(span, span.of(labels[stock_day]), baselines, np.ones(span.windows))
    return {name: (calls[name] == calls["up"]).mean() for name in BASELINES}


def test_baselines_learn_each_symbols_mechanics_from_the_fitting_windows_only():
    rng, labels = np.random.default_rng(0), {}
    for symbol, sign in {"A": 1, "B": -1}.items():
        imbalance = rng.uniform(-1, 1, 400)
        up = (sign * imbalance > 0) ^ (np.arange(400) >= 200)  # the rule turns round after the fitting windows
        labels[f"{symbol}/2018-01-02"] = labels_of(up=up, imbalance=imbalance)
    assert max(accuracies(labels, name, train=200, first=201)["symbol_logistic"] for name in labels) < 0.05


@pytest.mark.parametrize("other_gaps", [[-1e7], np.linspace(-20, 20, 300)], ids=["stub quote", "dear stock"])
def test_wide_quotes_elsewhere_do_not_weaken_the_pooled_logistic_baseline(other_gaps):
    rng = np.random.default_rng(0)

    def day(gap, up):
        return labels_of(up=up, midpoint_gap=gap, imbalance=rng.uniform(-1, 1, len(gap)))

    penny = day(rng.choice([-0.5, 0.5], 1000), False)
    penny = penny.with_columns(up=4 * pl.col("midpoint_gap") + 3 * pl.col("imbalance") > rng.logistic(size=1000))
    labels = {"A/2018-01-02": penny, "B/2018-01-02": day(other_gaps, np.arange(len(other_gaps)) % 2 == 0)}
    found = accuracies(labels, "A/2018-01-02")
    assert found["logistic"] > found["symbol_logistic"] - 0.03  # the other symbol's noise costs a pooled fit a little


def test_one_venues_poor_quotes_leave_a_baseline_as_good_as_with_none():
    """Or a network that reads the bounce off the trades would pass for a signal."""
    rng = np.random.default_rng(0)
    trades, quotes, _ = simulate_day(rng, date(2018, 1, 2), 3000, 0.0, window_size=64)
    poor = quotes.filter(venue="N").gather_every(20)

    def judged(given):
        labels = sample_day(trades, given, 1, window_sizes=[64]).labels.drop_nulls("up")
        return accuracies({"A/2018-01-02": labels}, "A/2018-01-02", size=64)

    with_poor, with_none = judged(poor), judged(None)
    assert with_poor["logistic"] + 0.03 < with_none["logistic"] < with_poor["price_logistic"] + 0.01
