"""Exact fills: an order's place in the queue, first in and first out, among the market's own orders.

An order that rests has nobody left ahead of it once an order that took its place later is executed. So cancellations
ahead count, and so does a loss of priority, with no need to follow them. The order gets what trades with those behind
it, what trades through its price, and what the other side shows at its price or better. Nobody reacts to it.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from tapelab.extrema import tick_fills
from tapelab.extrema.tick_fills import Tape
from tapelab.readers.book import NONE as NO_PRICE
from tapelab.readers.book import Log, array_of, inlined, kernel, rows_of
from tapelab.schemas.extrema import EXITS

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
# The entry reaches the venue when it is `due`, and the stop when it is `guarded`. The exit is one of `EXITS`.
FATE = ["state", "due", "target_due", "guarded", "entered", "entry_time", "exited", "exit", "exit_time", "done"]
BRACKET = np.dtype(
    [("entry", LIMIT), ("target", LIMIT), *((name, "i8") for name in PLAN + FATE), ("paid", "f8"), ("received", "f8")]
)


def work_on_logs(
    tape: Tape, plans: pl.DataFrame, stop: int, days: Iterable[pl.DataFrame], step: int, crossing: bool
) -> pl.DataFrame:
    """As `work_on_ticks`, from the `QueueLog` of the contract's days. `step` is the tick size in its units."""
    sent, kind, level, size, quantity, latency = (plans[name].cast(pl.Int64).to_numpy() for name in tick_fills.PLAN)
    direction, start = kind if crossing else -kind, tape.start
    prices = {"entry": level, "target": level + direction * size}
    prices |= {"stop": level - direction * stop, "retreat": level - kind * size}
    terms: dict[str, ArrayLike] = {
        "direction": direction,
        "by_stop": crossing,
        "quantity": quantity,
        "latency": latency,
    }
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
    orders["guarded"] = orders["target_due"] = NEVER
    for name in PLAN:
        orders[name] = plan[name]
    return orders


def work_brackets(orders: NDArray[np.void], days: Iterable[pl.DataFrame], step: int, first_price: int = 0) -> None:
    """Work each order on its own through the `QueueLog` of each day, of which one is held at a time.

    `step` is the least change of price, and `first_price` stands for the last trade until there has been one. An order
    that is not `done` afterwards was still at work at its `until`, or at the end of the log.
    """
    before: Log | None = None  # the last row of the day before
    for day in days:
        if day.height:
            log = Log(*(array_of(day[name]) for name in Log._fields))
            before = before or rows_of(log, slice(1))
            last_prices = np.empty(day.height + 1, np.int64)
            last_prices[0] = first_price
            _work_all(orders, before, log, last_prices, np.empty((day.height, 3), np.int64), step)
            before, first_price = rows_of(log, slice(-1, None)), last_prices[-1]


@kernel
def _work_all(orders: NDArray[np.void], before: Log, log: Log, last_prices: Ints, reach: Ints, step: int) -> None:
    """The two arrays are filled in here: the last trade's price before each row, and each row's time with the lowest
    price at which anyone sells and the highest at which anyone buys. Most rows reach no price that matters to an order.
    """
    rows = len(log.time)
    for row in range(rows):
        price = log.price[row]
        low, high = (NEVER, -NEVER) if price == NO_PRICE else (price, price)
        last_prices[row + 1] = last_prices[row] if price == NO_PRICE else price
        reach[row, 0] = log.time[row]
        reach[row, 1] = min(low, log.asks[row, 0]) if log.ask_sizes[row, 0] > 0 else low
        reach[row, 2] = max(high, log.bids[row, 0]) if log.bid_sizes[row, 0] > 0 else high
    for at in range(len(orders)):
        order = orders[at]
        row = _first_after(log.time, order.due) if order.state == SENT else 0
        while row < rows and not order.done:
            # What reaches the venue between two rows meets the book of the earlier one.
            if _next_arrival(order) < log.time[row]:
                _arrive(order, log if row else before, max(row - 1, 0), last_prices[row], log.time[row], step)
            if order.done or log.time[row] > order.until:
                break
            _meet(order, log, row, step)
            wake, below, above = _watched(order)
            row += 1
            while row < rows and reach[row, 0] <= wake and reach[row, 1] > below and reach[row, 2] < above:
                row += 1


@inlined
def _first_after(times: Ints, time: int) -> int:
    low, high = 0, len(times)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if times[middle] <= time else (low, middle)
    return low


@inlined
def _next_arrival(order: Any) -> int:
    """When the entry, or the target with the stop, next reaches the venue."""
    return min(order.due if order.state in (SENT, TRIGGERED) else NEVER, order.target_due)


@inlined
def _watched(order: Any) -> tuple[int, int, int]:
    """Nothing can happen to the order until this time, unless the market reaches one of these two prices."""
    below, above = -NEVER, NEVER
    if order.state in (RESTING, ARMED):
        below, above = min(order.entry.price, order.retreat), max(order.entry.price, order.retreat)
    if order.entered:
        below, above = max(below, min(order.stop, order.target.price)), min(above, max(order.stop, order.target.price))
    return min(_next_arrival(order), order.until), below, above


