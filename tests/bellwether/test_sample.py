from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tapelab.bellwether.matching import match_quotes
from tapelab.bellwether.sample import sample_day
from tapelab.bellwether.stock_days import choose_stock_days, count_sample
from tapelab.bellwether.traits import condition_flags, level_names, trait_levels
from tapelab.readers.frames import read_frames
from tapelab.schemas.bellwether import Tape
from tapelab.schemas.inputs import Securities
from tests.bellwether.ticks import MILLIONTHS, TEN, at, quotes_of, trades_of

TIMES = st.integers(TEN, TEN + 12)
PRICES = st.sampled_from([None, 0, 98, 99, 100, 101, 102])
SIZES = st.sampled_from([0, 100, 100, 300])
QUOTES = st.fixed_dictionaries(
    {"time": TIMES, "venue": st.sampled_from("NPK"), "firm": st.sampled_from([True, True, True, False])}
    | {"bid": PRICES, "ask": PRICES, "bid_size": SIZES, "ask_size": SIZES}
)
TRADES = st.fixed_dictionaries({"time": TIMES, "venue": st.sampled_from("NPKD")})


def replay(trade, quotes):
    """The quotes before one trade, from the beginning."""
    book = {"bid": {}, "ask": {}}
    for quote in (quote for quote in quotes if quote["time"] < trade["time"]):
        shown = {side: quote[side] and quote[f"{side}_size"] and quote["firm"] for side in book}
        crossed = all(shown.values()) and quote["bid"] > quote["ask"]
        for side in (side for side in book if quote[side] is not None):
            book[side].pop(quote["venue"], None)
            if shown[side] and not crossed:
                book[side][quote["venue"]] = (quote[side], quote[f"{side}_size"])
    own, national = [], []
    for side, best in {"bid": max, "ask": min}.items():
        price = best((price for price, _ in book[side].values()), default=0)
        national += [price, sum(size for quoted, size in book[side].values() if quoted == price)]
        own += book[side].get(trade["venue"], (price, 0))
    return (*own, *national)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(TRADES, max_size=8), st.lists(QUOTES, max_size=15))
def test_matching_equals_a_replay_of_the_quotes(trades, quotes):
    trades, quotes = (sorted(rows, key=lambda row: row["time"]) for rows in (trades, quotes))
    matched = match_quotes(trades_of(trades), quotes_of(quotes), units=1, delays=[1, 5])
    assert matched.before.rows() == [replay(trade, quotes) for trade in trades]
    for delay, midpoints in zip([1, 5], matched.later_midpoints, strict=True):
        later = [replay(trade | {"time": trade["time"] + delay}, quotes)[4::2] for trade in trades]
        np.testing.assert_array_equal(midpoints, [(bid + ask) / 2 if 0 < bid <= ask else np.nan for bid, ask in later])


def test_a_best_quote_feed_replaces_the_nbbo_and_fills_no_venue():
    one_side = {"best_only": True, "venue": "P", "bid": 97, "bid_size": 500, "ask": None, "ask_size": None}
    matched = match_quotes(trades_of([{}]), quotes_of([{"best_only": True}, one_side]), units=1).before
    assert matched.rows() == [(97, 0, 101, 0, 97, 500, 101, 100)]


@pytest.mark.parametrize(
    ("trade", "outcome"),
    [
        ({"time": at("09:30")}, "kept"),
        ({"time": at("09:30") - 1}, "outside market hours"),
        ({"time": at("16:00") - 1}, "kept"),
        ({"time": at("16:00")}, "outside market hours"),
        ({"time": at("12:59", "2018-11-23")}, "kept"),
        ({"time": at("13:00", "2018-11-23")}, "outside market hours"),
        ({"time": at("15:00", "2018-07-02")}, "kept"),
        ({"time": at("15:00", "1996-01-02")}, "kept"),
        ({"time": at("10:00", "2018-07-04")}, "the market is closed that day"),
        ({"correction": 1}, "kept"),
        ({"correction": 8}, "cancelled or corrected"),
        ({"price": 0}, "no positive price and size"),
        ({"size": 0.0}, "no positive price and size"),
        ({"size": 0.25, "conditions": "@FI"}, "kept"),
        *(({"conditions": f"@{letter}"}, "official opening or closing report") for letter in "QM9"),
    ],
)
def test_each_trade_is_kept_or_counted_with_its_reason(trade, outcome):
    tape, tally, _ = sample_day(trades_of([trade]), None, min_trades=1)
    assert tally.outcomes == {outcome: 1}
    assert Tape.validate(tape).height == (outcome == "kept")


def test_a_stock_day_needs_enough_kept_trades():
    trades = trades_of([{}, {}, {"price": 0}])
    assert sample_day(trades, None, min_trades=2).tape.height == 2
    tape, tally, _ = sample_day(trades, quotes_of([{}]), min_trades=3)
    assert tape.is_empty()
    assert tally.outcomes == {"its stock-day has under 3 trades": 2, "no positive price and size": 1}


@pytest.mark.parametrize(
    ("quotes", "one_venue"), [([{}, {}], True), ([{}, {"venue": "P"}], False), ([{"best_only": True}], False)]
)
def test_quotes_of_one_venue_are_marked(quotes, one_venue):
    assert sample_day(trades_of([{}]), quotes_of(quotes), 1).tally.one_venue is one_venue


