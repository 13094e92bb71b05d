"""The order book, in one compiled pass over the events.

The book is a table of the resting orders by id, and for each side a sorted array of its prices with their sizes. No
queue is kept as a list: an order's `since` says who is ahead of whom. A moment is all the events of one timestamp.
Within one the book may be half updated, so it is shown only as the moment leaves it, and only if it is not crossed.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit, types
from numba.typed import Dict
from numpy.typing import NDArray

from tapelab.schemas.orders import ACTIONS, DEPTH

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

ADD, MODIFY, CANCEL, DELETE, EXECUTE, TRADE, FILL, CLEAR, IGNORE = range(len(ACTIONS))
NONE = np.iinfo(np.int64).min  # in place of a price or an id
DUST = 1e-9  # the share of an order that rounding may leave of a fractional size
# An order's side, price, size, `since`, and the number of the event that put its size on its level.
ORDER = types.Tuple((types.int64, types.int64, types.float64, types.int64, types.int64))
LEVEL = np.dtype([("rank", "i8"), ("size", "f8"), ("orders", "i8"), ("opened", "i8")])  # rank: side × price
TICK = np.dtype(
    [("time", "i8"), ("price", "i8"), ("size", "f8"), ("side", "i8"), ("quote", "i8", 2), ("shown", "f8", 2)]
)
LOG = np.dtype(
    [
        *[("time", "i8"), ("price", "i8"), ("traded", "f4"), ("filled", "f4"), ("side", "i8"), ("since", "i8")],
        *[("prices", "i8", (2, DEPTH)), ("sizes", "f4", (2, DEPTH))],
    ]
)
# Running counts, and the last order that arrived across the book.
COUNTS = ["events", "adds", "reused_ids", "changes", "unknown", "trading_moments", "crossed", "stale", "inferred"]
STATE = np.dtype([(name, "i8") for name in (*COUNTS, "taker", "taker_side", "taker_limit", "taker_left")])


class Events(NamedTuple):
    """The columns of `OrderEvents`, of shape (events,), with `NONE` and NaN for null."""

    time: Ints
    action: NDArray[np.uint8]
    order: Ints
    side: NDArray[np.int8]
    price: Ints
    size: Floats
    quote: Ints  # (events, 2), bid then ask, where the feed gives its best quotes; else (0, 2)
    shown: Floats  # and their sizes


class Book(NamedTuple):
    orders: Any  # an `ORDER` by id
    levels: NDArray[np.void]  # (2, room) of `LEVEL`, bids then asks, each with its best price last
    heights: Ints  # (2,), the levels in use
    prices: Ints  # (2, DEPTH), the book as it was last shown, best first
    sizes: NDArray[np.float32]
    best_sizes: Floats  # (2,), since single precision does not hold every size
    state: NDArray[np.void]  # one `STATE`


@njit(cache=True)
def no_orders() -> Any:
    return Dict.empty(types.int64, ORDER)


def empty_book() -> Book:
    shown = np.zeros((2, DEPTH), np.int64), np.zeros((2, DEPTH), np.float32), np.zeros(2)
    return Book(no_orders(), np.zeros((2, 0), LEVEL), np.zeros(2, np.int64), *shown, np.zeros(1, STATE))


def with_room(book: Book, events: int) -> Book:
    """The same book, with room for a new price from each of so many events."""
    used = book.heights.max()
    if used + events <= book.levels.shape[1]:
        return book
    levels = np.empty((2, 2 * (used + events)), LEVEL)
    levels[:, :used] = book.levels[:, :used]
    return book._replace(levels=levels)


@njit(cache=True, nogil=True)
def restore(book: Book, order: Ints, side: Ints, price: Ints, size: Floats, since: Ints) -> None:
    """Put the orders that `resting` gave into an empty book."""
    for at in range(len(order)):
        book.orders[order[at]] = (side[at], price[at], size[at], since[at], 0)
        _join(book.levels, book.heights, side[at], price[at], size[at], 0)


@njit(cache=True, nogil=True)
def resting(book: Book) -> tuple[Ints, Floats]:
    """The id, side, price and `since` of each order on a level, of shape (orders, 4), and its size."""
    whole, sizes, count = np.empty((len(book.orders), 4), np.int64), np.empty(len(book.orders)), 0
    for order, (side, price, size, since, joined) in book.orders.items():
        if _level_of(book.levels, book.heights, side, price, joined) >= 0:
            whole[count, 0], whole[count, 1], whole[count, 2], whole[count, 3] = order, side, price, since
            sizes[count] = size
            count += 1
    return whole[:count], sizes[:count]


@njit(cache=True, nogil=True)
def replay(book: Book, events: Events, infer: bool, ticks: NDArray[np.void], log: NDArray[np.void]) -> tuple[int, int]:
    """Apply whole moments to the book, and return how many rows of `ticks` and of `log` were written.

    `ticks` gets each trade with the book before its moment, and each change of the best quotes. It needs two rows for
    each event, and `log` one. With `infer`, the feed has no rows for trades: see `_taken`.
    """
    orders, levels, heights, state = book.orders, book.levels, book.heights, book.state[0]
    prices, sizes, best_sizes = book.prices, book.sizes, book.best_sizes
    times, actions, ids, sides, limits, amounts, quotes, quoted_sizes = events
    cleared, cleared_at = no_orders(), NONE
    tick_rows = log_rows = first_log_row = 0
    moment_opened, swept, printed, unclaimed = state.events + 1, NONE, NONE, 0.0
    best = np.zeros(2, np.int64)
    for at in range(len(times)):
        time, action, order, price, size = times[at], actions[at], ids[at], limits[at], amounts[at]
        side = np.int64(sides[at])
        state.events += 1
        number, traded, filled, since = state.events, 0.0, 0.0, 0

        if action == TRADE:
            traded, printed, unclaimed = size, price, size
        elif action == CLEAR:
            cleared, cleared_at = orders.copy(), time
            orders.clear()
            heights[:] = 0
        elif action != IGNORE:
            old_side, old_price, old_size, since, joined = orders.get(order, (0, NONE, 0.0, 0, 0))
            known = old_side != 0
            if action == ADD and time == cleared_at:  # a snapshot gives the resting orders again, in their places
                _, price_before, size_before, since, _ = cleared.get(order, (0, price, size, 0, 0))
                since = since if price_before == price and size <= size_before else time
            elif action == ADD:
                state.adds += 1
                state.reused_ids += known and (side != old_side or price != old_price)
                since = since if known else time
            else:
                state.changes += 1
                state.unknown += not known
            if known and action != ADD:
                side = old_side
            if price == NONE or (known and action in (CANCEL, DELETE)):
                price = old_price

            if action in (ADD, MODIFY):
                left = old_size if np.isnan(size) else size
            elif action == FILL:
                left = old_size
            elif action == DELETE or not size > 0:
                left = 0.0
            else:
                left = old_size - size if old_size - size > DUST * old_size else 0.0

            if action == EXECUTE and price != NONE:
                traded = filled = size
            elif action == FILL:
                # A resting order that is moved across the book has fills too, as the taker, away from its old price.
                filled, unclaimed = size if not known or price == old_price else 0.0, 0.0
            elif known and left < old_size and price == old_price:
                if price == printed and unclaimed > 0:  # a trade that named no order took it
                    filled = min(old_size - left, unclaimed)
                    unclaimed -= filled
                elif infer and (action == MODIFY or size == 0) and _taken(state, side, price, number):
                    traded = filled = old_size - left
                    state.inferred += 1

            rests_at = old_price if action == EXECUTE else price
            if known and (left != old_size or rests_at != old_price or side != old_side) and action != FILL:
                _leave(levels, heights, old_side, old_price, old_size, joined)
                if rests_at != old_price or left > old_size:
                    since = time
                if left == 0:
                    del orders[order]
                    if order == state.taker:
                        state.taker_left = number
                known = False
            elif action == MODIFY and not known:
                since = time
            if not known and left > 0 and side != 0 and rests_at != NONE:
                orders[order] = (side, rests_at, left, since, number)
                _join(levels, heights, side, rests_at, left, number)
                other = int(side > 0)
                if (
                    infer
                    and action == ADD
                    and heights[other]
                    and side * price >= -levels[other, heights[other] - 1].rank
                ):
                    state.taker, state.taker_side, state.taker_limit, state.taker_left = order, side, price, 0

        if traded > 0:
            tick = ticks[tick_rows]
            tick.time, tick.price, tick.size, tick.side = time, price, traded, side if action == TRADE else -side
            tick.quote[0], tick.quote[1] = prices[0, 0], prices[1, 0]
            tick.shown[0], tick.shown[1] = best_sizes[0], best_sizes[1]
            tick_rows += 1
        if traded > 0 or filled > 0:
            row = log[log_rows]
            row.time, row.price, row.traded, row.filled = time, price, traded, filled
            row.side, row.since = (side, since) if filled > 0 else (0, 0)
            log_rows += 1
            if filled > 0 and side != 0:
                swept = price
        if at + 1 < len(times) and times[at + 1] == time:
            continue

        # The moment is over. A feed can lose the end of an order, which is then known by what trades past it.
        if len(quotes):
            for which in range(2):
                limit = quotes[at, which] if quoted_sizes[at, which] > 0 else (2 * which - 1) * 2**62
                _drop_better(levels, heights, which, limit, number + 1)
        elif swept != NONE:
            for which in range(2):
                state.stale += _drop_better(levels, heights, which, swept, moment_opened)
        bid_size = ask_size = 0.0
        best[0] = best[1] = 0
        if len(quotes):
            bid_size, ask_size = quoted_sizes[at, 0], quoted_sizes[at, 1]
            best[0], best[1] = quotes[at, 0] * (bid_size > 0), quotes[at, 1] * (ask_size > 0)
        else:
            if heights[0]:
                best[0], bid_size = levels[0, heights[0] - 1].rank, levels[0, heights[0] - 1].size
            if heights[1]:
                best[1], ask_size = -levels[1, heights[1] - 1].rank, levels[1, heights[1] - 1].size
        crossed = bid_size > 0 and ask_size > 0 and best[0] >= best[1]
        if log_rows > first_log_row:
            state.trading_moments += 1
            state.crossed += crossed
        moved = best[0] != prices[0, 0] or best[1] != prices[1, 0]
        if not crossed and (moved or bid_size != best_sizes[0] or ask_size != best_sizes[1]):
            prices[0, 0], prices[1, 0], best_sizes[0], best_sizes[1] = best[0], best[1], bid_size, ask_size
            tick = ticks[tick_rows]
            tick.time, tick.price, tick.size, tick.side = time, NONE, np.nan, 0
            tick.quote[0], tick.quote[1], tick.shown[0], tick.shown[1] = best[0], best[1], bid_size, ask_size
            tick_rows += 1
            if moved and log_rows == first_log_row:
                row = log[log_rows]
                row.time, row.price, row.traded, row.filled, row.side, row.since = time, NONE, 0, 0, 0, 0
                log_rows += 1
        if log_rows > first_log_row and not crossed:
            _show_depth(levels, heights, prices, sizes, best_sizes)
        for written in range(first_log_row, log_rows):
            row = log[written]
            for which in range(2):
                for step in range(DEPTH):
                    row.prices[which, step], row.sizes[which, step] = prices[which, step], sizes[which, step]
        first_log_row, moment_opened, swept, unclaimed = log_rows, number + 1, NONE, 0.0
    return tick_rows, log_rows


@njit(cache=True, nogil=True)
def _taken(state: Any, side: int, price: int, number: int) -> bool:
    """Whether an order that loses size was traded with: by an order that arrived across its price, and that is
    still in the book or left it with the event before.
    """
    at_work = state.taker_left == 0 or state.taker_left == number - 1
    return at_work and side == -state.taker_side and side * (price - state.taker_limit) >= 0


@njit(cache=True, nogil=True, inline="always")
def _place(levels: NDArray[np.void], which: int, height: int, rank: int) -> int:
    """The first level that is at least as good as `rank`. Most events are near the best price, so it starts there."""
    low, high, stride = height - 1, height, 1
    while low >= 0 and levels[which, low].rank >= rank:
        high, low, stride = low, low - stride, 2 * stride
    low = max(low, -1)
    while high - low > 1:
        middle = (low + high) >> 1
        if levels[which, middle].rank >= rank:
            high = middle
        else:
            low = middle
    return high


@njit(cache=True, nogil=True, inline="always")
def _level_of(levels: NDArray[np.void], heights: Ints, side: int, price: int, joined: int) -> int:
    """Where an order's size is counted, or -1 if its level has since been dropped as stale."""
    which = int(side < 0)
    at = _place(levels, which, heights[which], side * price)
    counted = at < heights[which] and levels[which, at].rank == side * price and levels[which, at].opened <= joined
    return at if counted else -1


