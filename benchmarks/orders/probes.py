"""Probe orders, worked by tapelab and by hftbacktest. HFTBACKTEST_PYTHON names a Python that has hftbacktest."""

import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numba import njit
from numpy.typing import NDArray

from tapelab.extrema import exact
from tapelab.readers.book import ADD, CANCEL, CLEAR, DELETE, EXECUTE, FILL, MODIFY, TRADE
from tapelab.readers.orders import ACTION
from tapelab.readers.replay import replay_orders
from tapelab.schemas.orders import ACTIONS, OrderEvents

Days = Mapping[str, pl.DataFrame]
Probes = NDArray[np.int64]  # (probes, 4): when each arrives and is cancelled, its side, and its price in steps
LIFE = 60 * 10**9
FAR = 2**61  # a target or stop that is never reached
# hftbacktest's record of an event, and its codes: the kind, the side, and that both the exchange and the trader see it.
EVENT = np.dtype(
    [("ev", "u8"), ("exch", "i8"), ("local", "i8"), ("px", "f8"), ("qty", "f8"), ("id", "u8"), ("", "V16")]
)
KINDS = {"trade": 2, "clear": 3, "add": 10, "delete": 11, "modify": 12, "fill": 13}
SIDES, SEEN = {1: 1 << 29, -1: 1 << 28, 0: 0}, 3 << 30


class Case(NamedTuple):
    days: Days
    probes: Probes
    step: int


class Answers(NamedTuple):
    filled_at: NDArray[np.int64]  # 0 for a probe that did not fill
    book: NDArray[np.float64]  # (probes, 4): the bid and ask in steps, and their sizes
    seconds: NDArray[np.float64]  # by the clock, and of CPU


def ticks_of(days: Days) -> pl.DataFrame:
    return pl.concat(day.events for _, day in replay_orders(days, "").days.pairs)


def quotes_at(ticks: pl.DataFrame, times: NDArray[np.int64]) -> pl.DataFrame:
    changes = ticks.filter(pl.col("price").is_null())
    return changes[(np.searchsorted(changes["time"].to_physical(), times, "right") - 1).clip(0)]


def random_probes(ticks: pl.DataFrame, step: int, count: int, seed: int = 0) -> Probes:
    """Each comes within a second of a random change of the book, from one step better than its side's best price to
    five steps behind, and lives for a minute.
    """
    rng, quoted = np.random.default_rng(seed), ticks.drop_nulls(["bid", "ask"])["time"].to_physical()
    times = np.sort(rng.choice(quoted.filter(quoted < quoted[-1] - 2 * LIFE), count) + rng.integers(1, 10**9, count))
    side, book = rng.choice([1, -1], count), quotes_at(ticks.drop_nulls(["bid", "ask"]), times)
    price = np.where(side > 0, book["bid"], book["ask"]) // step - side * rng.integers(-1, 6, count)
    return np.column_stack([times, times + LIFE, side, price])


def ours(days: Days, probes: Probes, step: int) -> NDArray[np.int64]:
    """The whole replay, ticks and log included, and then each probe's time of fill."""
    arrival, until, side, price = probes.T
    plan = {"direction": side, "by_stop": 0, "quantity": 1, "latency": LIFE, "until": until}
    orders = exact.brackets(arrival, price * step, side * FAR, retreat=side * FAR, stop=-side * FAR, **plan)
    exact.work_brackets(orders, (day.log for _, day in replay_orders(days, "").days.pairs), step)
    return orders["entry_time"]


