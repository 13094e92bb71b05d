"""Order-by-order data: each order's arrival, changes and end."""

from collections.abc import Mapping
from datetime import timedelta

import polars as pl

from tapelab.errors import InputError
from tapelab.readers import clocks, databento, futures
from tapelab.readers.audit import Audit
from tapelab.readers.layout import Layout
from tapelab.readers.rows import Rows, for_distinct
from tapelab.schemas.inputs import FUTURES_PRICE_UNITS
from tapelab.schemas.orders import ACTIONS, OrderEvents, QuotedOrderEvents

ACTION = pl.Enum(ACTIONS)
WORDS = {
    "add": "A|ADD(ED)?|NEW|CREATED?|INSERT(ED)?|OPEN|SUBMIT(TED)?|SNAPSHOT",
    "modify": "M|MODIFY|MODIFIED|CHANGED?|UPDATED?|AMEND(ED)?",
    "cancel": "C|CANCEL(L?ED)?",
    "delete": "D|DELETED?|REMOVED?|DONE",
    "execute": "E|EXECUTED?|EXECUTION",
    "trade": "T|TRADED?|MATCH(ED)?",
    "fill": "F|FILL(ED)?",
    "clear": "R|CLEAR(ED)?|RESET",
    "ignore": "N|NONE|RECEIVED",
}
# A cross (6) sums up executions that have rows of their own, and a halt (7) changes no order.
LOBSTER_TYPES = dict(zip("1234567", ["add", "cancel", "delete", "execute", "trade", "ignore", "ignore"], strict=True))
LOBSTER_UNITS = FUTURES_PRICE_UNITS // 10_000
SIDES = futures.SIDES | dict.fromkeys(["BID", "BIDS"], 1) | dict.fromkeys(["A", "ASK", "ASKS", "OFFER"], -1)
TOP_OF_BOOK, SNAPSHOT = 64, 32  # bits of Databento's flags
LATE = timedelta(seconds=1)  # an event that is stamped no more than this before the last one is in its right place
EITHER_KIND = "Give one or the other: the trades are taken from the order events, where there are those"
NO_PAIR = (
    "LOBSTER's messages leave out orders beyond their levels, so they need the `orderbook` file of the same day "
    "beside them. Give both files, and one pair for each stock and day"
)


def events(rows: Rows) -> pl.DataFrame:
    if rows.layout.codes == "lobster":
        return _lobster(rows)
    vendor = rows.layout.codes == "databento"
    contracts = databento.symbols(rows, "contract") if vendor else futures.contracts_of(rows)
    rows.leave_out(for_distinct(contracts, lambda names: names.str.contains(futures.SPREAD)), "spread")
    contracts, moments = rows.chosen(contracts), rows.moments()
    received = moments
    if vendor:
        moments, received = _databento_times(rows, moments)
    price = databento.prices(rows, "price", FUTURES_PRICE_UNITS) if vendor else rows.units("price", FUTURES_PRICE_UNITS)
    table = pl.DataFrame(
        {"action": _actions(rows), "order": _ids(rows), "side": _sides(rows), "price": price}
    ).with_columns(size=rows.number("size"))
    rows.leave_out(table["action"] == "ignore", "event that changes no order")
    _require_values(rows, table)
    return rows.keep(
        group=contracts,
        day=clocks.days_in(received, "UTC"),
        time=moments.cast(pl.Datetime("ns", "UTC")),
        **table.to_dict(),
        **({} if vendor or "sequence" not in rows else {"sequence": rows.sequence()}),
    )


def in_venue_order(day: pl.DataFrame, layout: Layout, _: Audit) -> pl.DataFrame:
    """The file's order stands unless its times are far out of it. A late event then takes the time before it."""
    time = pl.col("time")
    if layout.codes != "databento" and not day["time"].is_sorted():
        if day["time"].is_sorted(descending=True):
            day = day.reverse()
        elif day.select((time.cum_max() - time).max() > LATE).item():
            day = day.sort("time", pl.col("^sequence$"), maintain_order=True)
    day = day.with_columns(time.cum_max())
    if layout.codes == "lobster":
        return day
    return (day if layout.codes == "databento" else _with_executions(day)).select(list(OrderEvents.dtypes()))