@inlined
def _meet(order: Any, log: Log, row: int, step: int) -> None:
    """What one row of the log does to an order."""
    direction, time, price, printed = order.direction, log.time[row], log.price[row], log.traded[row] > 0
    if order.state == ARMED and printed and direction * (price - order.entry.price) > 0:
        order.state, order.due = TRIGGERED, time + order.latency
    elif order.state == RESTING:
        contracts = _gain(order.entry, direction, log, row)
        if contracts:
            _enter(order, contracts, float(order.entry.price), time)
    if order.state in (RESTING, ARMED) and printed:
        _cancel_on_retreat(order, price, time)
    if order.entered and order.target_due == NEVER:
        contracts = _gain(order.target, -direction, log, row)
        if contracts:
            _leave(order, contracts, float(order.target.price), time, TARGET)
    if order.guarded < time and printed and direction * (price - order.stop) <= 0 and not order.done:
        held = order.entered - order.exited
        _leave(order, held, _market(held, -direction, log, row, price, step), time, STOP)


@inlined
def _far_side(side: int, log: Log) -> tuple[Ints, Sizes]:
    """The prices and sizes from which an order to buy (side 1) or sell takes."""
    return (log.asks, log.ask_sizes) if side > 0 else (log.bids, log.bid_sizes)


@inlined
def _gain(limit: Any, side: int, log: Log, row: int) -> int:
    """The contracts that a row of the log adds to a resting order. A fraction of a contract counts as one."""
    price = log.price[row]
    if price == limit.price and log.side[row] == side and log.since[row] > limit.since:
        limit.traded += log.filled[row]
    elif price != NO_PRICE and side * (limit.price - price) > 0:
        limit.traded += log.traded[row]
    offered, (prices, sizes) = limit.traded, _far_side(side, log)
    for level in range(prices.shape[1]):
        if side * (limit.price - prices[row, level]) < 0:
            break
        offered += sizes[row, level]
    before, limit.got = limit.got, max(limit.got, int(np.ceil(offered)))
    return limit.got - before


@inlined
def _cancel_on_retreat(order: Any, price: int, time: int) -> None:
    if (-order.direction if order.by_stop else order.direction) * (price - order.retreat) >= 0:
        order.state, order.done, order.exit_time = OVER, order.entered == 0, time


@kernel
def _arrive(order: Any, log: Log, row: int, last_price: int, next_time: int, step: int) -> None:
    """All that reaches the venue before `next_time`, where the market may be past the order's prices already."""
    direction, entry, target = order.direction, order.entry, order.target
    while not order.done and _next_arrival(order) < next_time and _next_arrival(order) <= order.until:
        time, held = _next_arrival(order), order.entered - order.exited
        if order.state == TRIGGERED:
            _enter(order, order.quantity, _market(order.quantity, direction, log, row, last_price, step), time)
        elif order.state == SENT and order.by_stop and direction * (last_price - entry.price) > 0:
            order.state, order.due = TRIGGERED, time + order.latency
        elif order.state == SENT:
            order.state, entry.since = ARMED if order.by_stop else RESTING, time
            entry.got, mean = _marketable(order.quantity * (not order.by_stop), direction, log, row, entry.price)
            if entry.got:
                _enter(order, entry.got, mean, time)
            _cancel_on_retreat(order, last_price, time)
        else:
            order.target_due, target.since, target.traded = NEVER, time, 0.0
            target.got, mean = _marketable(held, -direction, log, row, target.price)
            if target.got:
                _leave(order, target.got, mean, time, TARGET)
            elif direction * (last_price - order.stop) <= 0:
                _leave(order, held, _market(held, -direction, log, row, last_price, step), time, STOP)


@inlined
def _enter(order: Any, contracts: int, price: float, time: int) -> None:
    """Each fill of the entry makes the target larger, which sends it to the back of its queue."""
    contracts = min(contracts, order.quantity - order.entered)
    if order.entered == 0:
        order.entry_time, order.guarded = time, time + order.latency
    order.entered += contracts
    order.paid += contracts * price
    order.target_due = time + order.latency
    if order.entered == order.quantity:
        order.state = OVER


@inlined
def _leave(order: Any, contracts: int, price: float, time: int, exit: int) -> None:
    """The first fill of an exit cancels what is left of the entry."""
    contracts = min(contracts, order.entered - order.exited)
    order.exited += contracts
    order.received += contracts * price
    order.state, order.exit, order.exit_time, order.done = OVER, exit, time, order.exited == order.entered


@kernel
def _marketable(wanted: int, side: int, log: Log, row: int, limit: int) -> tuple[int, float]:
    """The contracts that a limit order takes from the book as it arrives, and their mean price."""
    got, value, (prices, sizes) = 0, 0.0, _far_side(side, log)
    for level in range(prices.shape[1]):
        if side * (limit - prices[row, level]) >= 0:
            contracts = min(wanted - got, int(np.ceil(sizes[row, level])))
            got, value = got + contracts, value + contracts * float(prices[row, level])
    return got, value / max(got, 1)


@kernel
def _market(wanted: int, side: int, log: Log, row: int, last_price: int, step: int) -> float:
    """The mean price of a market order.

    Past the prices that the log holds, each further step is taken to hold their mean size. An empty side of the book
    is taken to start one step from the last trade, with a contract at each step.
    """
    got, value, price, levels, (prices, sizes) = 0, 0.0, last_price, 0, _far_side(side, log)
    for level in range(prices.shape[1]):
        if sizes[row, level] > 0:
            contracts, price = min(wanted - got, int(np.ceil(sizes[row, level]))), prices[row, level]
            got, value, levels = got + contracts, value + contracts * float(price), levels + 1
    usual = max(got // max(levels, 1), 1)
    while got < wanted:
        contracts, price = min(wanted - got, usual), price + side * step
        got, value = got + contracts, value + contracts * float(price)
    return value / wanted
