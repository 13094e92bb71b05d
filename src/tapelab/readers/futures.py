"""Futures trades and changes of the book."""

import polars as pl

from tapelab.errors import InputError
from tapelab.readers import clocks
from tapelab.readers.layouts import DATABENTO
from tapelab.readers.rows import Rows
from tapelab.schemas.inputs import FUTURES_PRICE_UNITS

MONTH_CODES = "FGHJKMNQUVXZ"
SPREAD = rf"[{MONTH_CODES}]\d\d?-\w+[{MONTH_CODES}]\d|^\w+:\w\w[ :]"  # ESU4-ESZ4; ES:BF U4-Z4-H5; UD:1V: ...
BOOK = ["bid", "ask", "bid_size", "ask_size"]

# `BID` and `ASK` are not here: vendors use them for the aggressor's side and for the side that it hit.
SIDES = dict.fromkeys(["B", "BUY", "BUYER", "1", "+1"], 1)
SIDES |= dict.fromkeys(["S", "SELL", "SELLER", "-1"], -1)
SIDES |= dict.fromkeys(["", "0", "N", "NA", "NONE", "UNKNOWN"], 0)
AGGRESSORS = {"buy": 1, "sell": -1, "unknown": 0}


def events(rows: Rows) -> pl.DataFrame:
    contracts, moments, table = _datamine(rows) if rows.layout.spans else _tabular(rows)
    rows.leave_out(contracts.str.contains(SPREAD), "spread")
    contracts = rows.chosen(contracts)
    trade = table["price"].is_not_null()
    rows.unreadable(trade & table["size"].is_null(), "size")
    rows.leave_out(trade & (table["size"] <= 0), "trade of no size")
    table = table.with_columns(size=pl.when(trade).then("size"), side=pl.col("side").cast(pl.Int8) * trade)
    return rows.keep(
        group=contracts,
        day=clocks.days_in(moments, "UTC"),
        time=moments.cast(pl.Datetime("ns", "UTC")),
        sequence=rows.number("sequence", exact=True),
        **table.select("price", "size", "side", *BOOK).to_dict(),
    )


def carry_book(day: pl.DataFrame) -> pl.DataFrame:
    """Where a row gives one side, every row gets the latest of both."""
    return day.with_columns(pl.col(BOOK).forward_fill())


def _tabular(rows: Rows) -> tuple[pl.Series, pl.Series, pl.DataFrame]:
    rows.leave_out(rows.constant("quotes" in rows.context.named), "bid or ask series")  # NinjaTrader's look like trades
    moments = rows.moments()
    prices = _databento_prices if rows.layout is DATABENTO else _prices
    table = pl.DataFrame(
        {role: prices(rows, role) for role in ("price", "bid", "ask")}
        | {role: rows.number(role) for role in ("size", "bid_size", "ask_size")}
        | {"side": _sides(rows)}
    )
    # Exports write 0 for a side that they do not know. A true price of 0 comes with a size.
    absent = {side: (pl.col(side) == 0) & (pl.col(f"{side}_size").fill_null(0) == 0) for side in ("bid", "ask")}
    table = table.with_columns(
        pl.when(none.ne_missing(True)).then(pl.col(side, f"{side}_size")) for side, none in absent.items()
    )
    if "action" in rows:
        table = table.with_columns(price=pl.when(rows.code("action", lambda actions: actions == "T")).then("price"))
    else:
        rows.unreadable(table["price"].is_null() & table["bid"].is_null() & table["ask"].is_null(), "price")
    if (rows.number("trades") > 1).any():
        raise InputError("it holds bars of several trades. Export it with one trade a row (storage time unit: 1 tick)")
    if "contract" not in rows and "instrument" in rows:
        return rows.code("instrument", lambda numbers: "#" + numbers), moments, table
    return rows.code("contract", lambda names: names.replace("", "unnamed")), moments, table


def _prices(rows: Rows, role: str) -> pl.Series:
    return rows.units(role, FUTURES_PRICE_UNITS)


def _databento_prices(rows: Rows, role: str) -> pl.Series:
    """In billionths, with the largest integer for none; or, if exported with `pretty_px`, in points."""
    price = pl.first()
    units = pl.when(price.abs() < 1e6).then(price * FUTURES_PRICE_UNITS).when(price.abs() < 9e18).then(price)
    return rows.number(role).to_frame().select(units.round().cast(pl.Int64)).to_series()


def _sides(rows: Rows) -> pl.Series:
    if "bought" in rows:
        return (rows.number("bought") - rows.number("sold")).sign().fill_null(0)
    known = SIDES | dict(rows.layout.sides) | {k.strip().upper(): AGGRESSORS[v] for k, v in rows.options.sides.items()}
    sides = rows.code("side", lambda codes: codes.replace_strict(known, default=None, return_dtype=pl.Int8))
    if unknown := rows.unexplained(sides.is_null(), "side"):
        flags = " ".join(f"--sides.{code} buy|sell|unknown" for code in unknown[:3])
        raise InputError(f"its side column holds {', '.join(unknown[:3])}. Say who the aggressor is with {flags}")
    return sides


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
