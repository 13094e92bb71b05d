from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tapelab.bellwether.accuracy import BASELINES, log_loss
from tapelab.bellwether.baselines import fit_baselines
from tapelab.bellwether.calls import call_windows
from tapelab.bellwether.card import Baselines
from tapelab.bellwether.labels import label_windows
from tapelab.bellwether.market import simulate_day
from tapelab.bellwether.sample import sample_day
from tapelab.bellwether.spans import Span
from tapelab.schemas.bellwether_learning import Labels, Spans

NOON = datetime(2018, 1, 2, 17)  # in New York


def labels_of(**columns):
    count = len(columns["imbalance"])
    fixed = {"window_size": 16, "window": np.arange(count), "quoted": True}
    times = dict.fromkeys(["start", "end", "label_end"], NOON)
    return Labels.build(dict.fromkeys(Labels.dtypes(), 0.0) | fixed | times | columns).with_columns(start="end")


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
    rises = 4 * pl.col("midpoint_gap") + 3 * pl.col("imbalance") > rng.logistic(size=1000)
    penny = penny.with_columns(up=rises.cast(pl.Int8))
    labels = {"A/2018-01-02": penny, "B/2018-01-02": day(other_gaps, np.arange(len(other_gaps)) % 2 == 0)}
    judged = accuracies(labels, "A/2018-01-02")
    assert judged["logistic"] > judged["symbol_logistic"] - 0.03  # the other symbol's noise costs a pooled fit a little


def test_one_venues_poor_quotes_leave_a_baseline_as_good_as_with_none():
    """Or a network that reads the bounce off the trades would pass for a signal."""
    rng = np.random.default_rng(0)
    trades, quotes, _ = simulate_day(rng, date(2018, 1, 2), 3000, 0.0, window_size=64)
    poor = quotes.filter(venue="N").gather_every(20)

    def judged(feed):
        labels = label_windows(sample_day(trades, feed, 1).tape, [64]).drop_nulls("up")
        return accuracies({"A/2018-01-02": labels}, "A/2018-01-02", size=64)

    with_poor, with_none = judged(poor), judged(None)
    assert with_poor["logistic"] + 0.03 < with_none["logistic"] < with_poor["price_logistic"] + 0.01


def losses(labels, stock_day):
    """Each stock-day's first 1,600 windows train and the next 400 validate. The baselines go through their JSON."""
    parts = {"train": (0, 1600), "validation": (1600, 400)}
    rows = [(name, split, *part) for name in labels for split, part in parts.items()]
    fitted = fit_baselines(labels, pl.DataFrame(rows, Spans.dtypes(), orient="row"), 16)
    span, first = Span(stock_day, "test", 2000, 1000), next(iter(labels.values()))
    windows = span.of(labels.get(stock_day, first))
    calls = call_windows(span, windows, Baselines.model_validate_json(fitted.model_dump_json()), np.ones(1000))
    return calls.select(log_loss(name).mean().alias(name) for name in BASELINES).row(0, named=True)


def entropy(share):
    return -share * np.log(share) - (1 - share) * np.log(1 - share)


@pytest.mark.parametrize("known", ["clock", "weekday", "flow", "symbol"])
def test_the_trees_reach_the_least_possible_loss_on_the_obvious_and_the_simple_rules_do_not(known):
    rng, labels = np.random.default_rng(0), {}
    for symbol in "AB":
        hours, days, flow = (
            rng.uniform(-2, 3, 3000),
            rng.integers(4, size=3000) + 7 * rng.integers(8, size=3000),
            rng.uniform(-1, 1, 3000),
        )
        ends = [NOON + timedelta(int(day), hours=hour) for day, hour in zip(days, hours, strict=True)]
        lean = {"clock": abs(hours - 0.5) < 1.25, "weekday": days % 7 % 2, "flow": flow > 0}
        rises = lean.get(known, (flow > 0) == (symbol == "A"))
        up = rng.random(3000) < np.where(rises, 0.8, 0.2)
        labels[f"{symbol}/2018-01-02"] = labels_of(up=up, end=ends, flow_all=flow, imbalance=rng.uniform(-1, 1, 3000))
    loss = losses(labels, "B/2018-01-02")
    assert loss.pop("trees") == pytest.approx(entropy(0.8), abs=0.05)
    assert min(loss.values()) > 0.68
    assert np.isfinite(losses(labels, "NEW/2018-01-02")["trees"])


def test_on_noise_no_baseline_does_worse_than_a_coin_and_the_bounce_rule_is_as_sure_as_it_should_be():
    rng = np.random.default_rng(0)
    gap, noise = rng.choice([-0.5, 0.5], 3000), {name: rng.standard_normal(3000) for name in ("imbalance", "flow_4")}
    coin = losses({"A/2018-01-02": labels_of(up=rng.random(3000) < 0.5, midpoint_gap=gap, **noise)}, "A/2018-01-02")
    assert list(coin.values()) == pytest.approx([np.log(2)] * len(BASELINES), abs=0.005)
    bouncing = labels_of(up=rng.random(3000) < 0.5 + 0.4 * gap, midpoint_gap=gap, **noise)
    assert losses({"A/2018-01-02": bouncing}, "A/2018-01-02")["bounce"] == pytest.approx(entropy(0.7), abs=0.03)
