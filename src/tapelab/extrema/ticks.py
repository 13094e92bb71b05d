"""Trades and book changes into ticks: a day at a time, then a contract's days into one series."""

from collections.abc import Mapping
from datetime import date, time, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from tapelab.errors import InputError
from tapelab.extrema.instruments import Sessions
from tapelab.extrema.mixing import require_one_contract
from tapelab.markets.calendars import Calendar
from tapelab.schemas.extrema import Activity, DayTicks, Ticks
from tapelab.schemas.inputs import FUTURES_PRICE_UNITS, FuturesEvents
from tapelab.schemas.table import DataFrame

WEEKDAYS = "24/5"  # the calendar that has no holidays
GRID_CHANGES = 200  # so many changes of price show its grid
SIDES = {"bid": -1, "ask": 1}
# How a field of several rows becomes one, by the end of its name. Other fields come from the first row.
MERGES = {
    "volume": np.add,
    "trades": np.add,
    "changes": np.add,
    "largest_trade": np.maximum,
    "max_size": np.fmax,
    "min_size": np.fmin,
}


class TicksOfDay(NamedTuple):
    ticks: DataFrame[DayTicks]
    activity: DataFrame[Activity]


def build_day_ticks(events: DataFrame[FuturesEvents], contract: str, sessions: Sessions) -> TicksOfDay:
    """One partition's ticks. It needs no other partition, so an added day costs only itself."""
    step = round(sessions.tick_size * FUTURES_PRICE_UNITS)
    _require_whole_steps(events, contract, step)
    # Some exports write a size of 0 where they have none. As an empty queue it would fill every order on touch.
    sized = events.with_columns(pl.when(pl.col(name) > 0).then(name) for name in ("bid_size", "ask_size"))
    rows = _as_ticks(sized, sessions, step)
    activity = (
        rows.with_columns(size=events["size"])
        .filter("traded")
        .group_by("day", maintain_order=True)
        .agg(
            first=pl.col("start").first(),
            last=pl.col("start").last(),
            trades=pl.len(),
            volume=pl.col("size").sum(),
            with_book=(pl.col("bid_size").is_not_null() & pl.col("ask_size").is_not_null()).sum(),
        )
    )
    # A run also ends at a trading day's first trade, so that a roll can cut there.
    opens = pl.col("traded") & (_differs(pl.col("price")) | _differs(pl.when("traded").then("day").forward_fill()))
    return TicksOfDay(DayTicks.build(_merge(rows, opens)), Activity.build(activity))


def join_contract_ticks(
    days: Mapping[str, DataFrame[DayTicks]], contract: str, first: date, last: date
) -> DataFrame[Ticks]:
    """Join `days`, which are in time order, from trading day `first` to `last`, and apply the tick rule."""
    rows = pl.concat([part.filter(pl.col("day").is_between(first, last)) for part in days.values()], rechunk=True)
    rows = rows.with_columns(
        pl.col("price").forward_fill(), end=pl.when(pl.col("price").is_not_null()).then("end").forward_fill()
    )
    ticks = _merge(rows.drop_nulls("price"), _differs(pl.col("price")))
    _require_no_coarser_grid(ticks, contract)
    require_one_contract(ticks, contract)
    # An unchanged price keeps the last sign, so the rule has one answer for a whole tick. The first is a buy.
    ruled = pl.col("price").diff().sign().fill_null(1)
    for side, sign in SIDES.items():
        volume, trades, largest = (
            pl.col(f"unsigned_{field}") * (ruled == sign) for field in ("volume", "trades", "largest_trade")
        )
        ticks = ticks.with_columns(
            pl.col(f"{side}_volume") + volume,
            pl.col(f"{side}_trades") + trades,
            pl.max_horizontal(f"{side}_largest_trade", largest),
        )
    return Ticks.build(ticks)


def utc_days_to_read(start: date | None, end: date | None) -> dict[str, date | None]:
    """The readers cut by UTC day, and a trading day opens on the evening of the one before, which the roll needs too.

    Two weeks reach across the longest holidays, such as Taiwan's New Year.
    """

    def moved(day: date | None, days: int) -> date | None:
        return day + timedelta(days) if day and date.min.year < day.year < date.max.year else day

    return {"start": moved(start, -14), "end": moved(end, 1)}


