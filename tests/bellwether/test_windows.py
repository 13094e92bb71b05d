from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tapelab.bellwether.attributes import INPUTS
from tapelab.bellwether.labels import label_windows
from tapelab.bellwether.market import simulate_day
from tapelab.bellwether.sample import sample_day
from tapelab.bellwether.spans import assign_splits
from tapelab.bellwether.windows import cut_windows
from tapelab.markets.calendars import Calendar
from tapelab.schemas.bellwether_learning import Labels, Windows
from tests.bellwether.ticks import TEN, quotes_of, trades_of

SIZE = 16


class Cut(NamedTuple):
    windows: pl.DataFrame
    labels: pl.DataFrame


def cut(trades, quotes=None, size=SIZE, label="mean"):
    tape = sample_day(trades, quotes, 1).tape
    labels = label_windows(tape, [size], label)
    windows = cut_windows(tape, size, label)
    assert windows["up"].gather_every(size).equals(labels["up"])
    return Cut(windows, labels)


def market(seed, day=date(2018, 1, 2), windows=10):
    return simulate_day(np.random.default_rng(seed), day, windows, 1.0, SIZE)


@pytest.mark.parametrize("seed", range(8))
def test_nothing_after_a_window_changes_its_inputs(seed):
    trades, quotes, _ = market(seed)
    kept = seed + 1
    end = trades["time"][kept * SIZE - 1 : kept * SIZE].implode().list.first()
    other = market(seed + 100, windows=30)
    rewritten = {"price": pl.col("price") * 3, "size": pl.col("size") * 1000}
    later_trades = other.trades.filter(pl.col("time") > end).with_columns(**rewritten)
    simultaneous = quotes.tail(1).with_columns(time=end, bid=pl.col("bid") * 2, ask=pl.col("ask") * 2)
    later_quotes = [simultaneous, other.quotes.filter(pl.col("time") > end)]
    before = cut(trades, quotes)
    after = cut(
        pl.concat([trades.head(kept * SIZE), later_trades]),
        pl.concat([quotes.filter(pl.col("time") < end), *later_quotes]),
    )
    assert_frame_equal(*(one.windows.head(kept * SIZE).drop("up") for one in (before, after)), check_exact=True)
    assert_frame_equal(*(one.labels.head(kept).drop("up", "label_end") for one in (before, after)), check_exact=True)
    assert after.labels["up"][kept - 1] == 1


def test_inputs_do_not_depend_on_the_price_level():
    trades, quotes, _ = market(0)
    dearer = cut(trades.with_columns(pl.col("price") * 50), quotes.with_columns(pl.col("bid", "ask") * 50))
    assert_frame_equal(Windows.validate(dearer.windows), cut(trades, quotes).windows)
    assert dearer.windows.select(pl.selectors.float()).columns == list(INPUTS)


def test_inputs_of_a_small_window():
    trades = trades_of([{"price": 10_010, "venue": "D", "size": 9.0}, {"price": 10_000, "time": TEN + 999}])
    quotes = quotes_of([{"bid": 10_000, "ask": 10_010, "bid_size": 300}])
    windows, labels = cut(trades, quotes, size=2)
    assert windows["price_offset"].to_list() == pytest.approx([np.arcsinh(10), 0])
    assert windows["national_ask_offset"].to_list() == pytest.approx([0, np.arcsinh(10)])
    assert windows["log_bid_size"].to_list() == pytest.approx([0, np.log(301)])
    assert windows.row(0, named=True)["time_of_day"] == pytest.approx(0.5 / 6.5)
    assert windows["log_gap"][1] == pytest.approx(np.log(1000))
    assert Labels.validate(labels).select("up", "midpoint_gap", "imbalance").row(0) == (None, 500, 0.5)


@pytest.mark.parametrize(
    ("label", "following", "up"),
    [
        ("mean", [(100_000, 1), (200_000, 1), (300_000, 1)], 0),  # in floats, the mean of .1, .2 and .3 is above .2
        ("mean", [(100_000, 9), (200_000, 1), (300_001, 1)], 1),
        ("vwap", [(100_000, 9), (200_000, 1), (300_001, 1)], 0),
        ("vwap", [(100_000, 1), (100_000, 1), (300_000, 2.5)], 1),
    ],
)
def test_labels(label, following, up):
    rows = [
        {"price": price / 10**6, "size": float(size)} for price, size in [*3 * [(200_000, 1)], *following, (100_000, 1)]
    ]
    assert cut(trades_of(rows), size=3, label=label).labels["up"].to_list() == [up, None]


def test_the_midpoint_label_ignores_the_bounce():
    trades, quotes = trades_of([{"price": 99}, {"price": 101}]), quotes_of([{}])
    assert [cut(trades, quotes, 1, label).labels["up"][0] for label in ("mean", "midpoint")] == [1, 0]


def test_without_quotes_the_last_price_change_stands_for_the_bounce():
    prices = [*(5, 6, 5, 5), *(6, 4, 5, 5), *(5, 5, 5, 5)]
    labels = cut(trades_of([{"price": price} for price in prices]), size=4).labels
    assert labels["midpoint_gap"].sign().to_list() == [1, -1, 0]
    assert (labels["mean_gap_4"] / 100).to_list() == pytest.approx([0.25, 0, 0])
    quoted = cut(trades_of([{"price": price} for price in prices]), quotes_of([{}]), size=4).labels
    assert (quoted["quoted"].all(), labels["quoted"].any()) == (True, False)
    assert quoted["tick_gap"].to_list() == labels["midpoint_gap"].to_list()


