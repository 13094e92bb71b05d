"""The order book, in one compiled pass over the events.

The book is a hash table of the resting orders by id, and for each side a sorted array of its prices with their sizes.
No queue is kept as a list: an order's `since` says who is ahead of whom. A moment is all the events of one timestamp.
Within one the book may be half updated, so it is shown only as the moment leaves it, and only if it is not crossed.
"""

from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numba import njit
from numpy.typing import NDArray

from tapelab.schemas.orders import ACTIONS, DEPTH

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Records = NDArray[np.void]
# None of these kernels allocates. Without Numba's counting of references to arrays, they run much faster.
OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "_nrt": False}
kernel, inlined = njit(**OPTIONS), njit(**OPTIONS, forceinline=True)

ADD, MODIFY, CANCEL, DELETE, EXECUTE, TRADE, FILL, CLEAR, IGNORE = range(len(ACTIONS))
NONE = np.iinfo(np.int64).min  # in place of a price or an id
DUST = 1e-9  # the share of an order that rounding may leave of a fractional size
NEAR = 24  # levels that are searched one by one, before the rest are bisected
GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, which spreads consecutive ids over the table

# Events are numbered. An order's size is on its level if it `joined` no sooner than that `opened`. Side 0 is no order.
ORDER = np.dtype([("order", "i8"), ("side", "i8"), ("price", "i8"), ("size", "f8"), ("since", "i8"), ("joined", "i8")])
LEVEL = np.dtype([("rank", "i8"), ("size", "f8"), ("orders", "i8"), ("opened", "i8")])  # its rank is side × price
COUNTS = ["events", "adds", "reused_ids", "changes", "unknown", "trading_moments", "crossed", "stale", "inferred"]
ROWS = ["orders", "tick_rows", "log_rows"]  # in use
# The moment in hand: the last event and the log's rows before it, and the prices of its last fill and last bare trade.
MOMENT = ["event_before", "log_rows_before", "fill_price", "trade_price"]
# The last clearing of the book, and the last order that arrived across it.
LAST = ["cleared", "cleared_at", "taker", "taker_side", "taker_limit", "taker_left"]
STATE = np.dtype([*((name, "i8") for name in COUNTS + ROWS + MOMENT + LAST), ("unclaimed", "f8")])


class Events(NamedTuple):
    """The columns of `QuotedOrderEvents`, with `NONE` and NaN for null. The last four are empty for `OrderEvents`."""

    time: Ints
    action: NDArray[np.uint8]
    order: Ints
    side: NDArray[np.int8]
    price: Ints
    size: Floats
    bid: Ints
    ask: Ints
    bid_size: Floats
    ask_size: Floats


class Ticks(NamedTuple):
    """Columns of `FuturesEvents`. A size of 0 stands for a null, and so for a null price."""

    time: Ints
    price: Ints
    size: Floats
    side: NDArray[np.int8]
    bid: Ints
    ask: Ints
    bid_size: Floats
    ask_size: Floats


class Log(NamedTuple):
    """The columns of `QueueLog`. The last four have shape (rows, DEPTH)."""

    time: Ints
    price: Ints
    traded: NDArray[np.float32]
    filled: NDArray[np.float32]
    side: NDArray[np.int8]
    since: Ints
    bids: Ints
    asks: Ints
    bid_sizes: NDArray[np.float32]
    ask_sizes: NDArray[np.float32]


Columns = TypeVar("Columns", Events, Ticks, Log)


class Book(NamedTuple):
    orders: Records  # of `ORDER`, with open addressing; its length is a power of two
    levels: Records  # (2, room) of `LEVEL`, bids then asks, each with its best price last
    heights: Ints  # (2,), the levels in use
    prices: Ints  # (2, DEPTH), the book as it was last shown, best first
    sizes: Floats
    state: Records  # one `STATE`


def rows_of(columns: Columns, rows: slice | NDArray[np.bool_]) -> Columns:
    chosen: list[Any] = [column[rows] for column in columns]
    return type(columns)(*chosen)


def array_of(column: pl.Series) -> NDArray:
    """A column as the kernels read it, with no copy if it has no nulls."""
    if column.dtype == pl.Enum:
        column = column.to_physical()
    elif column.dtype == pl.Int64 and column.has_nulls():
        column = column.fill_null(NONE)
    array = column.to_numpy()
    array = array.view(np.int64) if column.dtype == pl.Datetime else array
    array.flags.writeable = False  # as most are, and so that one compiled kernel serves
    return array


