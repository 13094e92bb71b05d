"""A contract's order events, day by day, into trades with the best quotes and the log that exact fills need."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tapelab.errors import InputError
from tapelab.readers import book as kernel
from tapelab.readers.audit import Audit, Rule
from tapelab.readers.book import NONE, Book, Events
from tapelab.readers.combine import Account
from tapelab.readers.orders import NO_PAIR
from tapelab.schemas.inputs import FuturesEvents, InputChecks, RowCounts
from tapelab.schemas.orders import OrderEvents, QueueLog, RestingOrders
from tapelab.schemas.table import DataFrame, Partitions

BLOCK_EVENTS = 2**18  # replayed at a time, which bounds the room that their rows need
CROSSED = Rule(
    "trade that leaves the book crossed",
    "The sides may be swapped, or the file may mix venues or contracts. See --sides and --columns.contract",
    most=0.5,
    few=20,
)
REUSED = Rule(
    "new order with the id of a resting one",
    "The column may not hold the orders' ids, or a spreadsheet may have rounded them. See --columns.order",
    most=0.05,
)
UNKNOWN = Rule("change to an order that was not seen to arrive")
STALE = Rule("order dropped from the book, since the market traded past it")
INFERRED = Rule("trade inferred from an order that arrived across the book")
HIDDEN = Rule("print inside the spread and between the book's price steps, left out")


class ReplayedDay(NamedTuple):
    events: DataFrame[FuturesEvents]
    log: DataFrame[QueueLog]


class Replayed(NamedTuple):
    """The last two are complete once the days have been consumed."""

    days: Partitions[ReplayedDay]
    closing: Callable[[], DataFrame[RestingOrders]]
    account: Callable[[], Account]


def replay_orders(
    days: Mapping[str, DataFrame[OrderEvents]], contract: str, opening: DataFrame[RestingOrders] | None = None
) -> Replayed:
    """`days` are in time order, and one is held at a time. Each starts from the book that the one before left."""
    audit, books = Audit(), [RestingOrders.build([]) if opening is None else opening]

    def replayed() -> Iterator[tuple[str, ReplayedDay]]:
        for name in days:
            try:
                day, books[0] = replay_day(days[name], books[0], audit)
                audit.require_a_market()
            except InputError as error:
                raise InputError(f"The order events of {name.replace('/', ' on ')}: {error}.") from error
            yield name, day

    def account() -> Account:
        checks = [
            {"input": "orders", "file": f"the book of {contract}"} | dict(one) for one in audit.figures().values()
        ]
        return Account(RowCounts.build([]), InputChecks.build(checks))

    return Replayed(Partitions(replayed()), lambda: books[0], account)


def replay_day(
    day: pl.DataFrame, opening: DataFrame[RestingOrders], audit: Audit
) -> tuple[ReplayedDay, DataFrame[RestingOrders]]:
    quoted = "bid_size" in day.columns
    if quoted and not (day["bid_size"].count() and day["order"].count()):
        raise InputError(NO_PAIR)
    book = _restored(opening.clear() if quoted else opening)
    infer = not day["action"].is_in(["trade", "execute", "fill"]).any()
    ticks, logs = [], []
    for block in _whole_moments(day):
        book = kernel.with_room(book, block.height)
        tick_rows, log_rows = np.empty(2 * block.height, kernel.TICK), np.empty(block.height, kernel.LOG)
        tick_count, log_count = kernel.replay(book, _arrays(block), infer, tick_rows, log_rows)
        ticks.append(_as_events(tick_rows[:tick_count]))
        logs.append(_as_log(log_rows[:log_count]))
    events, state = pl.concat(ticks), book.state[0]
    trades, hidden = events["price"].count(), _hidden_prints(events)
    audit.count(CROSSED, state["crossed"], state["trading_moments"])
    audit.count(REUSED, state["reused_ids"], state["adds"])
    audit.count(UNKNOWN, state["unknown"], state["changes"])
    audit.count(STALE, state["stale"], state["adds"])
    audit.count(INFERRED, state["inferred"], trades * infer)
    audit.count(HIDDEN, hidden.sum(), trades)
    events = events.filter(~hidden) if hidden.any() else events
    return ReplayedDay(FuturesEvents.typed(events), QueueLog.typed(pl.concat(logs))), _resting(book)


def _whole_moments(day: pl.DataFrame) -> Iterator[pl.DataFrame]:
    time, start = day["time"].to_physical(), 0
    while start < day.height:
        end = time.search_sorted(time[min(start + BLOCK_EVENTS, day.height) - 1], "right")
        yield day[start:end]
        start = end


def _arrays(block: pl.DataFrame) -> Events:
    def column(name: str) -> NDArray:
        values = block[name].to_physical()
        return (values.fill_null(NONE) if values.dtype == pl.Int64 else values).to_numpy(writable=True)

    def both_sides(suffix: str, dtype: type) -> NDArray:
        if "bid" not in block.columns:
            return np.empty((0, 2), dtype)
        return np.column_stack([column(f"bid{suffix}"), column(f"ask{suffix}")])

    return Events(*map(column, OrderEvents.dtypes()), both_sides("", np.int64), both_sides("_size", np.float64))


def _restored(orders: pl.DataFrame) -> Book:
    book = kernel.with_room(kernel.empty_book(), orders.height)
    if orders.height:
        worst_first = orders.sort(pl.col("side") * pl.col("price"), "since", "order").cast({"side": pl.Int64})
        kernel.restore(book, *(column.to_physical().to_numpy(writable=True) for column in worst_first))
    return book


def _resting(book: Book) -> DataFrame[RestingOrders]:
    whole, sizes = kernel.resting(book)
    order, side, price, since = np.ascontiguousarray(whole.T)
    return RestingOrders.build({"order": order, "side": side, "price": price, "size": sizes, "since": since})


def _series(values: NDArray, present: NDArray[np.bool_] | None = None) -> pl.Series:
    series = pl.Series(values.copy())
    return series if present is None or present.all() else series.set(pl.Series(~present), None)


def _as_events(rows: NDArray[np.void]) -> pl.DataFrame:
    traded, dtypes = rows["price"] != NONE, FuturesEvents.dtypes()
    columns = {"time": _series(rows["time"]), "sequence": pl.repeat(None, len(rows), eager=True)}
    columns |= {name: _series(rows[name], traded) for name in ("price", "size")} | {"side": _series(rows["side"])}
    for which, side in enumerate(("bid", "ask")):
        shown = rows["shown"][:, which]
        columns |= {side: _series(rows["quote"][:, which], shown > 0), f"{side}_size": _series(shown, shown > 0)}
    return pl.DataFrame({name: columns[name].cast(dtype) for name, dtype in dtypes.items()})


def _as_log(rows: NDArray[np.void]) -> pl.DataFrame:
    columns = {name: _series(rows[name]) for name in ("time", "traded", "filled", "side", "since")}
    columns["price"] = _series(rows["price"], rows["price"] != NONE)
    for which, side in enumerate(("bid", "ask")):
        columns |= {f"{side}s": _series(rows["prices"][:, which]), f"{side}_sizes": _series(rows["sizes"][:, which])}
    return pl.DataFrame({name: columns[name].cast(dtype) for name, dtype in QueueLog.dtypes().items()})


def _hidden_prints(events: pl.DataFrame) -> pl.Series:
    """Stocks trade at the midpoint against hidden orders, at prices that no tick can have."""
    trades = events.select("price", "bid", "ask").with_row_index().drop_nulls("price")
    step = max(int(np.gcd.reduce(pl.concat([trades["bid"], trades["ask"]]).drop_nulls().unique().to_numpy())), 1)
    price = pl.col("price")
    inside = ((price > pl.col("bid")).fill_null(True) & (price < pl.col("ask")).fill_null(True)) & (price % step != 0)
    return pl.repeat(False, events.height, eager=True).scatter(trades.filter(inside)["index"], True)
