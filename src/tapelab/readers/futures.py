"""Futures trades and changes of the book."""

from string import digits

import polars as pl

from tapelab.errors import InputError
from tapelab.readers import clocks, databento
from tapelab.readers.bars import refuse_bars
from tapelab.readers.rows import Rows, for_distinct
from tapelab.schemas.inputs import FUTURES_PRICE_UNITS

MONTH_CODES = "FGHJKMNQUVXZ"
SPREAD = rf"[{MONTH_CODES}]\d\d?-\w+[{MONTH_CODES}]\d|^\w+:\w\w[ :]"  # ESU4-ESZ4; ES:BF U4-Z4-H5; UD:1V: ...
BOOK = ["bid", "ask", "bid_size", "ask_size"]

# `BID` and `ASK` are not here: vendors use them for the aggressor's side and for the side that it hit.
SIDES = dict.fromkeys(["B", "BUY", "BUYER", "1", "+1"], 1)
SIDES |= dict.fromkeys(["S", "SELL", "SELLER", "-1"], -1)
SIDES |= dict.fromkeys(["", "0", "N", "NA", "NONE", "UNKNOWN"], 0)
AGGRESSORS = {"buy": 1, "sell": -1, "unknown": 0}
MAKER_SIDES = dict.fromkeys(["TRUE", "1"], -1) | dict.fromkeys(["FALSE", "0"], 1) | {"": 0}  # if the buyer waited

# In a column that says what each row is. `BID`, `SETTLE` and the like count only beside rows called trades.
TRADE_EVENTS = ["T", "TRADE", "LAST", "MATCH"]
ORDER_EVENTS = (
    r"^(ORDER.?)?(ADD|NEW|CREAT|INSERT|OPEN$|CHANG|MODIF|UPDAT|REPLAC|CANCEL|DELET|REMOV|DONE|QUOTE|SNAPSHOT)"
)
QUOTE_EVENTS = r"^[BAQ]$|^((BEST|TOP).?)?(BID|ASK|OFFER|MID)|QUOTE|SETTL|INTEREST|^(HIGH|LOW|VOLUME|VWAP)$"

# The bits of MetaTrader's flags. A row that has neither a new last price nor a new volume repeats the last trade.
LAST, VOLUME, BUY, SELL = 8, 16, 32, 64


def events(rows: Rows) -> pl.DataFrame:
    contracts, moments, table = _datamine(rows) if rows.layout.spans else _tabular(rows)
    rows.leave_out(for_distinct(contracts, lambda names: names.str.contains(SPREAD)), "spread")
    contracts = rows.chosen(contracts)
    trade = table["price"].is_not_null()
    rows.unreadable(trade & table["size"].is_null(), "size")
    rows.leave_out(trade & (table["size"] == 0), "trade of no size")
    table = table.with_columns(size=pl.when(trade).then("size"), side=pl.col("side").cast(pl.Int8) * trade)
    return rows.keep(
        group=contracts,
        day=clocks.days_in(moments, "UTC"),
        time=moments.cast(pl.Datetime("ns", "UTC")),
        sequence=rows.sequence(),
        **table.select("price", "size", "side", *BOOK).to_dict(),
        **rows.ids(),
    )


def carry_book(day: pl.DataFrame) -> pl.DataFrame:
    """Where a row gives one side, every row gets the latest of both."""
    return day.with_columns(pl.col(BOOK).forward_fill())


def _tabular(rows: Rows) -> tuple[pl.Series, pl.Series, pl.DataFrame]:
    rows.leave_out(rows.constant("quotes" in rows.context.named), "bid or ask series")  # NinjaTrader's look like trades
    refuse_bars(rows)
    if "event" in rows:
        rows.leave_out(rows.code("event", _no_trades), "order or quote, not a trade")
    moments, size = rows.moments(), rows.number("size")
    table = pl.DataFrame(
        {role: _prices(rows, role) for role in ("price", "bid", "ask")}
        | {role: rows.optional(role) for role in ("bid_size", "ask_size")}
        | {"size": size.abs() if rows.context.spelling.signed else size, "side": _sides(rows, size)}
    )
    # Exports write 0 for a side that they do not know. A true price of 0 comes with a size.
    absent = {side: (pl.col(side) == 0) & (pl.col(f"{side}_size").fill_null(0) == 0) for side in ("bid", "ask")}
    table = table.with_columns(
        pl.when(none.ne_missing(True)).then(pl.col(side, f"{side}_size")) for side, none in absent.items()
    )
    if "action" in rows:
        table = table.with_columns(price=pl.when(rows.code("action", lambda actions: actions == "T")).then("price"))
    elif rows.layout.one_sided:
        table = _metatrader_trades(rows, table)
    else:
        rows.unreadable(table["price"].is_null() & table["bid"].is_null() & table["ask"].is_null(), "price")
        if table["price"].has_nulls():  # with a size, it was more than a change of the book
            rows.count_missing(table["price"].is_null() & (table["size"] > 0), "price")
    if rows.layout.codes == "databento":
        return databento.symbols(rows, "contract"), moments, table
    return contracts_of(rows), moments, table


def _no_trades(events: pl.Series) -> pl.Series:
    return events.str.contains(ORDER_EVENTS) | (events.str.contains(QUOTE_EVENTS) & events.is_in(TRADE_EVENTS).any())