def joined(pieces: Mapping[str, pl.DataFrame]) -> tuple[pl.DataFrame, dict[str, int]]:
    """One day from several files, and how many rows of each were left out because an earlier file has them."""
    if any("bid_size" in piece.columns for piece in pieces.values()):
        return _lobster_pair(pieces)
    (first, day), *others = sorted(pieces.items(), key=lambda item: item[1]["time"][0])
    time, repeats = pl.col("time").to_physical(), {}
    for label, piece in others:
        start, end = piece["time"].to_physical()[0], day["time"].to_physical()[-1]
        if start >= end and not piece.equals(day.tail(piece.height)):
            day = pl.concat([day, piece])
            continue
        shared = time.is_between(start, min(end, piece["time"].to_physical()[-1]), closed="none")
        if not day.filter(shared).equals(piece.filter(shared)):
            raise InputError(
                f"{first} and {label} hold different order events of the same time, from "
                f"{piece['time'][0]:%Y-%m-%d %H:%M:%S} UTC. If they are two contracts, name each file like ESH24.csv"
            )
        later = piece.filter(time >= end).slice(day.filter(time == end).height)
        day, repeats[label] = pl.concat([day, later]), piece.height - later.height
    return day, repeats


def _actions(rows: Rows) -> pl.Series:
    chosen = {code.strip().upper(): action for code, action in rows.options.actions.items()}

    def meaning(codes: pl.Series) -> pl.Series:
        code = pl.first().str.replace(r"^ORDER.?", "")
        usual = (pl.when(code.str.contains(f"^({words})$")).then(pl.lit(name)) for name, words in WORDS.items())
        own = pl.first().replace_strict(chosen, default=None, return_dtype=pl.String)
        return codes.to_frame().select(pl.coalesce(own, *usual).cast(ACTION)).to_series()

    actions = rows.code("action", meaning)
    rows.unreadable(rows.cells["action"].is_null(), "action")
    if unknown := rows.unexplained(actions.is_null(), "action"):
        raise InputError(
            f"its action column holds {', '.join(unknown[:6])}. Say what each does to an order, as in "
            f"--actions.{unknown[0]} {'|'.join(ACTIONS)}. To read only its trades, add --columns.order none"
        )
    return actions


def _ids(rows: Rows) -> pl.Series:
    cells = rows.cells["order"]
    if cells.dtype.is_integer():
        return cells.cast(pl.Int64, wrap_numerical=True)
    ids = cells.cast(pl.Int64, strict=False)
    if ids.null_count() > cells.null_count():  # they can be too long for a float, so they are never read as one
        text = cells.cast(pl.String).str.strip_chars(' \t"').str.replace(r"^(\d+)[.,]0$", "$1").replace("", None)
        ids = text.cast(pl.Int64, strict=False).fill_null(
            text.hash().reinterpret(signed=True).set(text.is_null(), None)
        )
    return ids


def _sides(rows: Rows) -> pl.Series:
    known = SIDES | {code.strip().upper(): futures.AGGRESSORS[side] for code, side in rows.options.sides.items()}
    sides = rows.code("side", lambda codes: codes.replace_strict(known, default=None, return_dtype=pl.Int8))
    unknown = rows.unexplained(sides.is_null(), "side")
    if not (rows.options.sides or rows.layout.vendor) and sides.min() == 0 and (rows.code("side") == "0").any():
        unknown = unknown or ["0", "1"]
    if unknown:
        flags = " ".join(f"--sides.{code} buy|sell" for code in unknown[:3])
        raise InputError(f"its side column holds {', '.join(unknown[:3])}. Say which orders buy with {flags}")
    return sides


def _require_values(rows: Rows, table: pl.DataFrame) -> None:
    """An event that names a resting order may leave out what the book knows of it."""
    action = table["action"]
    priced = action.is_in(["add", "trade", "fill"])
    rows.unreadable(table["order"].is_null() & ~action.is_in(["trade", "clear", "ignore"]), "order")
    rows.unreadable((table["side"] == 0) & (action == "add"), "side")
    rows.unreadable(table["price"].is_null() & priced, "price")
    rows.unreadable((table["size"] < 0) | (table["size"].is_null() & (priced | (action == "execute"))), "size")