@njit(cache=True, nogil=True, inline="always")
def _join(levels: NDArray[np.void], heights: Ints, side: int, price: int, size: float, number: int) -> None:
    which = int(side < 0)
    at = _place(levels, which, heights[which], side * price)
    level = levels[which, at]
    if at == heights[which] or level.rank != side * price:
        for better in range(heights[which], at, -1):
            levels[which, better] = levels[which, better - 1]
        heights[which] += 1
        level.rank, level.size, level.orders, level.opened = side * price, 0.0, 0, number
    level.size += size
    level.orders += 1


@njit(cache=True, nogil=True, inline="always")
def _leave(levels: NDArray[np.void], heights: Ints, side: int, price: int, size: float, joined: int) -> None:
    which, at = int(side < 0), _level_of(levels, heights, side, price, joined)
    if at >= 0:
        level = levels[which, at]
        level.size -= size
        level.orders -= 1
        if level.orders == 0:
            heights[which] -= 1
            for better in range(at, heights[which]):
                levels[which, better] = levels[which, better + 1]


@njit(cache=True, nogil=True)
def _drop_better(levels: NDArray[np.void], heights: Ints, which: int, price: int, before: int) -> int:
    """Drop one side's levels that are better than `price` and were opened `before` an event. Returns their orders."""
    kept, dropped = _place(levels, which, heights[which], (1 - 2 * which) * price + 1), 0
    for at in range(kept, heights[which]):
        if levels[which, at].opened < before:
            dropped += levels[which, at].orders
        else:
            levels[which, kept] = levels[which, at]
            kept += 1
    heights[which] = kept
    return dropped


@njit(cache=True, nogil=True)
def _show_depth(
    levels: NDArray[np.void], heights: Ints, prices: Ints, sizes: NDArray[np.float32], best_sizes: Floats
) -> None:
    """Fill in the book behind the best quotes."""
    for which in range(2):
        side, at = 1 - 2 * which, heights[which] - 1
        sizes[which, 0] = best_sizes[which]
        if at >= 0 and levels[which, at].rank == side * prices[which, 0]:
            at -= 1
        for step in range(1, DEPTH):
            prices[which, step] = side * levels[which, at].rank if at >= 0 else 0
            sizes[which, step] = levels[which, at].size if at >= 0 else 0.0
            at -= 1
