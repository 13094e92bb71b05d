from datetime import UTC, date, datetime, time
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tapelab.errors import InputError
from tapelab.extrema.instruments import PRESETS, preset
from tapelab.extrema.ticks import build_day_ticks, trading_days
from tapelab.readers.frames import read_frames
from tests.extrema.tapes import ES, OPEN, events, simulated_events, to_ticks


def test_a_tick_sums_everything_between_two_price_changes():
    book = {"bid": 100, "ask": 100.25}
    ticks = to_ticks(
        events(
            book | {"bid_size": 99, "ask_size": 99},
            book | {"price": 100, "size": 3, "side": -1, "bid_size": 20, "ask_size": 30},
            book | {"bid_size": 17, "ask_size": 30},
            book | {"price": 100, "size": 5, "side": -1, "bid_size": 17, "ask_size": 30},
            book | {"price": 100, "size": 2, "side": 1, "bid_size": 12, "ask_size": 30},
            book | {"bid_size": 12, "ask_size": 41},
            book | {"price": 100.25, "size": 7, "side": 1, "bid_size": 12, "ask_size": 41},
        )
    )
    assert ticks["price"].to_list() == [400, 401]
    assert ticks.row(0, named=True) == {
        "day": date(2024, 3, 4),
        "start": OPEN.replace(second=1),
        "end": OPEN.replace(second=4),
        "price": 400,
        **{"bid_volume": 8, "ask_volume": 2, "bid_trades": 2, "ask_trades": 1},
        **{"bid_largest_trade": 5, "ask_largest_trade": 2, "bid_changes": 3, "ask_changes": 2},
        **{"bid_max_size": 20, "ask_max_size": 41, "bid_min_size": 12, "ask_min_size": 30},
        **{"bid": 400, "ask": 401, "bid_size": 20, "ask_size": 30},
    }


def test_the_aggressor_is_the_feeds_side_then_the_quote_rule_then_the_tick_rule():
    ticks = to_ticks(
        events(
            {"price": 100, "size": 1},  # nothing to go by: a buy
            {"price": 100.25, "size": 2, "side": -1, "bid": 100, "ask": 100.25},  # the feed beats the quote
            {"price": 100.5, "size": 4, "bid": 100.5, "ask": 100.75},  # the quote beats the uptick
            {"price": 100.25, "size": 8, "bid": 100, "ask": 100.5},  # at the midpoint: a downtick
            {"price": 100.25, "size": 16},  # an unchanged price keeps that sign
            {"price": 100.5, "size": 32, "bid": 100.75, "ask": 100.5},  # a crossed book says nothing
        )
    )
    assert ticks.select("bid_volume", "ask_volume").rows() == [(0, 1), (2, 0), (4, 0), (24, 0), (0, 32)]


@pytest.mark.parametrize("seed", range(5))
def test_ticks_do_not_depend_on_where_the_input_is_cut(seed):
    rng = np.random.default_rng(seed)
    rows = simulated_events(days=2, ticks_per_day=60, seed=seed)
    quote_only, unsigned = (pl.Series(rng.random(rows.height) < share) for share in (0.3, 0.5))
    rows = rows.with_columns(
        pl.when(~quote_only).then(pl.col("price", "size")),
        pl.when(~unsigned).then(pl.col("bid", "ask")),
        side=pl.when(unsigned).then(0).otherwise("side"),
    )
    cuts = [0, *np.sort(rng.choice(np.arange(1, rows.height), 40, replace=False)), rows.height]
    pieces = [rows[first:last] for first, last in pairwise(cuts)]
    changes = ["bid_changes", "ask_changes"]  # a piece's first row has no book before it
    assert_frame_equal(to_ticks(*pieces).drop(changes), to_ticks(rows).drop(changes))
    assert to_ticks(rows).select(pl.sum_horizontal("bid_volume", "ask_volume").sum()).item() == rows["size"].sum()


@pytest.mark.parametrize(
    ("moment", "day"),
    [
        (datetime(2024, 1, 8, 22, 59, tzinfo=UTC), date(2024, 1, 8)),
        (datetime(2024, 1, 8, 23, 0, tzinfo=UTC), date(2024, 1, 9)),
        (datetime(2024, 7, 8, 22, 0, tzinfo=UTC), date(2024, 7, 9)),  # summer time
        (datetime(2024, 3, 10, 22, 0, tzinfo=UTC), date(2024, 3, 11)),  # the Sunday on which the clocks change
    ],
)
def test_the_evening_belongs_to_the_next_trading_day(moment, day):
    assert trading_days(pl.Series([moment]), ES).item() == day
    calendar_days = ES.model_copy(update={"session_start": time(0), "exchange_timezone": "UTC", "calendar": None})
    assert trading_days(pl.Series([moment]), calendar_days).item() == moment.date()


@pytest.mark.parametrize(
    ("calendar", "days"),
    [
        ("XTAI", ["01-17", "01-20", "01-20", "01-20", "02-03", "02-03"]),  # closed for the New Year from 23 January
        (None, ["01-17", "01-20", "01-20", "01-20", "01-23", "02-03"]),
        ("24/7", ["01-17", "01-18", "01-18", "01-20", "01-23", "02-03"]),
    ],
)
def test_a_night_session_belongs_to_the_next_day_on_which_the_market_opens(calendar, days):
    local = ["01-17 13:00", "01-17 15:00", "01-18 04:59", "01-20 08:45", "01-22 16:00", "02-03 08:45"]  # from a Friday
    moments = pl.Series([f"2025-{one}" for one in local]).str.to_datetime(time_zone="Asia/Taipei")
    sessions = preset("TX").model_copy(update={"calendar": calendar})
    assert trading_days(moments.dt.convert_time_zone("UTC"), sessions).dt.strftime("%m-%d").to_list() == days


def test_a_price_between_two_steps_is_refused():
    with pytest.raises(InputError, match=r"100\.1 \(contract ESH4.*tick size 0\.25"):
        build_day_ticks(events({"price": 100}, {"price": 100.1}), "ESH4", ES)


@pytest.mark.parametrize("symbol", PRESETS)
def test_each_preset_counts_its_own_steps(symbol):
    steps = [-3, 7001, 7002]
    rows = events(*({"price": step * preset(symbol).tick_size} for step in steps))
    assert build_day_ticks(rows, symbol, preset(symbol)).ticks["price"].to_list() == steps


def test_databentos_book_and_trades_give_the_same_ticks(real_data):
    actual = {
        schema: to_ticks(*read_frames("ticks", real_data / f"futures/databento/futures_{schema}_*").parts.values())
        for schema in ("mbp-1", "trades")
    }
    traded = ["price", "bid_volume", "ask_volume", "bid_trades", "ask_trades"]
    assert_frame_equal(actual["mbp-1"].select(traded), actual["trades"].select(traded))
    assert actual["trades"].select("ask_trades", "bid_trades").sum().row(0) == (66, 54)
    assert actual["mbp-1"]["bid_max_size"].null_count() == actual["trades"]["bid_max_size"].count() == 0


def test_a_book_whose_sizes_are_all_zero_is_no_book():
    day = build_day_ticks(events({"price": 100, "bid": 99.75, "ask": 100, "bid_size": 0, "ask_size": 0}), "ESH4", ES)
    assert day.activity["with_book"].to_list() == [0]
    assert day.ticks.select("bid_size", "ask_size").row(0) == (None, None)


def test_prices_in_cents_are_refused_for_their_grid():
    rows = events(*({"price": 480_000 + 25 * (number % 7)} for number in range(300)))
    with pytest.raises(InputError, match="multiples of 100 ticks"):
        to_ticks(rows)
