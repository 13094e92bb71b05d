"""A contract's order events, day by day, into trades with the best quotes and the log that exact fills need."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from tapelab.errors import InputError
from tapelab.readers import book as books
from tapelab.readers.audit import Audit, Rule
from tapelab.readers.book import NONE, Columns, Events, Log, Records, Ticks, array_of, rows_of
from tapelab.readers.combine import Account
from tapelab.readers.orders import NO_PAIR
from tapelab.schemas.inputs import FuturesEvents, InputChecks, RowCounts
from tapelab.schemas.orders import OrderEvents, QueueLog, QuotedOrderEvents, RestingOrders
from tapelab.schemas.table import DataFrame, Partitions, Table

BLOCK_EVENTS = 2**20  # replayed at a time, which bounds the room that their rows need
GRID_ROWS = 1000  # of the log, whose books show the step between prices
NOT_ONE_BOOK = (
    "The sides may be swapped, the file may mix venues or contracts, or it may lack cancellations. "
    "See --sides and --columns.contract"
)
CROSSED = Rule("trade that leaves the book crossed", NOT_ONE_BOOK, most=0.5, few=20)
REUSED = Rule(
    "new order with the id of a resting one",
    "The column may not hold the orders' ids, or a spreadsheet may have rounded them. See --columns.order",
    most=0.05,
)
UNKNOWN = Rule("change to an order that was not seen to arrive")
STALE = Rule("order dropped from the book, since the market traded past it", NOT_ONE_BOOK, most=0.1, few=100)
INFERRED = Rule("trade inferred from an order that arrived across the book")
HIDDEN = Rule("print inside the spread and between the book's price steps, left out")


class ReplayedDay(NamedTuple):
    events: DataFrame[FuturesEvents]
    log: DataFrame[QueueLog]
    book: DataFrame[RestingOrders]  # at its end


class Replayed(NamedTuple):
    days: Partitions[ReplayedDay]
    account: Callable[[], Account]  # complete once the days have been consumed


def replay_orders(
    days: Mapping[str, DataFrame[OrderEvents]], contract: str, opening: DataFrame[RestingOrders] | None = None
) -> Replayed:
    """`days` are in time order, and one is held at a time. Each starts from the book that the one before left."""
    audit, resting = Audit(), np.zeros(0 if opening is None else opening.height, books.ORDER)
    for column in () if opening is None else opening:
        resting[column.name] = array_of(column)

    def replayed() -> Iterator[tuple[str, ReplayedDay]]:
        nonlocal resting
        for name in days:
            try:
                day, resting = _replay_day(days[name], resting, audit)
                audit.require_a_market()
            except InputError as error:
                raise InputError(f"The order events of {name.replace('/', ' on ')}: {error}.") from error
            yield name, day

    def account() -> Account:
        checks = [
            {"input": "orders", "file": f"the book of {contract}"} | dict(one) for one in audit.figures().values()
        ]
        return Account(RowCounts.build([]), InputChecks.build(checks))

    return Replayed(Partitions(replayed()), account)


def _replay_day(day: pl.DataFrame, opening: Records, audit: Audit) -> tuple[ReplayedDay, Records]:
    quoted = "bid_size" in day.columns
    if quoted and not (day["bid_size"].count() and day["order"].count()):
        raise InputError(NO_PAIR)
    book, events = books.book_of(opening[:0] if quoted else opening), _arrays(day)
    infer = not any((events.action == action).any() for action in (books.TRADE, books.EXECUTE, books.FILL))
    tick_blocks, log_blocks, trades, hidden = [], [], 0, 0
    for block in _whole_moments(events):
        ticks, log = _room(Ticks, FuturesEvents, 2 * len(block.time)), _room(Log, QueueLog, len(block.time))
        book = books.replay(book, block, infer, ticks, log)
        state = book.state[0]
        ticks, log = rows_of(ticks, slice(state["tick_rows"])), rows_of(log, slice(state["log_rows"]))
        between = _hidden_prints(ticks, log)
        trades, hidden = trades + int(np.count_nonzero(ticks.size)), hidden + len(between)
        if len(between):
            ticks = rows_of(ticks, np.bincount(between, minlength=len(ticks.time)) == 0)
        tick_blocks.append(_as_events(ticks))
        log_blocks.append(_table(QueueLog, log._asdict(), {"price": log.price != NONE}))
    audit.count(CROSSED, state["crossed"], state["trading_moments"])
    audit.count(REUSED, state["reused_ids"], state["adds"])
    audit.count(UNKNOWN, state["unknown"], state["changes"])
    audit.count(STALE, state["stale"], state["adds"])
    audit.count(INFERRED, state["inferred"], trades * infer)
    audit.count(HIDDEN, hidden, trades)
    resting = books.resting(book)
    closing = {name: resting[name].astype(dtype) for name, dtype in _numpy_types(RestingOrders).items()}
    tables = (tick_blocks, log_blocks, [_table(RestingOrders, closing, {})])
    return ReplayedDay(*(cast(Any, pl.DataFrame(pa.concat_tables(blocks))) for blocks in tables)), resting


def _whole_moments(events: Events) -> Iterator[Events]:
    time, start = events.time, 0
    while start < len(time):
        end = int(np.searchsorted(time, time[min(start + BLOCK_EVENTS, len(time)) - 1], "right"))
        yield rows_of(events, slice(start, end))
        start = end


def _arrays(day: pl.DataFrame) -> Events:
    absent = _empty(QuotedOrderEvents)
    return Events(*(array_of(day[name] if name in day.columns else absent[name]) for name in Events._fields))


@cache
def _empty(table: type[Table]) -> pl.DataFrame:
    return table.build([])


@cache
def _arrow_schema(table: type[Table]) -> pa.Schema:
    return _empty(table).to_arrow().schema


@cache
def _numpy_types(table: type[Table]) -> dict[str, np.dtype]:
    empty = {column.name: array_of(column) for column in _empty(table)}
    return {name: np.dtype((values.dtype, values.shape[1:])) for name, values in empty.items()}


def _room(columns: type[Columns], table: type[Table], rows: int) -> Columns:
    """The pages that no row is written to take no memory."""
    return columns(*(np.empty(rows, _numpy_types(table)[name]) for name in columns._fields))


def _table(table: type[Table], columns: Mapping[str, NDArray], present: Mapping[str, NDArray[np.bool_]]) -> pa.Table:
    """Arrow takes the arrays as they are, with no copy. A column that is not `present` in every row has nulls."""

    def array(field: pa.Field) -> pa.Array:
        values = columns[field.name]
        if values.ndim > 1:
            return pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), type=field.type)
        valid = pa.py_buffer(np.packbits(present[field.name], bitorder="little")) if field.name in present else None
        return pa.Array.from_buffers(field.type, len(values), [valid, pa.py_buffer(values)])

    return pa.Table.from_arrays(list(map(array, _arrow_schema(table))), schema=_arrow_schema(table))


def _as_events(ticks: Ticks) -> pa.Table:
    present = {"sequence": np.zeros(len(ticks.time), bool)}
    for price, size in (("price", "size"), ("bid", "bid_size"), ("ask", "ask_size")):
        present |= dict.fromkeys([price, size], getattr(ticks, size) != 0)
    return _table(FuturesEvents, ticks._asdict() | {"sequence": ticks.time}, present)


def _hidden_prints(ticks: Ticks, log: Log) -> NDArray[np.intp]:
    """The rows of trades at the midpoint, as stocks make against hidden orders, whose prices no tick can have."""
    rows = np.flatnonzero(ticks.size > 0)
    price, bid, ask = ticks.price[rows], ticks.bid[rows], ticks.ask[rows]
    inside = ((price > bid) | (bid == 0)) & ((price < ask) | (ask == 0))
    step = np.gcd.reduce([log.bids[:GRID_ROWS], log.asks[:GRID_ROWS]], axis=None) if inside.any() else 1
    return rows[inside & (price % max(step, 1) != 0)]
