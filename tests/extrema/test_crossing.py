"""The crossing strategy: its outcomes, its stop entry, and the model that a run saves for it."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tapelab
from tapelab.extrema.features import add_headroom, compute_features
from tapelab.extrema.fills import filled, ladder, simulate_orders
from tapelab.extrema.levels import find_levels, follow_crossings
from tapelab.extrema.params import Params, Simulation
from tapelab.extrema.rules import FeatureRules, LevelRules, Terms
from tapelab.extrema.simulate import random_walk, simulate
from tapelab.extrema.walk import TOUCHED
from tapelab.flows import extrema as flow
from tests.extrema.tapes import ES, simulated_events, ticks, to_ticks

BOTH_KINDS = pytest.mark.parametrize("kind", [1, -1], ids=["peak", "trough"])
SHORT_PEAKS = LevelRules(window=60, min_width=10, max_width=50, rebound_sizes=(5, 15))


def fate(kind, fills, later, milliseconds=None, far=None):
    """A stop order through a peak of 100, approached at 98, with its target at 105 and its stop at 97; or the mirror.

    `far` has the quote that the entry pays at each later tick. Returns how it left, and its entry and exit prices.
    """
    quotes = {"ask" if kind > 0 else "bid": [None] * 3 + [kind * quote for quote in far]} if far else {}
    series = ticks(kind * np.array([100, 97, 98, *later]), milliseconds, **quotes)
    level = pl.DataFrame({"contract": "", "peak": 0, "approached": 2, "kind": kind, "rebound_size": 5})
    order = simulate_orders(series, level, ES, 3, 50, [fills], "crossing").row(0, named=True)
    if order["exit"] == "none":
        return None
    entry, left = (kind * order[name] / ES.tick_size for name in ("entry_price", "exit_price"))
    assert (order["direction"], order["profit"]) == (kind, pytest.approx(12.5 * (left - entry) - 4.2))
    return order["exit"], entry, left


@BOTH_KINDS
def test_a_touch_does_not_set_the_stop_order_off_and_a_retreat_cancels_it(kind):
    assert fate(kind, "through", [99, 100, 99, 100, 96]) is None
    assert fate(kind, "through", [99, 95, 101, 102, 106]) is None


@BOTH_KINDS
def test_the_entry_pays_the_spread_after_the_trade_that_set_it_off(kind):
    path = [101, 100, 103, 105, 106, 105]
    assert fate(kind, "through", path) == ("target", 102, 105)  # no book: one step more than the worse print
    assert fate(kind, "through", path, far=[101, 103, 103, 105, 106, 106]) == ("target", 103, 105)
    assert fate(kind, "through", path, far=[99] * 6) == ("target", 101, 105)  # a stale quote is no bargain
    assert fate(kind, "paper", path) == ("target", 100, 106)
    assert fate(kind, "through", [101, 100, 97, 98]) == ("stop", 102, 97)
    assert fate(kind, "through", [101, 100, 90, 91]) == ("stop", 102, 90)


@BOTH_KINDS
def test_the_entry_gets_no_price_from_inside_a_sweep_or_a_gap(kind):
    times = [0, 1000, 2000, 3000, 3000, 3000, 3040, 4000, 5000]
    assert fate(kind, "through", [101, 102, 103, 104, 103, 106], times) == ("target", 105, 105)
    # It buys far above its target, and so sells at once, for the spread's loss.
    assert fate(kind, "through", [120, 119, 120]) == ("target", 121, 118)


@BOTH_KINDS
def test_a_stop_order_that_arrives_late_is_set_off_at_once_and_one_with_no_later_tick_is_not_filled(kind):
    assert fate(kind, "through", [102, 101, 97, 98], [0, 1000, 2000, 2010, 3000, 4000, 5000]) == ("stop", 103, 97)
    assert fate(kind, "through", [99, 101]) is None


def test_outcomes_equal_a_plain_reading_and_a_random_walk_wins_as_often_as_the_reports_line_says():
    price = random_walk(np.random.default_rng(0), 150_000)
    levels = follow_crossings(ticks(price), find_levels(ticks(price), "", SHORT_PEAKS, 1), 3)
    for level in levels.filter(pl.col("outcome") != "live").sample(300, seed=0).iter_rows(named=True):
        first, size = level["approached"], level["rebound_size"]
        beyond = level["kind"] * (price[first:] - price[level["peak"]])
        through = np.argmax((beyond > 0) | (beyond <= -size))
        if beyond[through] < 0:
            expected = (None, first + through, "unfilled")
        else:
            end = through + np.argmax((beyond[through:] >= size) | (beyond[through:] <= -3))
            expected = (first + through, first + end, "crossing" if beyond[end] > 0 else "rebound")
        assert (level["touched"], level["ended"], level["outcome"]) == expected
    terms = Terms(instrument=ES, levels=SHORT_PEAKS, latency_ms=0, fills="queue", ladder=(), strategy="crossing")
    for (size,), touches in levels.filter(TOUCHED).group_by("rebound_size"):
        assert (touches["outcome"] == "crossing").mean() == pytest.approx(terms.random_walk(size), abs=0.025)


def test_headroom_is_how_far_price_has_been_beyond_the_level_in_the_window_before_the_approach():
    price = random_walk(np.random.default_rng(0), 5000)
    levels = find_levels(ticks(price), "", SHORT_PEAKS, 1)
    features = add_headroom(ticks(price), levels, compute_features(ticks(price), levels, FeatureRules(), False), 80)
    rows = features.join(levels.drop_nulls("approached"), on="peak").select("peak", "kind", "approached", "headroom")
    assert set(rows["headroom"].sign()) == {-1, 0, 1}
    for peak, kind, approached, headroom in rows.iter_rows():
        assert headroom == max(kind * (price[max(approached - 80, 0) : approached] - price[peak]))


def test_stop_entries_lose_on_a_martingale_and_no_prefix_changes_one_that_is_over():
    series = to_ticks(simulated_events(world="bounce", days=8))

    def orders(end):
        levels = find_levels(series[:end], "", SHORT_PEAKS, ES.tick_size)
        return filled(simulate_orders(series[:end], levels, ES, 3, 50, ladder(True), "crossing"))

    whole = orders(series.height)
    for fills in ("through", "queue"):
        before_fee = whole.filter(fills=fills, rebound_size=5)["profit"] + ES.fee
        assert before_fee.mean() < -3 * before_fee.std() / np.sqrt(len(before_fee))
    for end in whole["entry_tick"].gather([50, 500]) + 1:
        assert_frame_equal(orders(end).filter(pl.col("exit") != "end"), whole.filter(pl.col("exit_tick") < end))


@pytest.fixture(scope="module")
def breakouts(tmp_path_factory):
    """A run in euros on a market with breakouts, and the market's files."""
    folder = tmp_path_factory.mktemp("breakouts")
    (folder / "market").mkdir()
    simulate(Simulation(world="breakouts", contracts=2, days=20, seed=1), folder / "market")
    files = sorted((folder / "market").iterdir())
    product = {"instrument": "ES", "currency": "EUR", "point_value": 50, "fee": 1}
    search = {"rebound_sizes": (7,), "shuffles": 1, "depths": (3,), "offsets": 1}
    flow.study.fn(Params(ticks=files, out=folder / "run", store=str(folder / "store"), **product, **search))
    return folder / "run", files


def test_a_run_that_finds_only_crossings_saves_their_model(breakouts):
    run = tapelab.load_run(breakouts[0])
    findings, metrics = run.summary.findings, run.summary.metrics
    assert (run.summary.verdict, findings["rebound"].found, findings["crossing"].found) == ("signal", False, True)
    trades = run.table("crossing_trades").filter(fills="queue")
    assert trades["profit"].sum() == pytest.approx(metrics["crossing_net_profit"])
    assert metrics["crossing_net_profit"] > run.table("crossing_placebos")["profit"].median()
    assert run.model.card.strategy == "crossing"
    calls = run.model.predict(run.table("features")).join(run.table("crossing_levels"), on=["contract", "peak"])
    right = calls.filter(TOUCHED).select((pl.col("prediction") == pl.col("outcome")).mean()).item()
    assert right > 0.6


def test_all_money_is_in_the_markets_currency(breakouts):
    page = (breakouts[0] / "report.html").read_text()
    assert "Crossings: controls" in page
    assert "net profit (€)" in page
    assert page.count("$") == 1  # the paper's own profit
    assert "dollar" not in page.lower()
    assert "Equity Final [€]" in tapelab.load_run(breakouts[0]).table("statistics")["statistic"]