def book_of(orders: Records) -> Book:
    """A book of these `ORDER`s, with room to grow."""
    room = max(2**11, 4 << len(orders).bit_length())
    shown = np.zeros((2, DEPTH), np.int64), np.zeros((2, DEPTH))
    book = Book(np.zeros(room, ORDER), np.empty((2, room), LEVEL), np.zeros(2, np.int64), *shown, np.zeros(1, STATE))
    book.state["cleared"] = book.state["cleared_at"] = book.state["fill_price"] = NONE
    _restore(book, orders[np.argsort(orders["side"] * orders["price"], kind="stable")])
    return book


def resting(book: Book) -> Records:
    """The orders that are on a level, by id."""
    orders = book.orders[book.orders["side"] != 0]
    _mark_stale(book, orders)
    orders = orders[orders["side"] != 0]
    return orders[np.argsort(orders["order"])]


def replay(book: Book, events: Events, infer: bool, ticks: Ticks, log: Log) -> Book:
    """Apply whole moments to the book, and return it, since it may have had to grow.

    `ticks` gets each trade with the book before its moment, and each change of the best quotes. It needs two rows for
    each event and `log` one, and the state counts those written. With `infer`, the feed has no rows for trades.
    """
    book.state["tick_rows"] = book.state["log_rows"] = book.state["log_rows_before"] = done = 0
    while (done := _replay(book, events, done, infer, ticks, log)) < len(events.time):
        full, room = book.orders, 4 * len(book.orders)
        book = book._replace(orders=np.zeros(room, ORDER), levels=np.tile(book.levels, 4))
        _rehash(full, book.orders)
    return book


@kernel
def _replay(book: Book, events: Events, first: int, infer: bool, ticks: Ticks, log: Log) -> int:
    """Returns the events that are done, which is short of all if the table of orders has become half full."""
    state, times = book.state[0], events.time
    for at in range(first, len(times)):
        if 2 * max(state.orders, book.heights[0], book.heights[1]) > len(book.orders):
            return at
        state.events += 1
        time, action, price, size = times[at], events.action[at], events.price[at], events.size[at]
        if action == TRADE and size > 0:
            state.trade_price, state.unclaimed = price, size
            _tick(book, ticks, time, price, size, events.side[at])
            _log(state, log, time, price, size, 0.0, 0, 0)
        elif action == CLEAR:
            state.cleared, state.cleared_at, book.heights[0], book.heights[1] = state.events, time, 0, 0
        elif action == ADD:
            _add(book, time, events.order[at], np.int64(events.side[at]), price, size, infer)
        elif action not in (TRADE, IGNORE):
            _change(book, time, action, events.order[at], np.int64(events.side[at]), price, size, infer, ticks, log)
        if at + 1 == len(times) or times[at + 1] != time:
            _end_moment(book, events, at, ticks, log)
    return len(times)


@inlined
def _add(book: Book, time: int, order: int, side: int, price: int, size: float, infer: bool) -> None:
    state, slot, since = book.state[0], _slot(book.orders, order), time
    old = book.orders[slot]
    live, snapshot = old.side != 0 and old.joined > state.cleared, time == state.cleared_at
    if old.side == side and old.price == price and size <= old.size and (live or snapshot):
        since = old.since  # a snapshot gives the resting orders again, in their places
    elif snapshot and not old.side:
        since = 0
    state.adds += 1
    state.reused_ids += live and old.price != price
    _put(book, slot, order, side, price, size, since)
    other = int(side > 0)
    if infer and book.heights[other] and side * price >= -book.levels[other, book.heights[other] - 1].rank:
        state.taker, state.taker_side, state.taker_limit, state.taker_left = order, side, price, 0


@inlined
def _change(
    book: Book,
    time: int,
    action: int,
    order: int,
    side: int,
    price: int,
    size: float,
    infer: bool,
    ticks: Ticks,
    log: Log,
) -> None:
    """Any event that names a resting order. One that was not seen to arrive is taken to be ahead of every other."""
    state, slot = book.state[0], _slot(book.orders, order)
    old = book.orders[slot]
    known = old.side != 0 and old.joined > state.cleared
    side, old_price, old_size, since = (old.side, old.price, old.size, old.since) if known else (side, price, 0.0, 0)
    price = old_price if price == NONE or action in (CANCEL, DELETE) else price
    state.changes += 1
    state.unknown += not known
    if (side == 0 and action != EXECUTE) or price == NONE:
        return
    if action == FILL:  # an order that is moved across the book has fills too, as the taker, away from its old price
        state.unclaimed = 0.0
        if price == old_price and size > 0:
            _log(state, log, time, price, 0.0, size, side, since)
        return

    left = 0.0
    if action == MODIFY:
        left = old_size if np.isnan(size) else size
    elif action != DELETE and size > 0 and old_size - size > DUST * old_size:
        left = old_size - size
    traded, lost = size if action == EXECUTE else 0.0, old_size - left if price == old_price else 0.0
    if action != EXECUTE and lost > 0 and price == state.trade_price and state.unclaimed > 0:
        _log(state, log, time, price, 0.0, min(lost, state.unclaimed), side, since)  # a trade that named no order
        state.unclaimed -= lost
    elif infer and lost > 0 and (action == MODIFY or size == 0) and _is_taken(state, side, price):
        traded = lost
        state.inferred += 1
    if traded > 0:
        _tick(book, ticks, time, price, traded, -side)
        _log(state, log, time, price, traded, traded, side, since)
    if left == 0 and order == state.taker:
        state.taker_left = state.events

    to_the_back = action == MODIFY and (price != old_price or left > old_size)
    if known or to_the_back:
        _put(book, slot, order, side, price if to_the_back else old_price, left, time if to_the_back else since)


