"""What would become of an order at each approach, under each set of assumptions about fills."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numba import njit
from numpy.typing import NDArray

from tapelab.extrema.exact import work_on_logs
from tapelab.extrema.instruments import Instrument
from tapelab.extrema.levels import in_points
from tapelab.extrema.rolls import Calendar
from tapelab.extrema.rules import LevelRules, RealFills, Strategy, Terms, default_fills
from tapelab.extrema.tick_fills import FATE, NONE, PRICES, QUEUE, THROUGH, TOUCH, Assumptions, tape_of, work_on_ticks
from tapelab.schemas.extrema import EXITS, Levels, Orders, Ticks
from tapelab.schemas.inputs import FUTURES_PRICE_UNITS
from tapelab.schemas.orders import QueueLog
from tapelab.schemas.table import DataFrame

Ints = NDArray[np.int64]
Logs = Mapping[str, DataFrame[QueueLog]]  # a contract's, in time order
FILLED_ORDER = pl.col("exit") != EXITS[NONE]

# From the paper's fills to those of a real order, one assumption at a time. The last two need the book, and after them
# comes `exact`, which needs every order in it.
LADDER = {
    "paper": Assumptions(TOUCH, TOUCH, next_print=True),
    "touch": Assumptions(TOUCH, TOUCH),
    "through entry": Assumptions(THROUGH, TOUCH),
    "through target": Assumptions(THROUGH, THROUGH),
    "latency": Assumptions(THROUGH, THROUGH, delayed=True),
    "through": Assumptions(THROUGH, THROUGH, delayed=True, market=True),
    "queue limits": Assumptions(QUEUE, QUEUE, delayed=True, market=True),
    "queue": Assumptions(QUEUE, QUEUE, delayed=True, market=True, far_quote=True),
}


def ladder(book: bool, by_order: bool = False) -> tuple[str, ...]:
    return tuple(name for name, assumed in LADDER.items() if book or assumed.entry != QUEUE) + ("exact",) * by_order


def set_trading_terms(
    calendar: Calendar,
    instrument: Instrument,
    levels: LevelRules,
    latency_ms: float,
    fills: RealFills | None,
    by_order: bool = False,
) -> Terms:
    """The fills that can be modelled depend on whether the front contracts have the book's sizes, or its orders."""
    return Terms(
        instrument=instrument,
        levels=levels,
        latency_ms=latency_ms,
        fills=default_fills(calendar.book, fills, by_order),
        ladder=ladder(calendar.book, by_order),
    )


def set_crossing_terms(terms: Terms) -> Terms:
    """The ladder's other rungs are about the paper's limit order, so a crossing has only the fill models."""
    return terms.model_copy(update={"strategy": "crossing", "ladder": tuple(terms.fill_models)})


def simulate_orders(
    ticks: DataFrame[Ticks],
    levels: DataFrame[Levels],
    instrument: Instrument,
    stop: int,
    latency_ms: float,
    fills: Sequence[str],
    strategy: Strategy = "rebound",
    logs: Logs | None = None,
) -> DataFrame[Orders]:
    """Each order on its own. Keeping to one position is left to `one_position`, which needs no ticks."""
    plans = plan_orders(ticks, levels).with_columns(quantity=instrument.order_size, latency=round(latency_ms * 1e6))
    return Orders.build(work_plans(ticks, plans, instrument, stop, fills, strategy, logs))


def plan_orders(ticks: pl.DataFrame, levels: pl.DataFrame) -> pl.DataFrame:
    approaches = levels.drop_nulls("approached").sort("rebound_size", "approached", "peak")
    plans = approaches.select("contract", "peak", "rebound_size", "kind", sent="approached")
    return plans.with_columns(level=ticks["price"].gather(plans["peak"]))


def work_plans(
    ticks: pl.DataFrame,
    plans: pl.DataFrame,
    instrument: Instrument,
    stop: int,
    fills: Sequence[str],
    strategy: Strategy,
    logs: Logs | None = None,
) -> pl.DataFrame:
    """The `plans`, which have the columns of `PLAN`, once for each of the `fills` and with those of `Orders`."""
    tape, crossing, step = tape_of(ticks), strategy == "crossing", round(instrument.tick_size * FUTURES_PRICE_UNITS)
    named = plans.drop("quantity").with_columns(direction=pl.col("kind") if crossing else -pl.col("kind"))
    tables = [
        named.with_columns(fills=pl.lit(name)).hstack(
            work_on_logs(tape, plans, stop, (logs or {}).values(), step, crossing)
            if name == "exact"
            else work_on_ticks(tape, plans, stop, LADDER[name], crossing)
        )
        for name in fills
    ]
    return _priced(pl.concat(tables), ticks["day"], instrument)


def one_position(orders: pl.DataFrame) -> pl.DataFrame:
    """The trades of one contract, if an order is sent only while no other is working or filled."""
    orders = orders.sort("sent", "peak")
    wanted = np.ones(orders.height, np.bool_)
    return filled(orders.filter(sendable(orders["sent"].to_numpy(), orders["free"].to_numpy(), wanted)))


@njit(cache=True, nogil=True)
def sendable(sent: Ints, free: Ints, wanted: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which of the `wanted` orders find no other one working or filled. They come in order of `sent`."""
    allowed, free_at = np.zeros(len(sent), np.bool_), 0
    for order in range(len(sent)):
        if wanted[order] and sent[order] >= free_at:
            allowed[order], free_at = True, free[order]
    return allowed


def filled(orders: pl.DataFrame) -> pl.DataFrame:
    return orders.filter(FILLED_ORDER)


def _priced(orders: pl.DataFrame, days: pl.Series, instrument: Instrument) -> pl.DataFrame:
    traded = pl.col("exit") != NONE
    steps = pl.col("direction") * (pl.col("exit_price") - pl.col("entry_price"))
    profit = pl.col("quantity") * (steps * instrument.tick_value - instrument.fee)
    orders = orders.with_columns(
        day=days.gather(orders["exit_tick"]),
        profit=pl.when(traded).then(profit).otherwise(0).round(6),
        **{name: in_points(orders[name], instrument.tick_size) for name in PRICES},
    )
    return orders.with_columns(
        pl.when(traded).then(pl.col(*FATE[3:], *PRICES)), exit=pl.Series(EXITS).gather(orders["exit"])
    )
