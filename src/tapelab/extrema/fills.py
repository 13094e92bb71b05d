"""What would become of an order at each approach, under each set of assumptions about fills."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numba import njit
from numpy.typing import NDArray

from tapelab.errors import InputError
from tapelab.extrema.instruments import Instrument
from tapelab.extrema.levels import in_points
from tapelab.extrema.rolls import Calendar
from tapelab.extrema.rules import LevelRules, RealFills, Strategy, Terms
from tapelab.schemas.extrema import EXITS, Levels, Orders, Ticks
from tapelab.schemas.table import DataFrame

Ints = NDArray[np.int64]
TOUCH, THROUGH, QUEUE = range(3)  # what fills a limit order
FILLED, LEFT, WORKING = range(3)  # how it ends: `LEFT` is price going the other way
NONE, TARGET, STOP, END = range(len(EXITS))
FILLED_ORDER = pl.col("exit") != EXITS[NONE]
FATE = ["exit", "free", "entry_tick", "entry_time", "entry_price", "exit_tick", "exit_time", "exit_price"]


class Assumptions(NamedTuple):
    entry: int
    target: int
    next_print: bool = False  # leave at the price of the tick after the signal
    delayed: bool = False
    far_quote: bool = False


# From the paper's fills to those of a real order, one assumption at a time. The last two need the book.
LADDER = {
    "paper": Assumptions(TOUCH, TOUCH, next_print=True),
    "touch": Assumptions(TOUCH, TOUCH),
    "through entry": Assumptions(THROUGH, TOUCH),
    "through target": Assumptions(THROUGH, THROUGH),
    "through": Assumptions(THROUGH, THROUGH, delayed=True),
    "queue limits": Assumptions(QUEUE, QUEUE, delayed=True),
    "queue": Assumptions(QUEUE, QUEUE, delayed=True, far_quote=True),
}


class Tape(NamedTuple):
    """The ticks as the kernels read them. Two have shape (ticks,); the last three have (2, ticks), bid then ask."""

    price: Ints
    start: Ints
    last_trade: int
    quote: NDArray[np.float64]
    shown: NDArray[np.float32]
    volume: NDArray[np.float32]


def ladder(book: bool) -> tuple[str, ...]:
    return tuple(name for name, assumed in LADDER.items() if book or assumed.entry != QUEUE)


def default_fills(book: bool, asked: RealFills | None = None) -> RealFills:
    if asked == "queue" and not book:
        raise InputError("--fills queue needs the book's sizes, and --ticks has none. Use --fills through.")
    return asked or ("queue" if book else "through")


def set_trading_terms(
    calendar: Calendar, instrument: Instrument, levels: LevelRules, latency_ms: float, fills: RealFills | None
) -> Terms:
    """The fills that can be modelled depend on whether the front contracts have the book's sizes."""
    headline, every = default_fills(calendar.book, fills), ladder(calendar.book)
    return Terms(instrument=instrument, levels=levels, latency_ms=latency_ms, fills=headline, ladder=every)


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
) -> DataFrame[Orders]:
    """Each order on its own. Keeping to one position is left to `one_position`, which needs no ticks."""
    tape = _tape(ticks)
    approaches = levels.drop_nulls("approached").sort("rebound_size", "approached", "peak")
    plans = np.ascontiguousarray(approaches.select("peak", "approached", "kind", "rebound_size").to_numpy(), np.int64)
    crossing = strategy == "crossing"
    direction = pl.col("kind") if crossing else -pl.col("kind")
    tables = []
    for name in fills:
        latency = round(latency_ms * 1e6) if LADDER[name].delayed else 0
        fates = pl.DataFrame(_work_all(tape, plans, stop, latency, LADDER[name], crossing), FATE, orient="row")
        named = approaches.select(
            "contract", "peak", "rebound_size", direction=direction, sent="approached", fills=pl.lit(name)
        )
        tables.append(named.hstack(fates))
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


def _tape(ticks: pl.DataFrame) -> Tape:
    def both_sides(suffix: str, dtype: type) -> NDArray:
        return np.stack([ticks[f"{side}{suffix}"].to_numpy() for side in ("bid", "ask")], dtype=dtype)

    return Tape(
        price=ticks["price"].to_numpy(writable=True),
        start=ticks["start"].to_physical().to_numpy(writable=True),
        last_trade=ticks["end"].to_physical()[-1],
        quote=both_sides("", np.float64),
        shown=both_sides("_size", np.float32),
        volume=both_sides("_volume", np.float32),
    )


def _priced(orders: pl.DataFrame, days: pl.Series, instrument: Instrument) -> DataFrame[Orders]:
    traded = pl.col("exit") != NONE
    steps = pl.col("direction") * (pl.col("exit_price") - pl.col("entry_price"))
    orders = orders.with_columns(
        day=days.gather(orders["exit_tick"]),
        profit=pl.when(traded).then(steps * instrument.tick_value - instrument.fee).otherwise(0).round(6),
        **{name: in_points(orders[name], instrument.tick_size) for name in ("entry_price", "exit_price")},
    )
    return Orders.build(
        orders.with_columns(pl.when(traded).then(pl.col(FATE[2:])), exit=pl.Series(EXITS).gather(orders["exit"]))
    )


