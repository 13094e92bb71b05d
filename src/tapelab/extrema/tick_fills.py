"""Fills as far as ticks can tell them: each order on its own, under one set of assumptions."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numba import njit
from numpy.typing import NDArray

from tapelab.schemas.extrema import EXITS

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
TOUCH, THROUGH, QUEUE = range(3)  # what fills a limit order
FILLED, LEFT, WORKING = range(3)  # how it ends: `LEFT` is price going the other way
NONE, TARGET, STOP, END = range(len(EXITS))
DEPTH_TICKS = 50  # the trailing ticks from which the spread and the size at a price step are estimated
FAR = 2**62

# An order for `quantity` contracts that is sent during tick `sent`, at a peak (kind 1) or trough whose price is
# `level`. Its target is `rebound_size` steps from the level, and it takes `latency` nanoseconds to arrive.
PLAN = ["sent", "kind", "level", "rebound_size", "quantity", "latency"]
# `quantity` is now what was filled. Prices are means, in steps; the entry is its first fill and the exit its last.
FATE = ["exit", "free", "quantity", "entry_tick", "entry_time", "exit_tick", "exit_time"]
PRICES = ["entry_price", "exit_price"]
FIELDS = len(FATE)


class Assumptions(NamedTuple):
    entry: int
    target: int
    next_print: bool = False  # leave at the price of the tick after the signal
    delayed: bool = False
    market: bool = False  # a stop becomes a market order, which cannot have the price that set it off for certain
    far_quote: bool = False


class Tape(NamedTuple):
    """The ticks as the kernels read them. Three have shape (ticks,); the last four have (2, ticks), bid then ask."""

    price: Ints
    start: Ints
    last_trade: int
    spread: Ints  # in steps, where there are no quotes: what price has lately moved by from tick to tick
    quote: Floats
    shown: NDArray[np.float32]
    volume: NDArray[np.float32]
    depth: Ints  # the contracts that a market order can take at each price step


class Worked(NamedTuple):
    """How a limit order ended, when it first filled, and the contracts that it got for `value` steps in all."""

    event: int
    tick: int
    time: int
    first_tick: int
    first_time: int
    got: int
    value: float


def work_on_ticks(tape: Tape, plans: pl.DataFrame, stop: int, assumed: Assumptions, crossing: bool) -> pl.DataFrame:
    """The `FATE` and `PRICES` of each of the `plans`."""
    fates, prices = _work_all(tape, np.ascontiguousarray(plans[PLAN].to_numpy(), np.int64), stop, assumed, crossing)
    return pl.DataFrame(fates, FATE, orient="row").hstack(pl.DataFrame(prices, PRICES, orient="row"))


def tape_of(ticks: pl.DataFrame) -> Tape:
    """A price step is taken to hold what the best quote has lately shown, or with no book what a tick has traded."""

    def both_sides(suffix: str, dtype: type) -> NDArray:
        return np.stack([ticks[f"{side}{suffix}"].to_numpy() for side in ("bid", "ask")], dtype=dtype)

    def lately(size: pl.Expr) -> pl.Expr:
        return size.cast(pl.Float64).rolling_mean(DEPTH_TICKS, min_samples=1)

    traded = lately(pl.col("bid_volume") + pl.col("ask_volume"))
    depth = ticks.select(lately(pl.col(name)).fill_null(traded).round().clip(1) for name in ("bid_size", "ask_size"))
    spread = ticks.select(pl.col("price").diff().abs().rolling_median(DEPTH_TICKS).fill_null(1).floor().clip(1))
    return Tape(
        price=ticks["price"].to_numpy(writable=True),
        start=ticks["start"].to_physical().to_numpy(writable=True),
        last_trade=ticks["end"].to_physical()[-1],
        spread=spread.to_series().cast(pl.Int64).to_numpy(writable=True),
        quote=both_sides("", np.float64),
        shown=both_sides("_size", np.float32),
        volume=both_sides("_volume", np.float32),
        depth=np.ascontiguousarray(depth.to_numpy().T, np.int64),
    )


@njit(cache=True, nogil=True)
def _work_all(tape: Tape, plans: Ints, stop: int, assumed: Assumptions, crossing: bool) -> tuple[Ints, Floats]:
    """For a rebound an order sells at a peak and buys at a trough, and for a `crossing` it does the opposite.

    Either way its target is `size` steps from the level in its favour, and its stop is `stop` steps from the level
    against it. What is left of an entry is cancelled when price reaches either.
    """
    fates, prices = np.zeros((len(plans), FIELDS), np.int64), np.zeros((len(plans), 2))
    last = len(tape.price) - 1
    for row in range(len(plans)):
        sent, kind, level, size, quantity, latency = plans[row]
        latency, fate = latency * assumed.delayed, fates[row]
        if kind * (tape.price[sent] - level) > 0:  # price jumped past the level: there is nothing left to send
            fate[1] = fate[5] = sent
            continue
        direction, arrival, retreat = kind if crossing else -kind, tape.start[sent] + latency, level - kind * size
        target, stop_at = level + direction * size, level - direction * stop
        if crossing:
            entry = _work_stop(tape, sent, arrival, kind, level, retreat, latency, quantity, assumed.market)
        else:
            entry = _work(tape, sent, arrival, kind, level, retreat, stop, quantity, assumed.entry)
        event, tick, time = entry.event, entry.tick, entry.time
        if entry.got:
            arrival = entry.first_time + latency
            way_out = _work(tape, entry.first_tick, arrival, direction, target, stop_at, FAR, entry.got, assumed.target)
            event, tick, time, value = way_out.event, way_out.tick, way_out.time, way_out.value
            held = entry.got - way_out.got
            if event != WORKING and assumed.next_print:
                value, held = 0.0, entry.got
            if (event != WORKING and assumed.next_print) or (event == LEFT and assumed.market):
                event, tick = (event, tick + 1) if tick < last else (WORKING, last)
                time = tape.start[tick]
            price = float(tape.price[tick])
            if event == LEFT and assumed.market:
                price = _at_market(tape, tick, -direction, held, assumed.far_quote)
            if event == WORKING:
                time = tape.last_trade
            fate[0] = TARGET if event == FILLED else STOP if event == LEFT else END
            fate[2], fate[3], fate[4] = entry.got, entry.first_tick, entry.first_time
            prices[row, 0], prices[row, 1] = entry.value / entry.got, (value + held * price) / entry.got
        fate[1] = tick + 1 if event == WORKING or time > tape.start[tick] else tick
        fate[5], fate[6] = tick, time
    return fates, prices


@njit(cache=True, nogil=True)
def _work(
    tape: Tape, tick: int, arrival: int, sign: int, limit: int, away: int, past: int, wanted: int, rule: int
) -> Worked:
    """An order to sell (sign 1) or buy `wanted` contracts at `limit`, sent during `tick`.

    It works from `arrival` until it is filled, or price reaches `away` or goes `past` steps through it. A resting order
    gets its limit, never better, and no more contracts than trade there or beyond; a fraction counts as one.
    """
    price, last, side = tape.price, len(tape.price) - 1, int(sign > 0)
    if arrival > tape.last_trade:
        return Worked(WORKING, last, 0, 0, 0, 0, 0.0)
    while tick < last and tape.start[tick + 1] < arrival:
        tick += 1
    first_tick, first_time, got, better = tick, arrival, 0, 0.0
    if sign * (price[tick] - limit) > 0:  # price is past the limit: it takes the far quote, or the print if worse
        far = tape.quote[1 - side, tick]
        spread = tape.spread[tick] if np.isnan(far) else max(sign * (price[tick] - int(far)), 0)
        room, depth = sign * (price[tick] - limit) - spread, tape.depth[1 - side, tick]
        if room >= 0:
            got = wanted if rule == TOUCH else min(wanted, depth * (room + 1))
            better = sign * got * (room - (rule != TOUCH) * _slippage(got, depth))
    if got == wanted or sign * (price[tick] - away) <= 0:
        event = FILLED if got == wanted else LEFT
        return Worked(event, tick, arrival, first_tick, first_time, got, got * limit + better)
    ahead = np.nan  # contracts before ours in the queue, unknown until its price is displayed
    for later in range(tick + 1, last + 1):
        beyond, time = sign * (price[later] - limit), tape.start[later]
        if not got:
            first_tick, first_time = later, time
        if ahead < 0:  # the last tick traded more than was ahead
            got, ahead = got + int(np.ceil(-ahead)), 0.0
        if rule == TOUCH and beyond >= 0:
            got = wanted
        elif beyond > 0:
            got, ahead = got + max(int(np.ceil(tape.volume[0, later] + tape.volume[1, later])), 1), 0.0
        if got >= wanted:
            return Worked(FILLED, later, time, first_tick, first_time, wanted, wanted * limit + better)
        if sign * (price[later] - away) <= 0 or beyond >= past:
            return Worked(LEFT, later, time, first_tick, first_time, got, got * limit + better)
        if rule == QUEUE:
            if np.isnan(ahead) and tape.quote[side, later] == limit:
                ahead = tape.shown[side, later]
            if beyond == 0:
                ahead -= tape.volume[side, later]
    return Worked(WORKING, last, 0, first_tick, first_time, got, got * limit + better)


@njit(cache=True, nogil=True)
def _work_stop(
    tape: Tape, tick: int, arrival: int, kind: int, level: int, away: int, latency: int, wanted: int, pays: bool
) -> Worked:
    """A stop order to buy through a peak (kind 1) or sell through a trough.

    It works from `arrival` until price reaches `away`, or until a trade through `level` makes it a market order. That
    takes `latency` again and fills as the next tick opens, so it never gets a price from inside the sweep that set it
    off. It `pays` as `_at_market` says, and with no quotes one step more.
    """
    price, last = tape.price, len(tape.price) - 1
    unfilled = Worked(WORKING, last, 0, 0, 0, 0, 0.0)
    if arrival > tape.last_trade:
        return unfilled
    while tick < last and tape.start[tick + 1] < arrival:
        tick += 1
    while kind * (price[tick] - level) <= 0:
        if kind * (price[tick] - away) <= 0:
            return Worked(LEFT, tick, max(tape.start[tick], arrival), 0, 0, 0, 0.0)
        if tick == last:
            return unfilled
        tick += 1
    at_market = max(tape.start[tick], arrival) + latency
    while tape.start[tick] <= at_market:
        if tick == last:
            return unfilled
        tick += 1
    mean, time = float(price[tick]), tape.start[tick]
    if pays:
        mean = _at_market(tape, tick, kind, wanted, True) + kind * np.isnan(tape.quote[int(kind > 0), tick])
    return Worked(FILLED, tick, time, tick, time, wanted, wanted * mean)


@njit(cache=True, nogil=True)
def _at_market(tape: Tape, tick: int, side: int, contracts: int, far_quote: bool) -> float:
    """The mean price of a market order to buy (side 1) or sell that arrives just before `tick` opens.

    Ticks do not show the book between two trades, and the trade that sets off a stop often empties its price. So the
    order starts from the worst of the prints on either side of it, and with `far_quote` of their quotes too. With
    no quotes, it also pays the steps by which the spread is wider than one.
    """
    far, worst = int(side > 0), -np.inf
    for near in (tick - 1, tick):
        worst = max(worst, side * tape.price[near])
        if far_quote and side * tape.quote[far, near] > worst:
            worst = side * tape.quote[far, near]
    if np.isnan(tape.quote[far, tick]):
        worst += tape.spread[tick] - 1
    return side * (worst + _slippage(contracts, tape.depth[far, tick]))


@njit(cache=True, nogil=True)
def _slippage(contracts: int, depth: int) -> float:
    """The mean steps past the first price that a market order pays, if each step holds `depth` contracts."""
    steps, rest = divmod(contracts, depth)
    return (depth * steps * (steps - 1) / 2 + rest * steps) / contracts
