"""Exact fills: an order's place in the queue, first in and first out, among the market's own orders.

An order that rests has nobody left ahead of it once an order that took its place later is executed. So cancellations
ahead count, and so does a loss of priority, with no need to follow them. The order gets what trades with those behind
it, what trades through its price, and what the other side shows at its price or better. Nobody reacts to it.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numba import njit
from numpy.typing import ArrayLike, NDArray

from tapelab.extrema import tick_fills
from tapelab.extrema.tick_fills import Tape
from tapelab.schemas.extrema import EXITS
from tapelab.schemas.orders import QueueLog

Ints = NDArray[np.int64]
Sizes = NDArray[np.float32]
NONE, TARGET, STOP, END = range(len(EXITS))
NEVER = np.iinfo(np.int64).max
SENT, RESTING, ARMED, TRIGGERED, OVER = range(5)  # an entry's state: a limit order rests, and a stop order is armed

# A limit order's volume so far: what has `traded` with it, and the whole contracts that it has `got`.
LIMIT = np.dtype([("price", "i8"), ("since", "i8"), ("traded", "f8"), ("got", "i8")])
# An entry with its target and stop. `direction` is 1 for a purchase. The entry is a limit order at `entry.price`, or
# with `by_stop` a market order after a trade through that price. It is cancelled by a trade at `retreat`.
PLAN = ["direction", "by_stop", "retreat", "stop", "quantity", "latency", "until"]
# `due` is when the entry next reaches the venue and `guarded` when the stop does. The exit is one of `EXITS`.
FATE = ["state", "due", "guarded", "entered", "entry_time", "exited", "exit", "exit_time", "done"]
BRACKET = np.dtype(
    [("entry", LIMIT), ("target", LIMIT), *((name, "i8") for name in PLAN + FATE), ("paid", "f8"), ("received", "f8")]
)


class Log(NamedTuple):
    """A `QueueLog` after the last row of the day before. The last two hold bids and asks of shape (rows, depth)."""

    time: Ints
    price: Ints  # of the last trade
    traded: Sizes
    filled: Sizes
    side: NDArray[np.int8]
    since: Ints
    prices: tuple[Ints, Ints]
    sizes: tuple[Sizes, Sizes]


def work_on_logs(
    tape: Tape, plans: pl.DataFrame, stop: int, days: Iterable[pl.DataFrame], step: int, crossing: bool
) -> pl.DataFrame:
    """As `work_on_ticks`, from the `QueueLog` of the contract's days. `step` is the tick size in its units."""
    sent, kind, level, size, quantity, latency = (plans[name].cast(pl.Int64).to_numpy() for name in tick_fills.PLAN)
    direction, start = kind if crossing else -kind, tape.start
    prices = {"entry": level, "target": level + direction * size}
    prices |= {"stop": level - direction * stop, "retreat": level - kind * size}
    terms = {"direction": direction, "by_stop": crossing, "quantity": quantity, "latency": latency}
    orders = brackets(
        start[sent] + latency, until=tape.last_trade, **terms, **{name: step * at for name, at in prices.items()}
    )
    jumped = kind * (tape.price[sent] - level) > 0  # past the level, so there is nothing left to send
    orders["done"], orders["exit_time"] = jumped, start[sent]
    work_brackets(orders, days, step, tape.price[0] * step)

    done, entered = orders["done"] > 0, orders["entered"]
    exit_time = np.where(done, orders["exit_time"], tape.last_trade)
    entry_tick, exit_tick = (np.searchsorted(start, time, "right") - 1 for time in (orders["entry_time"], exit_time))
    exit_tick = np.where(jumped, sent, exit_tick)
    received = orders["received"] / step + (entered - orders["exited"]) * tape.price[-1]
    fates = {
        "exit": np.where(done, orders["exit"], END * (entered > 0)),
        "free": exit_tick + (~done | (exit_time > start[exit_tick])),
        "quantity": entered,
        "entry_tick": entry_tick,
        "entry_time": orders["entry_time"],
        "exit_tick": exit_tick,
        "exit_time": exit_time,
        "entry_price": orders["paid"] / step / entered.clip(1),
        "exit_price": received / entered.clip(1),
    }
    return pl.DataFrame({name: np.ascontiguousarray(values) for name, values in fates.items()})