def trading_days(times: pl.Series, sessions: Sessions) -> pl.Series:
    """The trading day of each moment. A night session belongs to the next day on which the market opens.

    With no calendar, a market whose day opens on the evening before is closed at weekends, and any other never is.
    """
    dates = pl.select(trading_clock(pl.lit(times), sessions).dt.date()).to_series()
    calendar = sessions.calendar or (WEEKDAYS if sessions.session_start != time(0) else None)
    return Calendar(calendar).rolled_forward(dates) if calendar else dates


def trading_clock(moment: pl.Expr, sessions: Sessions) -> pl.Expr:
    """The exchange's local time, set forward so that each trading day opens at midnight."""
    opens = sessions.session_start
    to_midnight = -timedelta(hours=opens.hour, minutes=opens.minute, seconds=opens.second) % timedelta(days=1)
    return moment.dt.convert_time_zone(sessions.exchange_timezone).dt.replace_time_zone(None) + to_midnight


def _as_ticks(events: pl.DataFrame, sessions: Sessions, step: int) -> pl.DataFrame:
    """Each event as a tick of its own."""
    price, bid, ask = ((pl.col(name) + step // 2) // step for name in ("price", "bid", "ask"))
    traded = pl.col("price").is_not_null()
    quote_rule = pl.when(bid < ask).then((2 * price - bid - ask).sign()).fill_null(0)
    aggressor = pl.when(pl.col("side") != 0).then("side").otherwise(quote_rule)
    fields: dict[str, pl.Expr] = {}
    for side, sign in (SIDES | {"unsigned": 0}).items():
        ours = traded & (aggressor == sign)
        size = pl.when(ours).then("size").fill_null(0).cast(pl.Float32)
        fields |= {f"{side}_volume": size, f"{side}_largest_trade": size, f"{side}_trades": ours.cast(pl.Int32)}
    for side in SIDES:
        shown = pl.col(f"{side}_size").cast(pl.Float32)
        moved = [value.forward_fill() != value.forward_fill().shift() for value in (pl.col(side), shown)]
        fields[f"{side}_changes"] = pl.any_horizontal(moved).fill_null(False).cast(pl.Int32)
        fields |= {f"{side}_{name}": shown for name in ("size", "max_size", "min_size")}
    return events.select(
        day=trading_days(events["time"], sessions),
        start="time",
        end=pl.coalesce(pl.when(traded).then("time").forward_fill(), "time"),
        traded=traded,
        price=price.forward_fill(),
        bid=bid,
        ask=ask,
        **fields,
    )


def _require_whole_steps(events: pl.DataFrame, contract: str, step: int) -> None:
    # A hundredth of a step allows for prices that were once single-precision floats.
    apart = ((pl.col("price") + step // 2) % step - step // 2).abs()
    odd = events.filter(apart * 100 > step)
    if odd.height:
        price, tick_size = odd["price"][0] / FUTURES_PRICE_UNITS, step / FUTURES_PRICE_UNITS
        raise InputError(
            f"--ticks has a trade at {price:.10g} (contract {contract}, {odd['time'][0]:%Y-%m-%d %H:%M:%S} UTC), which "
            f"is no multiple of the tick size {tick_size:.10g}. Check --instrument or --tick-size."
        )


def _require_no_coarser_grid(ticks: pl.DataFrame, contract: str) -> None:
    """With too fine a tick size, or prices in cents, every move would be worth that many times more."""
    changes = np.diff(ticks["price"].to_numpy())
    if len(changes) >= GRID_CHANGES and (steps := int(np.gcd.reduce(changes))) > 1:
        raise InputError(
            f"--ticks moves only by multiples of {steps:,} ticks (contract {contract}), so the tick size is too small "
            "or the prices are in other units. Check --instrument, or give --tick-size and --point-value in its units."
        )


def _differs(value: pl.Expr) -> pl.Expr:
    return value.ne_missing(value.shift())


def _merge(rows: pl.DataFrame, opens: pl.Expr) -> pl.DataFrame:
    """One row for each run of rows. A run starts at the first row and wherever `opens`."""
    if rows.is_empty():
        return rows
    starts = np.flatnonzero(rows.select(opens | (pl.int_range(pl.len()) == 0)).to_series().to_numpy())
    merged = [
        pl.Series(name, merge.reduceat(rows[name].to_numpy(), starts), dtype=rows[name].dtype, nan_to_null=True)
        for name in rows.columns
        if (merge := MERGES.get(name.partition("_")[2]))
    ]
    ends = rows["end"].gather(np.append(starts[1:], rows.height) - 1)
    return rows.drop(column.name for column in merged)[starts].with_columns(*merged, ends)