def test_labels_of_several_sizes_are_those_of_each_alone():
    trades, quotes, _ = market(0)
    together = label_windows(sample_day(trades, quotes, 1).tape, [16, 4096, 169, 25])
    assert_frame_equal(together, pl.concat(cut(trades, quotes, size).labels for size in (16, 4096, 169, 25)))


def test_quotes_that_stop_early_give_way_to_the_tick_test():
    trades, quotes, _ = simulate_day(np.random.default_rng(0), date(2018, 1, 2), 20, 0.0)
    early = quotes.filter(pl.col("time") < trades["time"][5 * 289])
    stopped, whole, alone = (cut(trades, given, 289).labels for given in (early, quotes, None))
    assert_frame_equal(stopped.head(4), whole.head(4))
    assert_frame_equal(stopped.slice(6), alone.slice(6))


def labelled(days, symbols="A", windows=10):
    markets = {f"{symbol}/{day}": market(ord(symbol), day, windows) for day in days for symbol in symbols}
    return {name: cut(one.trades, one.quotes).labels for name, one in markets.items()}


def january(year, count):
    return Calendar("XNYS").trading_days(date(year, 1, 8), date(year, 3, 1))[:count]


@pytest.mark.parametrize(
    ("days", "test_from", "expected"),
    [
        (january(2018, 3), None, "TVX"),
        (january(2018, 10), None, "TTTTTTVXXX"),
        (january(2018, 5), date(2018, 1, 12), "TTTVX"),
        (january(2018, 3), date(2018, 1, 10), "TVX"),
        (january(2018, 2), date(2018, 1, 9), "TVX"),
        (january(2018, 3), date(2019, 1, 1), "TTV"),
        (january(2018, 3), date(2017, 1, 1), "XXX"),
        (january(2018, 4) + january(2019, 3), None, "TTVXTVX"),
        (january(2018, 4) + january(2019, 1), None, "TTVXX"),
        (january(2018, 1) + january(2019, 3), None, "TTVX"),
        (january(2018, 3) + january(2019, 4), date(2019, 1, 11), "TTVTTVX"),
    ],
)
def test_days_are_split_in_time_order_within_each_year(days, test_from, expected):
    spans, fitting, judged, counts = (
        by_size[str(SIZE)] for by_size in assign_splits(labelled(days), [SIZE], test_from)
    )
    assert "".join(spans["split"].replace({"train": "T", "validation": "V", "test": "X"})) == expected
    assert_frame_equal(fitting, spans.filter(pl.col("split") != "test"))
    assert judged.rows() == (spans.rows()[expected.rindex("V") + 1 :] if "V" in expected else [])
    assert counts["windows"] == 10 * len(days)


@pytest.mark.parametrize(
    ("windows", "shares"),
    [
        ([40, 40, 40, 40, *[5] * 16], (0.5, 0.21, 0.29)),
        ([*[5] * 16, 40, 40, 40, 40], (0.5, 0.17, 0.33)),
        ([200, 200, 3, 3], (0.56, 0.14, 0.3)),
    ],
    ids=["busy first", "busy last", "too uneven for whole days"],
)
def test_days_weigh_by_their_windows(windows, shares):
    labels = {}
    for day, count in zip(january(2018, len(windows)), windows, strict=True):
        labels |= labelled([day], windows=count)
    spans = assign_splits(labels, [SIZE], None).spans[str(SIZE)]
    by_split = spans.group_by("split", maintain_order=True).agg(pl.sum("windows") / sum(windows))
    assert by_split["split"].to_list() == ["train", "validation", "test"]
    assert by_split["windows"].to_list() == pytest.approx(shares, abs=0.01)


def test_a_windows_totals():
    rows = [(102, 300), (102, 100), (98, 100), (102, 500)]
    trades = trades_of([{"price": price, "size": float(size)} for price, size in rows])
    windows, labels = cut(trades, quotes_of([{"bid": 98, "ask": 102}]), size=4)
    assert windows["side"].to_list() == [1, 1, -1, 1]
    totals = labels.select("last_side", "flow_all", "volume_flow", "return_all", "price_range", "spread").row(0)
    assert totals == pytest.approx((1, 0.5, 0.8, 0, 4e4 / 102, 4e4 / 102))


def test_sale_conditions_are_inputs():
    windows, _ = cut(trades_of([{"conditions": letters} for letters in ("@", "@F", "@FI", "4")]), size=4)
    assert windows.select("sweep", "odd_lot", "derived_price").rows() == [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 0, 1)]


@pytest.mark.parametrize("days", [1, 2])
def test_few_days_are_split_by_time_and_no_label_crosses_a_border(days):
    labels = labelled(january(2018, days), symbols="ABC", windows=41)
    spans = assign_splits(labels, [SIZE], None).spans[str(SIZE)]
    windows = pl.concat(
        labels[name].slice(first, count).with_columns(split=pl.lit(split)) for name, split, first, count in spans.rows()
    )
    train, validation, test = (windows.filter(split=split) for split in ("train", "validation", "test"))
    assert train["label_end"].max() < validation["start"].min()
    assert validation["label_end"].max() < test["start"].min()
    assert 0 < 3 * 41 * days - windows.height <= 3 * 2 * 2  # a symbol loses one or two windows at a border
