"""The market's own drift: what buying and holding earns, and what the model earns without it.

If price is a drift plus a martingale, then no choice of entries and exits is expected to earn more than the drift
over the time that it holds a position. So a profit that is left after that has another source.
"""

from collections.abc import Mapping
from datetime import date

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tapelab.extrema.instruments import Instrument
from tapelab.extrema.rules import Terms
from tapelab.extrema.strategies import HOLD, LESS_DRIFT, by_day
from tapelab.extrema.ticks import trading_clock
from tapelab.schemas.extrema import Moves, Profits, Ticks, Trades
from tapelab.schemas.table import DataFrame

MINUTES = 24 * 60


def measure_price_moves(ticks: DataFrame[Ticks], test_from: date, instrument: Instrument) -> DataFrame[Moves]:
    """One contract's change of price in each tested minute that has a tick."""
    clock = trading_clock(pl.col("start"), instrument)
    changes = ticks.select(
        "day",
        date=clock.dt.date(),
        minute=clock.dt.hour().cast(pl.Int32) * 60 + clock.dt.minute(),
        gain=pl.col("price").diff().fill_null(0) * instrument.tick_value,
    )
    tested = changes.filter(pl.col("day") >= test_from)
    return Moves.build(tested.group_by("day", "date", "minute", maintain_order=True).agg(pl.sum("gain")))


def measure_drift(
    moves: Mapping[str, DataFrame[Moves]],
    trades: Mapping[str, DataFrame[Trades]],
    days: Mapping[str, list[date]],
    terms: Terms,
) -> DataFrame[Profits]:
    """The daily profits of holding one order, and of the model less the drift. All three are by tested contract."""
    if not moves:
        return Profits.build([])
    all_days = sorted({day for tested in days.values() for day in tested})
    all_moves = pl.concat(moves.values())
    made = pl.concat(trades.values()).filter(fills=terms.fills)
    # The drift goes by the clock's dates, since a trading day that follows a holiday can hold one minute twice.
    dates = all_moves["date"].unique().sort().to_list()
    earned_by_drift = drift_while_held(made, expected_moves(all_moves, dates), dates, terms.instrument)
    less_drift = by_day(made.with_columns(pl.col("profit") - earned_by_drift), all_days, LESS_DRIFT, terms.fills)

    # Holding is one round trip in each contract, which is paid for on its last day.
    rolls = pl.DataFrame({"day": [tested[-1] for tested in days.values()], "profit": -terms.instrument.fee})
    gains = by_day(all_moves.rename({"gain": "profit"}), all_days, HOLD, terms.fills)["profit"]
    held = by_day(rolls, all_days, HOLD, terms.fills)
    held = held.with_columns(((pl.col("profit") + gains) * terms.instrument.order_size).round(6))
    return Profits.build(pl.concat([held, less_drift]))


def expected_moves(moves: pl.DataFrame, days: list[date]) -> NDArray[np.float64]:
    """The drift in money, of shape (days, MINUTES), estimated with hindsight.

    With m[d, t] the move in minute t of day d, the clock's part c[d, t] is the mean of m[·, t] over the other days
    that were trading at t, so that a trade is not charged for its own move. The day's part spreads what is left of
    its whole move, Σ_t (m[d, t] − c[d, t]), evenly over its minutes that have a tick.
    """
    cells = _day_numbers(moves["date"], days), moves["minute"].to_numpy()
    move, ticked = np.zeros((len(days), MINUTES)), np.zeros((len(days), MINUTES), bool)
    np.add.at(move, cells, moves["gain"].to_numpy())
    ticked[cells] = True
    # A day is trading from its first tick to its last.
    trading = np.logical_or.accumulate(ticked, axis=1) & np.logical_or.accumulate(ticked[:, ::-1], axis=1)[:, ::-1]
    by_clock = trading * (move.sum(axis=0) - move) / np.maximum(trading.sum(axis=0) - 1, 1)
    left = (move - by_clock).sum(axis=1, keepdims=True)
    return by_clock + ticked * left / np.maximum(ticked.sum(axis=1, keepdims=True), 1)


def drift_while_held(
    trades: pl.DataFrame, drift: NDArray[np.float64], days: list[date], instrument: Instrument
) -> NDArray[np.float64]:
    """What each trade would have earned from `drift` alone, which accrues evenly within a minute."""
    accrued = np.cumulative_sum(drift.ravel(), include_initial=True)

    def accrued_by(column: str) -> NDArray[np.float64]:
        clock = trades.select(trading_clock(pl.col(column), instrument)).to_series()
        minute = (clock - clock.dt.truncate("1d")).dt.total_nanoseconds().to_numpy() / 60e9
        return np.interp(_day_numbers(clock.dt.date(), days) * MINUTES + minute, np.arange(len(accrued)), accrued)

    held = trades["direction"].to_numpy() * trades["quantity"].to_numpy()
    return held * (accrued_by("exit_time") - accrued_by("entry_time"))


def _day_numbers(dates: pl.Series, days: list[date]) -> NDArray[np.intp]:
    return np.searchsorted(np.array(days, "M8[D]"), dates.to_numpy())
