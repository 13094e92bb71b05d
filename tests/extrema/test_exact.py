"""Exact fills, against a plain book with our order in its queues, and on cases worked out by hand."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from tapelab.errors import InputError
from tapelab.extrema import exact
from tapelab.extrema.fills import work_plans
from tapelab.extrema.rules import default_fills
from tapelab.extrema.ticks import build_day_ticks, join_contract_ticks
from tapelab.readers.replay import replay_orders
from tapelab.schemas.orders import OrderEvents
from tests.extrema import exchange
from tests.extrema.exchange import OPEN, STEP
from tests.extrema.tapes import ES

BOTH_KINDS = pytest.mark.parametrize("kind", [1, -1], ids=["peak", "trough"])
FAR = 2**61


def plain_fill(events, arrival, side, price):
    """When one contract fills that really stands in the list of its price."""
    book, waiting = exchange.PlainBook(), False
    for time, action, order, their_side, their_price, size in events:
        if time > arrival and not waiting:
            if any(side * (price - far) >= 0 for far, _ in book.depth(-side)):
                return arrival
            book.apply("add", "ours", side, price, 1)
            waiting = True
        if waiting and side * (price - their_price) >= 0:
            queue = book.queues[side, price]
            if action == "fill" and (their_price != price or queue.index("ours") < queue.index(order)):
                return time
            if action in ("add", "modify") and their_side != side:
                return time
        book.apply(action, order, their_side, their_price, size)
    return 0


def test_probes_fill_when_they_do_in_a_plain_book_and_days_make_no_difference():
    events, rng = exchange.order_events(2500, seed=2, resting=100), np.random.default_rng(0)
    rows = events.with_columns(pl.col("time").to_physical()).rows()
    arrival, side = rng.integers(rows[200][0], rows[-500][0], 150), rng.choice([1, -1], 150)
    price = (20_000 - side * rng.integers(-2, 4, 150)) * STEP
    expected = [plain_fill(rows, *probe) for probe in zip(arrival, side, price, strict=True)]
    assert 30 < np.count_nonzero(expected > arrival) < np.count_nonzero(expected) < 140
    log = replay_orders({"": events}, "").days[""].log
    for days in ([log], log.iter_slices(7)):
        plan = {"direction": side, "by_stop": 0, "quantity": 1, "latency": 10**12, "until": rows[-1][0]}
        orders = exact.brackets(arrival, price, side * FAR, retreat=side * FAR, stop=-side * FAR, **plan)
        exact.work_brackets(orders, days, STEP)
        assert orders["entry_time"].tolist() == expected


def fate(kind, *later, quantity=1, strategy="rebound", latency_ms=50):
    """An order at a peak of 100, sent at 98, with a target 5 steps from it and a stop 3; or the mirror image.

    Each event is `action order side price size`, a second after the last. Returns how it left, the contracts filled,
    and its mean prices of entry and exit.
    """
    opening = ["add 1 -1 100 10", "add 2 1 98 1", "add 3 1 91 99", "execute 2 1 98 1"]
    closing = ["add 99 -1 120 1", "trade 0 0 99 1"]
    rows = []
    for second, line in enumerate([*opening, *later, *closing]):
        action, order, side, price, size = line.split()
        row = {"order": int(order), "side": kind * int(side), "price": kind * int(price) * STEP, "size": float(size)}
        rows.append(row | {"time": OPEN + second * 10**9, "action": action})
    day = replay_orders({"": OrderEvents.build(rows)}, "").days[""]
    ticks = join_contract_ticks({"": build_day_ticks(day.events, "", ES).ticks}, "", date.min, date.max)
    plan = {"sent": 0, "kind": kind, "level": kind * 100, "rebound_size": 5, "quantity": quantity}
    plans = pl.DataFrame(plan | {"latency": latency_ms * 10**6})
    order = work_plans(ticks, plans, ES, 3, ["exact"], strategy, {"": day.log}).row(0, named=True)
    if order["exit"] == "none":
        return None
    entry, left = (kind * order[name] / ES.tick_size for name in ("entry_price", "exit_price"))
    gain = kind * order["direction"] * (left - entry)
    assert order["profit"] == pytest.approx(order["quantity"] * (12.5 * gain - ES.fee))
    return order["exit"], order["quantity"], entry, left


@BOTH_KINDS
def test_cancellations_ahead_count_and_a_larger_order_goes_behind(kind):
    behind, filled = "add 4 -1 100 10", ("end", 1, 100, 99)
    assert fate(kind, behind, "execute 1 -1 100 10") is None
    assert fate(kind, behind, "cancel 1 -1 100 10", "execute 4 -1 100 1") == filled
    assert fate(kind, "modify 1 -1 100 9", "execute 1 -1 100 1") is None
    assert fate(kind, "modify 1 -1 100 11", "execute 1 -1 100 1") == filled
    assert fate(kind, behind, "cancel 1 -1 100 10", "execute 4 -1 100 1", latency_ms=1500) is None  # it came too late


@BOTH_KINDS
def test_a_large_order_fills_in_part_and_so_does_its_target(kind):
    entry = ["add 4 -1 100 10", "cancel 1 -1 100 10", "execute 4 -1 100 4"]
    target = ["add 5 1 95 9", "execute 5 1 95 3"]
    assert fate(kind, *entry, *target, "execute 5 1 95 6", quantity=10) == ("target", 4, 100, 95)
    # The rest of the entry was cancelled at the target, and the last contract is stopped.
    stopped = ["cancel 4 -1 100 6", "add 6 -1 103 9", "execute 6 -1 103 1"]
    assert fate(kind, *entry, *target, *stopped, quantity=10) == ("stop", 4, 100, (3 * 95 + 103) / 4)


@BOTH_KINDS
def test_a_stop_takes_what_the_trade_that_set_it_off_left_of_the_book(kind):
    book = ["cancel 1 -1 100 10", "add 4 -1 101 6", "add 5 -1 103 2", "add 6 -1 105 3", "add 7 -1 106 50"]
    path = [*book, "execute 4 -1 101 6", "execute 5 -1 103 2"]
    assert fate(kind, *path) == ("stop", 1, 100, 105)
    assert fate(kind, *path, quantity=5) == ("stop", 5, 100, (3 * 105 + 2 * 106) / 5)


@BOTH_KINDS
def test_a_crossing_buys_from_the_book_after_a_trade_through_the_level(kind):
    book = ["add 4 -1 101 2", "add 5 -1 102 9"]
    touch, through = "execute 1 -1 100 10", "execute 4 -1 101 1"
    assert fate(kind, *book, touch, strategy="crossing") is None
    assert fate(kind, *book, touch, through, strategy="crossing", quantity=2) == ("end", 2, 101.5, 99)
    assert fate(kind, *book, "execute 3 1 91 1", touch, through, strategy="crossing") is None  # it had retreated


def test_exact_is_the_default_only_with_orders():
    assert [default_fills(True, by_order=True), default_fills(True, "queue", True)] == ["exact", "queue"]
    with pytest.raises(InputError, match=r"--fills exact needs order-by-order data.*Use --fills queue"):
        default_fills(True, "exact")