def brackets(arrival: ArrayLike, entry: ArrayLike, target: ArrayLike, **plan: ArrayLike) -> NDArray[np.void]:
    """Orders that have yet to be worked. `plan` has the fields of `PLAN`, with prices in the units of the log."""
    orders = np.zeros(np.shape(arrival), BRACKET)
    orders["due"], orders["entry"]["price"], orders["target"]["price"] = arrival, entry, target
    orders["guarded"] = orders["target"]["since"] = NEVER
    for name in PLAN:
        orders[name] = plan[name]
    return orders


def work_brackets(orders: NDArray[np.void], days: Iterable[pl.DataFrame], step: int, first_price: int = 0) -> None:
    """Work each order on its own through the `QueueLog` of each day, of which one is held at a time.

    `step` is the least change of price, and `first_price` stands for the last trade until there has been one. An order
    that is not `done` afterwards was still at work at its `until`, or at the end of the log.
    """
    before = QueueLog.build([])
    for day in days:
        if day.height:
            rows = pl.concat([before if before.height else day.head(1), day], rechunk=True)
            rows = rows.with_columns(pl.col("price").forward_fill().fill_null(first_price))
            _work_all(orders, _arrays(rows), step)
            before = QueueLog.typed(rows.tail(1))


def _arrays(rows: pl.DataFrame) -> Log:
    column = {series.name: series.to_physical().to_numpy() for series in rows}
    for values in column.values():
        values.flags.writeable = False  # as most are, and so that one compiled kernel serves
    prices, sizes = (column["bids"], column["asks"]), (column["bid_sizes"], column["ask_sizes"])
    return Log(*(column[name] for name in Log._fields[:-2]), prices, sizes)  # type: ignore[call-arg,arg-type]


@njit(cache=True, nogil=True)
def _work_all(orders: NDArray[np.void], log: Log, step: int) -> None:
    times, last, traded, filled, sides, since, prices, sizes = log
    for order in orders:
        if order.done:
            continue
        direction, entry, target = order.direction, order.entry, order.target
        # An order that buys takes from the asks, and its exit from the bids.
        far_prices, far_sizes = prices[int(direction > 0)], sizes[int(direction > 0)]
        near_prices, near_sizes = prices[int(direction < 0)], sizes[int(direction < 0)]
        first = np.searchsorted(times, order.due, "right") if order.state == SENT else 1
        for row in range(max(first, 1), len(times)):
            time = times[row]
            # What reaches the venue between two rows meets the book of the earlier one.
            if order.state in (SENT, TRIGGERED) and order.due < time and order.due <= order.until:
                _arrive(order, last[row - 1], far_prices[row - 1], far_sizes[row - 1], step, time)
            if target.since < time and target.traded < 0 and target.since <= order.until:
                target.traded = 0
                _exit_at_once(order, last[row - 1], near_prices[row - 1], near_sizes[row - 1], step)
            if order.done or time > order.until:
                break
            printed, price = traded[row] > 0, last[row]

            if order.state == ARMED and printed and direction * (price - entry.price) > 0:
                order.state, order.due = TRIGGERED, time + order.latency
            elif order.state == RESTING:
                behind = filled[row] if sides[row] == direction and since[row] > entry.since else 0.0
                contracts = _gain(entry, direction, price, traded[row], behind, far_prices, far_sizes, row)
                if contracts:
                    _enter(order, contracts, float(entry.price), time)
            if order.state in (RESTING, ARMED) and printed and _has_retreated(order, price):
                order.state, order.done, order.exit_time = OVER, order.entered == 0, time

            if target.since < time:
                behind = filled[row] if sides[row] == -direction and since[row] > target.since else 0.0
                contracts = _gain(target, -direction, price, traded[row], behind, near_prices, near_sizes, row)
                if contracts:
                    _leave(order, contracts, float(target.price), time, TARGET)
            if order.guarded < time and printed and direction * (price - order.stop) <= 0 and not order.done:
                held = order.entered - order.exited
                _leave(
                    order, held, _market(held, near_prices[row], near_sizes[row], -direction * step, price), time, STOP
                )
            if order.done:
                break


@njit(cache=True, nogil=True, forceinline=True)
def _gain(limit: Any, side: int, price: int, traded: float, behind: float, prices: Ints, sizes: Sizes, row: int) -> int:
    """The contracts that a row of the log adds to a resting order. A fraction of a contract counts as one."""
    if price == limit.price:
        limit.traded += behind
    elif side * (limit.price - price) > 0:
        limit.traded += traded
    offered = limit.traded
    for level in range(prices.shape[1]):
        if side * (limit.price - prices[row, level]) < 0:
            break
        offered += sizes[row, level]
    if offered <= limit.got:
        return 0
    before, limit.got = limit.got, int(np.ceil(offered))
    return limit.got - before