def earlier(filled_at: NDArray[np.int64], other: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Which probes fill before they do by the `other` times, or fill only here."""
    return (filled_at > 0) & ((filled_at < other) | (other == 0))


def theirs(cases: Sequence[Case], repeats: int = 1) -> list[Answers]:
    """All in one process, since it compiles for some seconds. The events must be `complete`."""
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(number)) for number in range(len(cases))]
        for folder, (days, probes, step) in zip(folders, cases, strict=True):
            folder.mkdir()
            np.save(folder / "events.npy", _records(days, step).view(np.uint8))
            np.save(folder / "probes.npy", probes)
        peer = [os.environ["HFTBACKTEST_PYTHON"], "-I", Path(__file__).with_name("peer.py"), scratch, str(repeats)]
        subprocess.run(peer, check=True)
        return [Answers(**np.load(folder / "answers.npz")) for folder in folders]


def _records(days: Days, step: int) -> NDArray[np.void]:
    events = np.zeros(sum(day.height for day in days.values()), EVENT)
    kind, side = pl.col("action").replace_strict(KINDS), pl.col("side").replace_strict(SIDES, return_dtype=pl.Int64)
    time = pl.col("time").to_physical()
    columns = {"ev": kind + side + SEEN, "exch": time, "local": time, "px": (pl.col("price") / step).round()}
    for name, column in (columns | {"qty": pl.col("size"), "id": pl.col("order")}).items():
        events[name] = pl.concat(day.select(column.fill_null(0)) for day in days.values()).to_series().to_numpy()
    return events


def with_takers(days: Days, step: int) -> dict[str, pl.DataFrame]:
    """Each taker as an order that comes and goes, one step short of the price at which it trades.

    hftbacktest looks for its own orders only from the market's best price back, so a bid that is alone above that price
    stays unfilled while sellers trade below it. Shown the seller on its way, it fills the bid, as an exchange would.
    """
    shown = {}
    for name, day in days.items():
        rows = day.with_row_index()
        takers = rows.filter(action="trade").with_columns(
            order=pl.lit(FAR, pl.Int64), price=pl.col("price") - pl.col("side").cast(pl.Int64) * step
        )
        passing = [takers.with_columns(action=pl.lit(action, ACTION)) for action in ("add", "delete")]
        shown[name] = pl.concat([*passing, rows]).sort("index", maintain_order=True).drop("index")
    return shown


def complete(days: Days) -> dict[str, pl.DataFrame]:
    """The events in the form that hftbacktest needs, which tapelab reads too.

    It stops at an order that it has not seen arrive, so those are left out. It ignores a trade that names no resting
    order, so those are too, with the executions at a better price than the order showed.
    And its cancellation is whole, so one of part of an order becomes a change of size.
    """
    events = pl.concat(day.select(list(OrderEvents.dtypes())) for day in days.values())
    columns = (column.to_physical().fill_null(0).to_numpy(writable=True) for column in events[:, 1:])
    source, action, side, price, size = _completed(*columns)
    events = events.select("time", "order")[source].with_columns(
        action=pl.Series(ACTIONS, dtype=ACTION).gather(action), side=side, price=price, size=size
    )
    by_day = OrderEvents.build(events).with_columns(day=pl.col("time").dt.date()).partition_by("day", as_dict=True)
    return {str(day): rows.drop("day") for (day,), rows in by_day.items()}


@njit(cache=True)
def _completed(actions, ids, sides, prices, sizes):
    room = len(actions) + 2 * np.count_nonzero((actions == FILL) | (actions == EXECUTE))
    source, price_of, size_of = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
    action_of, side_of, written = np.empty(room, np.uint8), np.empty(room, np.int8), 0
    resting = {-1: (0, 0, 0.0)}
    for at in range(len(actions)):
        action, order, size = actions[at], ids[at], sizes[at]
        side, price, left = resting.get(order, (np.int64(sides[at]), prices[at], 0.0))
        if action == CLEAR:
            resting.clear()
            rows = [(CLEAR, 0, 0.0)]
        elif action == ADD and not left and size:
            resting[order] = side, price, size
            rows = [(ADD, side, size)]
        elif action in (MODIFY, CANCEL, DELETE, EXECUTE, FILL) and left:
            rows = [(TRADE, -side, size), (FILL, side, size)][: 2 * (action in (EXECUTE, FILL) and prices[at] == price)]
            if action != FILL:
                left = size if action == MODIFY else 0.0 if action == DELETE else max(left - size, 0.0)
                price = prices[at] if action == MODIFY else price
                rows.append((MODIFY if left else DELETE, side, left))
                resting[order] = side, price, left
                if not left:
                    del resting[order]
        else:
            continue
        for action_of[written], side_of[written], size_of[written] in rows:
            source[written], price_of[written] = at, price
            written += 1
    return source[:written], action_of[:written], side_of[:written], price_of[:written], size_of[:written]