@inlined
def _is_taken(state: Any, side: int, price: int) -> bool:
    """Whether an order that arrived across this price is still in the book, or left it with the event before."""
    at_work = state.taker_left == 0 or state.taker_left == state.events - 1
    return at_work and side == -state.taker_side and side * (price - state.taker_limit) >= 0


@inlined
def _end_moment(book: Book, events: Events, at: int, ticks: Ticks, log: Log) -> None:
    """A feed can lose the end of an order, which is then known by its own best quotes, or by a fill past it."""
    state, levels, heights, prices, sizes = book.state[0], book.levels, book.heights, book.prices, book.sizes
    bid, ask, bid_size, ask_size = 0, 0, 0.0, 0.0
    if len(events.bid):
        bid_size, ask_size = events.bid_size[at], events.ask_size[at]
        bid, ask = events.bid[at] if bid_size > 0 else 0, events.ask[at] if ask_size > 0 else 0
        _drop_better(book, 0, bid if bid_size > 0 else -(2**62), state.events)
        _drop_better(book, 1, ask if ask_size > 0 else 2**62, state.events)
    else:
        if state.fill_price != NONE:
            for which in range(2):
                state.stale += _drop_better(book, which, state.fill_price, state.event_before)
        if heights[0]:
            bid, bid_size = levels[0, heights[0] - 1].rank, levels[0, heights[0] - 1].size
        if heights[1]:
            ask, ask_size = -levels[1, heights[1] - 1].rank, levels[1, heights[1] - 1].size
    crossed, traded = bid_size > 0 and ask_size > 0 and bid >= ask, state.log_rows > state.log_rows_before
    moved = bid != prices[0, 0] or ask != prices[1, 0]
    if not crossed and (moved or bid_size != sizes[0, 0] or ask_size != sizes[1, 0]):
        prices[0, 0], prices[1, 0], sizes[0, 0], sizes[1, 0] = bid, ask, bid_size, ask_size
        _tick(book, ticks, events.time[at], 0, 0.0, 0)
        if moved and not traded:
            _log(state, log, events.time[at], NONE, 0.0, 0.0, 0, 0)
    if state.log_rows > state.log_rows_before:
        state.trading_moments += traded
        state.crossed += traded and crossed
        if not crossed:
            _show_depth(book)
        for row in range(state.log_rows_before, state.log_rows):
            for step in range(DEPTH):
                log.bids[row, step], log.bid_sizes[row, step] = prices[0, step], sizes[0, step]
                log.asks[row, step], log.ask_sizes[row, step] = prices[1, step], sizes[1, step]
    state.event_before, state.log_rows_before = state.events, state.log_rows
    state.fill_price, state.unclaimed = NONE, 0.0


@inlined
def _tick(book: Book, ticks: Ticks, time: int, price: int, size: float, side: int) -> None:
    row = book.state[0].tick_rows
    ticks.time[row], ticks.price[row], ticks.size[row], ticks.side[row] = time, price, size, side
    ticks.bid[row], ticks.ask[row] = book.prices[0, 0], book.prices[1, 0]
    ticks.bid_size[row], ticks.ask_size[row] = book.sizes[0, 0], book.sizes[1, 0]
    book.state[0].tick_rows += 1


@inlined
def _log(state: Any, log: Log, time: int, price: int, traded: float, filled: float, side: int, since: int) -> None:
    row = state.log_rows
    log.time[row], log.price[row], log.traded[row], log.filled[row] = time, price, traded, filled
    log.side[row], log.since[row] = side, since
    state.log_rows += 1
    if side:
        state.fill_price = price


@inlined
def _show_depth(book: Book) -> None:
    """Fill in the book behind the best quotes."""
    for which in range(2):
        side, at = 1 - 2 * which, book.heights[which] - 1
        if at >= 0 and book.levels[which, at].rank == side * book.prices[which, 0]:
            at -= 1
        for step in range(1, DEPTH):
            book.prices[which, step] = side * book.levels[which, at].rank if at >= 0 else 0
            book.sizes[which, step] = book.levels[which, at].size if at >= 0 else 0.0
            at -= 1