@njit(cache=True, nogil=True)
def _work_all(tape: Tape, plans: Ints, stop: int, latency: int, assumed: Assumptions, crossing: bool) -> Ints:
    """The `FATE` of each order, of shape (orders, 8).

    For a rebound it sells at a peak (kind 1) and buys at a trough, and for a `crossing` it does the opposite. Either
    way its target is `size` steps from the level in its favour, and its stop is `stop` steps from the level against it.
    """
    fates = np.zeros((len(plans), 8), np.int64)
    last = len(tape.price) - 1
    for row in range(len(plans)):
        peak, sent, kind, size = plans[row, 0], plans[row, 1], plans[row, 2], plans[row, 3]
        level, fate = tape.price[peak], fates[row]
        if kind * (tape.price[sent] - level) > 0:  # price jumped past the level: there is nothing left to send
            fate[1] = fate[5] = sent
            continue
        arrival, retreat = tape.start[sent] + latency, level - kind * size
        if crossing:
            event, tick, time, price = _work_stop(tape, sent, arrival, kind, level, retreat, latency, assumed.delayed)
        else:
            event, tick, time, price = _work(tape, sent, arrival, kind, level, retreat, assumed.entry)
        direction = kind if crossing else -kind
        if event == FILLED:
            fate[2], fate[3], fate[4] = tick, time, price
            event, tick, time, price = _work(
                tape,
                tick,
                time + latency,
                direction,
                level + direction * size,
                level - direction * stop,
                assumed.target,
            )
            quote = tape.quote[int(direction < 0), tick]
            if event == LEFT and assumed.far_quote and direction * (price - quote) > 0:
                price = int(quote)
            if event != WORKING and assumed.next_print:
                event, tick = (event, tick + 1) if tick < last else (WORKING, last)
                time, price = tape.start[tick], tape.price[tick]
            if event == WORKING:
                time, price = tape.last_trade, tape.price[last]
            fate[0] = TARGET if event == FILLED else STOP if event == LEFT else END
        fate[1] = tick + 1 if event == WORKING or time > tape.start[tick] else tick
        fate[5], fate[6], fate[7] = tick, time, price
    return fates


@njit(cache=True, nogil=True)
def _work(
    tape: Tape, tick: int, arrival: int, sign: int, limit: int, away: int, rule: int
) -> tuple[int, int, int, int]:
    """Event, tick, time and price of an order to sell (sign 1) or buy at `limit`, sent during `tick`.

    It works from `arrival` until it fills or price reaches `away`. A resting order gets its limit, never better.
    """
    price, last = tape.price, len(tape.price) - 1
    if arrival > tape.last_trade:
        return WORKING, last, 0, 0
    while tick < last and tape.start[tick + 1] < arrival:
        tick += 1
    side = int(sign > 0)
    if sign * (price[tick] - limit) > 0:  # price is past the limit: it takes the far quote, or the print if worse
        far = tape.quote[1 - side, tick]
        spread = 1 if np.isnan(far) else max(sign * (price[tick] - int(far)), 0)
        if sign * (price[tick] - limit) >= spread:
            return FILLED, tick, arrival, price[tick] - sign * spread
    if sign * (price[tick] - away) <= 0:
        return LEFT, tick, arrival, price[tick]
    ahead = np.nan  # contracts before ours in the queue, unknown until its price is displayed
    for later in range(tick + 1, last + 1):
        beyond = sign * (price[later] - limit)
        if ahead < 0 or beyond > 0 or (beyond == 0 and rule == TOUCH):
            return FILLED, later, tape.start[later], limit
        if sign * (price[later] - away) <= 0:
            return LEFT, later, tape.start[later], price[later]
        if rule == QUEUE:
            if np.isnan(ahead) and tape.quote[side, later] == limit:
                ahead = tape.shown[side, later]
            if beyond == 0:
                ahead -= tape.volume[side, later]
    return WORKING, last, 0, 0


@njit(cache=True, nogil=True)
def _work_stop(
    tape: Tape, tick: int, arrival: int, kind: int, level: int, away: int, latency: int, pays_spread: bool
) -> tuple[int, int, int, int]:
    """Event, tick, time and price of a stop order to buy through a peak (kind 1) or sell through a trough.

    It works from `arrival` until price reaches `away`, or until a trade through `level` makes it a market order. That
    takes `latency` again and fills as the next tick opens, so it never gets a price from inside the sweep that set it
    off. It pays the far quote, or the print if that is worse; with no quotes, one step more than the print.
    """
    price, last = tape.price, len(tape.price) - 1
    if arrival > tape.last_trade:
        return WORKING, last, 0, 0
    while tick < last and tape.start[tick + 1] < arrival:
        tick += 1
    while kind * (price[tick] - level) <= 0:
        if kind * (price[tick] - away) <= 0:
            return LEFT, tick, max(tape.start[tick], arrival), price[tick]
        if tick == last:
            return WORKING, last, 0, 0
        tick += 1
    at_market = max(tape.start[tick], arrival) + latency
    while tape.start[tick] <= at_market:
        if tick == last:
            return WORKING, last, 0, 0
        tick += 1
    far = tape.quote[int(kind > 0), tick]
    spread = 1 if np.isnan(far) else max(kind * (int(far) - price[tick]), 0)
    return FILLED, tick, tape.start[tick], price[tick] + kind * spread * pays_spread
