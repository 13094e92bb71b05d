"""A simulated exchange, whose feed is order by order as Databento gives CME's, and a plain book to check ours with."""

from collections import defaultdict

import numpy as np
import polars as pl
from numba import njit

from tapelab.readers.book import ADD, CANCEL, FILL, MODIFY, TRADE
from tapelab.schemas.orders import ACTIONS, OrderEvents

STEP = 250_000_000  # ES's, in billionths
OPEN = 1_709_564_400 * 10**9  # 2024-03-04 15:00 UTC
PRICES, ROOM = 2**16, 2**16


def order_events(count, seed=0, resting=400, volatility=0.05, milliseconds=5.0, start=OPEN):
    """About `resting` orders wait around a fair price that moves by `volatility` steps with each message."""
    rows = _match(count, np.random.default_rng(seed), resting, volatility, milliseconds * 1e6)
    names = dict(zip(OrderEvents.dtypes(), rows, strict=True))
    return OrderEvents.build(
        pl.DataFrame(names).with_columns(
            pl.col("time") + start,
            pl.Series("action", ACTIONS).cast(pl.Enum(ACTIONS)).gather(names["action"]),
            pl.col("price") * STEP,
        )
    )


@njit(cache=True)
def _match(count, rng, resting, volatility, gap):
    """Price, then time priority. Each price has a doubly linked ring of slots through the node ROOM + price."""
    rows = np.zeros((6, count + 3 * ROOM), np.int64)
    after, before = np.arange(ROOM + PRICES), np.arange(ROOM + PRICES)
    ids, sides, prices, sizes = np.zeros((4, ROOM), np.int64)
    slots, places = np.arange(ROOM), np.arange(ROOM)  # the slots in use come first
    used = written = time = serial = 0
    fair, lowest, highest = 20_000.5, 20_000, 20_001  # no ask is below `lowest`, and no bid above `highest`
    while written < count:
        time += 1 + int(rng.exponential(gap))
        fair += volatility * rng.standard_normal() - (fair - 20_000) * 1e-8
        draw, side = rng.random(), 1 if rng.random() < 0.5 else -1
        action, order, price, size, gone = ADD, 0, 0, rng.geometric(0.3), -1
        if draw < 0.5 * used / resting and used:
            gone = slots[rng.integers(0, used)]
            action, order, side, price = CANCEL, ids[gone], sides[gone], prices[gone]
            if rng.random() < 0.15:  # another size, at the same price or one step back
                action, price = MODIFY, price - side * (rng.random() < 0.3)
            if action == CANCEL or (price == prices[gone] and size <= sizes[gone]):
                rows[:, written] = (time, action, order, side, price, sizes[gone] if action == CANCEL else size)
                written += 1
                sizes[gone], size = size * (action == MODIFY), 0
                if action == MODIFY:
                    continue
        else:
            serial += 1
            order, taker = serial, draw > 0.97
            if taker:
                size = int(size * (1 + rng.pareto(1.5)))
            back = -rng.geometric(0.8) if taker else rng.geometric(0.25) - 1
            price = int(np.floor(fair)) - back if side > 0 else int(np.ceil(fair)) + back
            at = lowest if side > 0 else highest
            while size and side * (price - at) >= 0:
                slot = after[ROOM + at]
                if slot >= ROOM or sides[slot] == side:
                    at += side
                    continue
                amount = min(size, sizes[slot])
                rows[:, written] = (time, TRADE, 0, side, at, amount)
                rows[:, written + 1] = (time, FILL, ids[slot], -side, at, amount)
                rows[:, written + 2] = (time, CANCEL, ids[slot], -side, at, amount)
                written, size, sizes[slot] = written + 3, size - amount, sizes[slot] - amount
                if not sizes[slot]:
                    used = _release(slot, used, after, before, slots, places)
            lowest, highest = (at, highest) if side > 0 else (lowest, at)
            size *= not taker
        if gone >= 0:
            used = _release(gone, used, after, before, slots, places)
        if size:
            slot, used, end = slots[used], used + 1, ROOM + price
            ids[slot], sides[slot], prices[slot], sizes[slot] = order, side, price, size
            after[slot], before[slot] = end, before[end]
            after[before[end]], before[end] = slot, slot
            lowest, highest = (lowest, max(highest, price)) if side > 0 else (min(lowest, price), highest)
            rows[:, written] = (time, action, order, side, price, size)
            written += 1
    return rows[:, :written]


@njit(cache=True)
def _release(slot, used, after, before, slots, places):
    after[before[slot]], before[after[slot]] = after[slot], before[slot]
    last, place = slots[used - 1], places[slot]
    slots[place], places[last], slots[used - 1], places[slot] = last, place, slot, used - 1
    return used - 1


class PlainBook:
    """A list of ids for each side and price, in the order of priority."""

    def __init__(self):
        self.queues, self.orders = defaultdict(list), {}

    def apply(self, action, order, side, price, size):
        if action in ("trade", "fill"):
            return
        if action != "add":
            side, old_price, old_size = self.orders[order]
            size = old_size - size if action == "cancel" else size
            if size and price == old_price and size <= old_size:
                self.orders[order] = side, price, size
                return
            self.queues[side, old_price].remove(order)
            del self.orders[order]
        if size:
            self.orders[order] = side, price, size
            self.queues[side, price].append(order)

    def depth(self, side):
        """Each price with its size, best first."""
        sizes = defaultdict(float)
        for own_side, price, size in self.orders.values():
            if own_side == side:
                sizes[price] += size
        return sorted(sizes.items(), reverse=bool(side > 0))