def test_the_master_file_and_the_quotes_choose_the_stock_days():
    kinds = {"A": "common", "FUND": "etf", "WARRANT": "other", "ZTEST": "common", "SILENT": "common"}
    master = Securities.build(
        [{"symbol": name, "kind": kind, "test": name == "ZTEST", "round_lot": 100} for name, kind in kinds.items()]
    )
    rows = {f"{symbol}/{date(2018, 1, 2)}": 5 for symbol in [*kinds, "NEW"]}
    days = choose_stock_days(rows, master, [])
    counted = count_sample(days, {}, quoted=[name for name in rows if name < "S"])
    assert counted.filter(outcome="its stock-day has no quotes")["stock_day"].to_list() == ["SILENT/2018-01-02"]
    assert [row[1:3] for row in days.rows()] == [
        (False, "kept"),
        (True, "kept"),
        (False, "not in the master file"),
        (False, "kept"),
        (False, "neither a common stock nor an ETF"),
        (False, "a test symbol"),
    ]
    unlisted = choose_stock_days(rows, None, ["fund"])
    assert set(unlisted["outcome"]) == {"kept"}
    assert unlisted.filter("etf")["stock_day"].to_list() == ["FUND/2018-01-02"]


def test_the_rebuilt_nbbo_equals_the_feeds_own(real_data):
    folder = real_data / "equities/wrds-2018"
    trades, quotes = (read_frames(kind, folder / f"{kind}.csv.gz").parts for kind in ("trades", "quotes"))
    tape = pl.concat(sample_day(trades[name], quotes[name], 4000).tape for name in trades)
    assert (tape["national_ask"] - tape["national_bid"]).sum() == 240_826 * MILLIONTHS // 100

    flagged = pl.read_csv(folder / "quotes.csv.gz", infer_schema=False).filter(
        pl.col("DT").str.slice(11, 5).is_between(pl.lit("09:30"), pl.lit("15:59")), NATBBO_IND="G"
    )
    checked = 0
    for name, day in quotes.items():
        in_turn = day.with_columns(time=2 * pl.row_index().cast(pl.Int64))  # so that a probe can follow each quote
        sequences = flagged.filter(pl.col("DT").str.starts_with(name[-10:]))["QU_SEQNUM"].cast(pl.Int64)
        best = in_turn.filter(pl.col("sequence").is_in(sequences.implode()))
        matched = match_quotes(best.with_columns(pl.col("time") + 1), in_turn, MILLIONTHS).before
        assert (
            matched.select("national_bid", "national_ask").rows()
            == (best["bid", "ask"] * MILLIONTHS).select(pl.all().round()).rows()
        )
        checked += best.height
    assert checked == 8_249


def test_a_side_comes_from_the_quote_and_else_from_the_last_change_of_price():
    prices = [100, 100, 101, 100, 100, 99, 100, 98, 98, 102]
    trades = trades_of([{"time": TEN + place, "price": price} for place, price in enumerate(prices)])
    crossed = {"time": TEN + 6, "venue": "P", "bid": 104, "ask": 105}
    assert sample_day(trades, quotes_of([{}]), 1).tape["side"].to_list() == [0, 0, 1, -1, -1, -1, 1, -1, -1, 1]
    high = quotes_of([{"bid": 101, "ask": 103}, crossed])
    assert sample_day(trades, high, 1).tape["side"].to_list() == [-1, -1, -1, -1, -1, -1, -1, -1, -1, 1]
    assert sample_day(trades, None, 1).tape["side"].to_list() == [0, 0, 1, -1, -1, -1, 1, -1, -1, 1]


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(TIMES, st.integers(98, 102)), min_size=1, max_size=8), st.lists(QUOTES, max_size=10))
def test_a_trades_side_does_not_depend_on_what_follows_it(trades, quotes):
    trades = trades_of([{"time": time, "price": price} for time, price in trades]).sort("time")
    quotes = quotes_of([{"time": TEN - 1}, *quotes]).sort("time")
    sides = sample_day(trades, quotes, 1).tape["side"]
    for count, time in enumerate(trades["time"].to_physical(), 1):
        earlier = quotes.filter(pl.col("time").to_physical() < time)
        assert sample_day(trades[:count], earlier, 1).tape["side"].equals(sides[:count])


def test_each_trade_has_its_conditions_and_a_level_of_each_trait():
    rows = [("T", 99, "@FI", 0), ("Q", 100, "@", 999_999), ("K", 101, "F", 10**6), ("D", 10_001, "4Z", 10**9)]
    times = TEN + np.cumsum([row[-1] for row in rows])
    trades = [
        dict(zip(["venue", "size", "conditions"], row, strict=False), time=time)
        for row, time in zip(rows, times, strict=True)
    ]
    tape = sample_day(trades_of(trades), None, 1).tape
    flags = condition_flags(tape["conditions"].to_numpy())
    assert {name: np.flatnonzero(flag).tolist() for name, flag in flags.items() if flag.any()} == {
        "sweep": [0, 2], "odd_lot": [0], "reported_late": [3], "derived_price": [3]
    }  # fmt: skip
    assert {
        trait: [level_names()[trait][level] for level in levels] for trait, levels in trait_levels(tape).items()
    } == {
        "venue": ["Nasdaq", "Nasdaq", "Cboe EDGX", "FINRA"],
        "size": ["Under 100", "Exactly 100", "101 to 1,000", "Over 10,000"],
        "conditions": ["Odd-lot sweep", "Regular", "Sweep", "Other"],
        "gap": ["1 s or more", "Under 1 ms", "1 to 100 ms", "1 s or more"],
    }