def contracts_of(rows: Rows) -> pl.Series:
    """A symbol that is only the product's, such as `ES`, gets its month from the expiries or from the file's name."""
    names, headings = rows.symbols("contract", missing="unnamed"), rows.context.headings
    if "contract" in rows and "expiry" in rows and headings["contract"] != headings["expiry"]:
        dated = rows.code("contract", lambda symbols: symbols.str.contains(r"\d$"))
        return names.zip_with(dated, (names + " " + rows.code("expiry")).str.strip_chars())
    if "contract" in rows and (in_name := rows.context.named.get("contract")):
        return for_distinct(names, lambda some: some.replace(in_name.rstrip(digits)[:-1], in_name))
    return names


def _metatrader_trades(rows: Rows, table: pl.DataFrame) -> pl.DataFrame:
    """Its export leaves out what has not changed, and its API repeats it. Only the flags say which rows are trades."""
    traded, price = pl.col("size") > 0, pl.when(pl.col("price") != 0).then("price").forward_fill()
    if "flags" in rows:
        flags = pl.lit(rows.number("flags", required=True, exact=True))
        traded &= (flags & (LAST | VOLUME)) > 0
        table = table.with_columns(side=((flags & BUY) > 0).cast(pl.Int8) - ((flags & SELL) > 0).cast(pl.Int8))
    return table.with_columns(price=pl.when(traded).then(price))


def _prices(rows: Rows, role: str) -> pl.Series:
    if rows.layout.codes == "databento":
        return databento.prices(rows, role, FUTURES_PRICE_UNITS)
    if role == "price":
        return rows.units(role, FUTURES_PRICE_UNITS)
    return (rows.optional(role) * FUTURES_PRICE_UNITS).round().cast(pl.Int64, strict=False)


def _sides(rows: Rows, size: pl.Series) -> pl.Series:
    if "bought" in rows:
        return (rows.optional("bought") - rows.optional("sold")).sign().fill_null(0)
    if "side" not in rows and "buyer_is_maker" in rows:
        sides = rows.code(
            "buyer_is_maker", lambda flags: flags.replace_strict(MAKER_SIDES, default=None, return_dtype=pl.Int8)
        )
        rows.unreadable(sides.is_null(), "buyer_is_maker")
        return sides
    if "side" not in rows and rows.context.spelling.signed:
        return size.sign().fill_null(0)
    known = SIDES | dict(rows.layout.sides) | {k.strip().upper(): AGGRESSORS[v] for k, v in rows.options.sides.items()}
    if "side" not in rows and "event" in rows and "side" not in rows.options.columns:  # a `type` is often the side
        words = {code: side for code, side in known.items() if code in ("BUY", "SELL")}
        return rows.code("event", lambda types: types.replace_strict(words, default=0, return_dtype=pl.Int8))
    sides = rows.code("side", lambda codes: pl.Series([known.get(code) for code in codes.to_list()], dtype=pl.Int8))
    if unknown := rows.unexplained(sides.is_null(), "side"):
        flags = " ".join(f"--sides.{code} buy|sell|unknown" for code in unknown[:3])
        raise InputError(f"its side column holds {', '.join(unknown[:3])}. Say who the aggressor is with {flags}")
    if not (rows.layout.vendor or rows.options.sides) and sides.min() == 0 and sides.max() == 1:
        _refuse_zero_as_a_side(rows.code("side"))
    return sides


def _refuse_zero_as_a_side(codes: pl.Series) -> None:
    """Beside 1 and −1, a 0 is no side. Beside 1 alone it is one, and vendors differ on which."""
    if min((codes == "0").sum(), (codes == "1").sum()) >= max(10, len(codes) / 5):
        raise InputError(
            "its side column holds 0 and 1. Say who the aggressor is with --sides.0 buy|sell --sides.1 buy|sell"
        )


def _datamine(rows: Rows) -> tuple[pl.Series, pl.Series, pl.DataFrame]:
    """A row is a trade or one side's best quote. Its date is the session's, which opens the evening before."""
    rows.leave_out(rows.code("product") != "F", "option")
    rows.leave_out(rows.code("cancel") != "", "cancelled trade")
    rows.leave_out(rows.code("indicative") != "", "indicative quote")
    session = rows.wall_times().wall
    clock = session % clocks.DAY
    entered = rows.cells["entry_date"].str.to_date("%y%m%d", strict=False).dt.epoch("ns") + clock
    wall = entered.fill_null(session - (clock >= 17 * clocks.HOUR).cast(pl.Int64) * clocks.DAY)
    price = (rows.number("price", required=True) * 10 ** (9 - rows.number("decimals"))).round().cast(pl.Int64)
    size, side = rows.number("size", required=True), rows.code("quote_side")
    names = {"": ("price", "size"), "B": ("bid", "bid_size"), "A": ("ask", "ask_size")}
    table = pl.select(
        pl.when(side == code).then(values).alias(name)
        for code, pair in names.items()
        for name, values in zip(pair, (price, size), strict=True)
    ).with_columns(side=0)
    months = {f"{number:02}": code for number, code in enumerate(MONTH_CODES, 1)}
    delivery = rows.code("delivery", lambda yymm: yymm.str.tail(2).replace(months) + yymm.str.head(2))
    return rows.code("contract") + delivery, rows.moments(clocks.Stamps(wall, None)), table