def _databento_times(rows: Rows, moments: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each event's time, and when it was received. A snapshot's orders bear the old times at which they were sent."""
    flags = rows.optional("flags", exact=True).fill_null(0)
    if ((flags & TOP_OF_BOOK) > 0).any():
        raise InputError("its dataset has only the best quotes, and no single orders. Request `mbp-1` instead")
    received = rows.moments(rows.stamps("received")) if "received" in rows else moments
    return moments.zip_with((flags & SNAPSHOT) == 0, received), received


def _with_executions(day: pl.DataFrame) -> pl.DataFrame:
    """Feeds give one match as a `trade` and then a `fill`, or as either one alone, which is then an `execute`."""
    action = pl.col("action")
    if (day["action"] == "fill").any():
        alone = (action == "fill") & pl.when(action == "trade").then("time").forward_fill().ne_missing(pl.col("time"))
        side = pl.col("side")
    else:
        alone = (action == "trade") & pl.col("order").is_not_null()
        side = pl.when(alone).then(0).otherwise("side")  # it may be either party's, and the book knows the order's
    return day.with_columns(action=pl.when(alone).then(pl.lit("execute", ACTION)).otherwise(action), side=side)


def _lobster(rows: Rows) -> pl.DataFrame:
    """The rows of its two files go together by their place, so none is left out."""
    if "date" not in rows.context.named:
        raise InputError("its name must give the stock and the day, as in AMZN_2012-06-21_34200000_57600000_message_1")
    contracts, midnight = rows.chosen(rows.symbols("contract")), rows.stamps("date")
    if "action" in rows:
        actions = rows.code("action", lambda types: types.replace_strict(LOBSTER_TYPES, default=None).cast(ACTION))
        rows.unreadable(actions.is_null(), "action")
        side = rows.number("side", required=True).sign()
        columns = {"time": rows.moments(), "action": actions, "order": _ids(rows)}
        columns |= {"side": side.zip_with(actions != "trade", -side), "price": rows.units("price", LOBSTER_UNITS)}
        columns |= {"size": rows.number("size", required=True)}
        rows.unreadable(columns["price"].is_null(), "price")
    else:
        columns = {"time": rows.moments(midnight), "action": rows.constant("ignore"), "side": rows.constant(0)}
        for name in ("bid", "ask"):
            size = rows.number(f"{name}_size", required=True)
            price = rows.units(name, LOBSTER_UNITS)
            rows.unreadable(price.is_null(), name)
            columns |= {name: price.set((size == 0).fill_null(True), None), f"{name}_size": size}
    typed = {
        name: columns[name].cast(dtype) if name in columns else rows.constant(None, dtype)
        for name, dtype in QuotedOrderEvents.dtypes().items()
    }
    return rows.keep(group=contracts, day=(midnight.wall // clocks.DAY).cast(pl.Int32).cast(pl.Date), **typed)


def _lobster_pair(pieces: Mapping[str, pl.DataFrame]) -> tuple[pl.DataFrame, dict[str, int]]:
    distinct: dict[str, pl.DataFrame] = {}
    for label, piece in pieces.items():
        if not any(piece.equals(other) for other in distinct.values()):
            distinct[label] = piece
    repeats = {label: piece.height for label, piece in pieces.items() if label not in distinct}
    if len(distinct) == 1:
        return next(iter(distinct.values())), repeats
    books = [one for one in distinct.values() if "bid_size" in one.columns and not one["order"].count()]
    messages = [one for one in distinct.values() if "bid_size" in one.columns and not one["bid_size"].count()]
    if not len(books) == len(messages) == len(distinct) - 1:
        raise InputError(f"{', '.join(pieces)}: {NO_PAIR}.")
    if books[0].height != messages[0].height:
        raise InputError(
            f"{' and '.join(distinct)} must have a row each for every event, but have {messages[0].height:,} messages "
            f"and {books[0].height:,} books. One is cut off or has unreadable rows."
        )
    return messages[0].with_columns(books[0].select(futures.BOOK)), repeats