@njit(cache=True, nogil=True)
def _has_retreated(order: Any, price: int) -> bool:
    towards = -order.direction if order.by_stop else order.direction
    return towards * (price - order.retreat) >= 0


@njit(cache=True, nogil=True)
def _arrive(order: Any, last: int, prices: Ints, sizes: Sizes, step: int, next_time: int) -> None:
    """The entry reaches the venue, at `order.due`."""
    direction, entry = order.direction, order.entry
    if order.state == SENT and order.by_stop:
        order.state = TRIGGERED if direction * (last - entry.price) > 0 else ARMED
        order.due += order.latency * (order.state == TRIGGERED)
    elif order.state == SENT:
        order.state, entry.since = RESTING, order.due
        entry.got, mean = _marketable(order.quantity, prices, sizes, direction, entry.price)
        if entry.got:
            _enter(order, entry.got, mean, order.due)
    if order.state == TRIGGERED and order.due < next_time and order.due <= order.until:
        _enter(order, order.quantity, _market(order.quantity, prices, sizes, direction * step, last), order.due)
    elif order.state in (RESTING, ARMED) and _has_retreated(order, last):
        order.state, order.done, order.exit_time = OVER, order.entered == 0, order.due


@njit(cache=True, nogil=True)
def _enter(order: Any, contracts: int, price: float, time: int) -> None:
    """Each fill of the entry makes the target larger, which sends it to the back of its queue."""
    contracts = min(contracts, order.quantity - order.entered)
    if order.entered == 0:
        order.entry_time, order.guarded = time, time + order.latency
    order.entered += contracts
    order.paid += contracts * price
    order.target.since, order.target.traded, order.target.got = time + order.latency, -1.0, 0  # -1: on its way
    if order.entered == order.quantity:
        order.state = OVER


@njit(cache=True, nogil=True)
def _exit_at_once(order: Any, last: int, prices: Ints, sizes: Sizes, step: int) -> None:
    """The target and the stop reach the venue, where price may be past either."""
    direction, target, held = order.direction, order.target, order.entered - order.exited
    target.got, mean = _marketable(held, prices, sizes, -direction, target.price)
    if target.got:
        _leave(order, target.got, mean, target.since, TARGET)
    elif direction * (last - order.stop) <= 0:
        _leave(order, held, _market(held, prices, sizes, -direction * step, last), target.since, STOP)


@njit(cache=True, nogil=True)
def _leave(order: Any, contracts: int, price: float, time: int, exit: int) -> None:
    """The first fill of an exit cancels what is left of the entry."""
    contracts = min(contracts, order.entered - order.exited)
    order.exited += contracts
    order.received += contracts * price
    order.state, order.exit, order.exit_time, order.done = OVER, exit, time, order.exited == order.entered


@njit(cache=True, nogil=True)
def _marketable(wanted: int, prices: Ints, sizes: Sizes, side: int, limit: int) -> tuple[int, float]:
    """The contracts that an order to buy (side 1) or sell takes from the book as it arrives, and their mean price."""
    got, value = 0, 0.0
    for level in range(len(prices)):
        if side * (limit - prices[level]) >= 0:
            contracts = min(wanted - got, int(np.ceil(sizes[level])))
            got, value = got + contracts, value + contracts * float(prices[level])
    return got, value / max(got, 1)


@njit(cache=True, nogil=True)
def _market(wanted: int, prices: Ints, sizes: Sizes, worse: int, last: int) -> float:
    """The mean price of a market order. `worse` is one step against it.

    Past the prices that the log holds, each further step is taken to hold their mean size. An empty side of the book
    is taken to start one step from the `last` trade, with a contract at each step.
    """
    got, value, price, levels = 0, 0.0, last, 0
    for level in range(len(prices)):
        if sizes[level] > 0:
            contracts, price, levels = min(wanted - got, int(np.ceil(sizes[level]))), prices[level], levels + 1
            got, value = got + contracts, value + contracts * float(price)
    usual = max(got // max(levels, 1), 1)
    while got < wanted:
        contracts, price = min(wanted - got, usual), price + worse
        got, value = got + contracts, value + contracts * float(price)
    return value / wanted