@inlined
def _put(book: Book, slot: int, order: int, side: int, price: int, size: float, since: int) -> None:
    """Replace whatever order is in its slot. A size of 0 only removes it."""
    state, levels, heights, entry = book.state[0], book.levels, book.heights, book.orders[slot]
    if entry.side:
        which, at = int(entry.side < 0), _level_of(book, entry)
        state.orders -= 1
        if at >= 0:
            levels[which, at].size -= entry.size
            levels[which, at].orders -= 1
            if levels[which, at].orders == 0:
                heights[which] -= 1
                _move(levels[which], at + 1, heights[which] + 1, -1)
        if not size > 0:
            _vacate(book.orders, slot)
    if size > 0:
        entry.order, entry.side, entry.price, entry.size, entry.since = order, side, price, size, since
        entry.joined, which = state.events, int(side < 0)
        state.orders += 1
        at = _place(book, which, side * price)
        level = levels[which, at]
        if at == heights[which] or level.rank != side * price:
            _move(levels[which], at, heights[which], 1)
            heights[which] += 1
            level.rank, level.size, level.orders, level.opened = side * price, 0.0, 0, state.events
        level.size += size
        level.orders += 1


@inlined
def _move(levels: Records, start: int, end: int, by: int) -> None:
    """Move a run of levels one place up or down. Unsigned indices let the compiler do it in blocks."""
    source, target = levels[start:end], levels[start + by : end + by]
    if by > 0:
        for at in range(len(source) - 1, -1, -1):
            target[np.uint64(at)] = source[np.uint64(at)]
    else:
        for at in range(len(source)):
            target[np.uint64(at)] = source[np.uint64(at)]


@inlined
def _place(book: Book, which: int, rank: int) -> int:
    """The first level that is at least as good as `rank`. Most events are near the best price, so it starts there."""
    low, high = -1, book.heights[which]
    for _ in range(min(high, NEAR)):
        if book.levels[which, high - 1].rank < rank:
            return high
        high -= 1
    while high - low > 1:
        middle = (low + high) >> 1
        high, low = (middle, low) if book.levels[which, middle].rank >= rank else (high, middle)
    return high


@inlined
def _level_of(book: Book, order: Any) -> int:
    """Where an order's size is counted, or -1 if its level has since been dropped."""
    which, rank = int(order.side < 0), order.side * order.price
    at = _place(book, which, rank)
    level = book.levels[which, at]
    return at if at < book.heights[which] and level.rank == rank and level.opened <= order.joined else -1


@inlined
def _drop_better(book: Book, which: int, price: int, opened_by: int) -> int:
    """Drop one side's levels that are better than `price` and no newer than an event. Returns how many orders."""
    kept, dropped = _place(book, which, (1 - 2 * which) * price + 1), 0
    for at in range(kept, book.heights[which]):
        if book.levels[which, at].opened <= opened_by:
            dropped += book.levels[which, at].orders
        else:
            book.levels[which, kept] = book.levels[which, at]
            kept += 1
    book.heights[which] = kept
    return dropped


@inlined
def _home(orders: Records, order: int) -> int:
    return int(np.int64((np.uint64(order) * GOLDEN) >> np.uint64(32))) & (len(orders) - 1)


@inlined
def _slot(orders: Records, order: int) -> int:
    """Where an order is, or else where it would go."""
    slot = _home(orders, order)
    while orders[slot].side and orders[slot].order != order:
        slot = (slot + 1) & (len(orders) - 1)
    return slot


@inlined
def _vacate(orders: Records, slot: int) -> None:
    """Empty a slot, and move up the orders that had to go past it."""
    mask = len(orders) - 1
    later = (slot + 1) & mask
    while orders[later].side:
        if (later - _home(orders, orders[later].order)) & mask >= (later - slot) & mask:
            orders[slot] = orders[later]
            slot = later
        later = (later + 1) & mask
    orders[slot].side = 0


@kernel
def _rehash(full: Records, orders: Records) -> None:
    for at in range(len(full)):
        if full[at].side:
            orders[_slot(orders, full[at].order)] = full[at]


@kernel
def _restore(book: Book, orders: Records) -> None:
    for at in range(len(orders)):
        one = orders[at]
        _put(book, _slot(book.orders, one.order), one.order, one.side, one.price, one.size, one.since)


@kernel
def _mark_stale(book: Book, orders: Records) -> None:
    for at in range(len(orders)):
        if _level_of(book, orders[at]) < 0:
            orders[at].side = 0
