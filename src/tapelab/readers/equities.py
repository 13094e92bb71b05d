"""Stock trades, quotes and the master file."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import partial
from typing import cast

import polars as pl

from tapelab.errors import InputError
from tapelab.markets.calendars import Calendar
from tapelab.markets.options import US_CALENDAR
from tapelab.readers import clocks, databento, limits, stock_codes
from tapelab.readers.bars import refuse_bars
from tapelab.readers.layout import Layout
from tapelab.readers.layouts import NEW_YORK
from tapelab.readers.rows import Rows, for_distinct
from tapelab.readers.symbols import spelt, symbol_key
from tapelab.schemas.inputs import PART_OF_NBBO, Securities
from tapelab.schemas.table import DataFrame

SIZES_IN_SHARES_FROM = date(2025, 11, 3)  # and from then on a round lot goes by the stock's price
ROUND_LOT = 100
LATER_ROUND_LOT = 40  # only a master of those later days has it
SECURITY_KINDS = {"A": "common", "CS": "common", "COMMON": "common", "COMMON STOCK": "common", "ETF": "etf"}
DEAREST = 10**12  # no price is this high, and in millionths a few such would overflow
PART_OF_NBBO_NOTE = (
    "TAQ's NBBO table lacks each quote that is itself the NBBO, so the NBBO is at times stale. "
    "Give every venue's quotes, or WRDS's complete NBBO"
)


def outside_the_us(layout: Layout, timezone: str | None) -> Layout:
    """A layout as it is read on another calendar than the US's.

    Other markets have their own codes for conditions, so only a column with one of TAQ's own names is taken for TAQ's
    letters. And a header that looks like a US vendor's does not overrule `--timezone`.
    """
    names = [name for name in layout.columns.get("conditions", "").split() if name not in ("conditions", "cond")]
    columns = {**layout.columns, "conditions": " ".join(names)} if names else layout.columns
    return replace(layout, columns=columns, zone=timezone if timezone and layout.zone == NEW_YORK else layout.zone)


def trades(rows: Rows) -> pl.DataFrame:
    if "action" in rows:
        rows.leave_out(rows.code("action", lambda actions: actions != "T"), "change of the book")
    if not (stock_days := _stock_days(rows)):
        return pl.DataFrame()
    if rows.layout.codes == "alpaca":
        correction = _decoded(rows, "correction", lambda code, _: stock_codes.ALPACA_UPDATES.get(code), pl.Int16)
    else:
        correction = rows.number("correction", exact=True).fill_null(0).cast(pl.Int16, strict=False)
        rows.unreadable(correction.is_null(), "correction")
    conditions = _sale_conditions(rows)
    venues, price = _venues(rows, pl.String), _prices(rows, "price")
    rows.unreadable(price.is_null(), "price")
    refuse_bars(rows)
    kept = rows.keep(
        **stock_days,
        venue=venues,
        price=price,
        size=rows.number("size", required=True),
        conditions=conditions,
        correction=correction,
        suspicious=rows.number("suspicious").fill_null(0) != 0,
        **rows.ids(),
    )
    rows.tally.venues = set(kept["venue"].unique())
    return kept


def quotes(rows: Rows) -> pl.DataFrame:
    if not (stock_days := _stock_days(rows)):
        return pl.DataFrame()
    if "venue" not in rows and rows.layout.vendor and rows.layout.best == "no":
        raise InputError("it has no column for the venue, so its quotes would pass for the market's best")
    rows.leave_out(rows.code("cancel", lambda flags: flags == "B"), "cancelled quote")
    firm = _decoded(rows, "conditions", stock_codes.is_firm, pl.Boolean)
    if "suspicious" in rows:
        firm &= rows.number("suspicious").fill_null(0) == 0
    sizes = {side: _or_zero(rows.number(f"{side}_size")) for side in ("bid", "ask")}
    lot = _shares_per_unit(rows, stock_days, sizes["bid"])
    book: dict[str, pl.Series] = {}
    for side, size in sizes.items():
        book |= {side: _or_zero(_prices(rows, side)), f"{side}_size": size * lot}
    if rows.layout.one_sided:
        book = _one_side_a_row(pl.DataFrame(book)).to_dict()
    if rows.layout.best == "in part":
        rows.tally.notes.add(PART_OF_NBBO_NOTE)
    feed = PART_OF_NBBO if rows.layout.best == "in part" else "S"
    venues = _venues(rows, pl.Categorical) if "venue" in rows else rows.constant(feed, pl.Categorical)
    best_only = rows.constant(rows.layout.best != "no" or "venue" not in rows or "consolidated" in rows)
    if "action" in rows:
        best_only |= venues == stock_codes.UNKNOWN_VENUE
        stock_days["time"] = _before_trades(rows, stock_days)
    return rows.keep(**stock_days, venue=venues, **book, firm=firm, best_only=best_only)


def securities(rows: Rows) -> pl.DataFrame:
    kinds = rows.code("security_type", lambda codes: codes.replace_strict(SECURITY_KINDS, default="other"))
    test = rows.code("test", lambda flags: flags.is_in(["Y", "YES", "TRUE", "1"]))
    lots = rows.optional("round_lot", exact=True)
    if "date" in rows or "date" in rows.context.named:
        later = clocks.days_in(rows.stamps("date", optional=True).wall, "UTC") >= SIZES_IN_SHARES_FROM
    else:
        later = rows.constant((lots == LATER_ROUND_LOT).any())
    lots = lots.set((later | (lots <= 0)).fill_null(False), None)
    return rows.keep(symbol=_symbols(rows), kind=kinds, test=test, round_lot=lots)


def unusual_round_lots(master: DataFrame[Securities]) -> dict[str, int]:
    """The round lots other than 100 shares, by the key of each symbol."""
    unusual = master.filter(pl.col("round_lot") != ROUND_LOT)
    return {symbol_key(symbol): lot for symbol, lot in unusual.select("symbol", "round_lot").rows()}


def _or_zero(values: pl.Series) -> pl.Series:
    return values.fill_null(0) if values.has_nulls() else values


def _shares_per_unit(rows: Rows, stock_days: dict[str, pl.Series], sizes: pl.Series) -> pl.Series | int:
    """What a quote's size of 1 stands for."""
    if rows.layout.round_lots == "no":
        return 1
    if rows.layout.round_lots == "unless rewritten" and 5 * (sizes % ROUND_LOT != 0).sum() < (sizes > 0).sum():
        return 1
    in_lots = stock_days["day"] < SIZES_IN_SHARES_FROM
    lot: pl.Series | int = ROUND_LOT
    if lots := rows.context.round_lots:
        of_each = _each(lambda symbol: lots.get(symbol_key(symbol), ROUND_LOT), pl.Int64)
        lot = for_distinct(stock_days["group"], of_each)
    return lot if in_lots.all() else in_lots.cast(pl.Int64) * (lot - 1) + 1


def _before_trades(rows: Rows, stock_days: dict[str, pl.Series]) -> pl.Series:
    """Databento's record of a trade has the book from before it, so that book is dated a nanosecond earlier."""
    first = pl.DataFrame(stock_days).select(pl.struct("group", "time").is_first_distinct()).to_series()
    earlier = first & rows.code("action", lambda actions: actions == "T")
    return stock_days["time"] - earlier.cast(pl.Int64).cast(pl.Duration("ns"))


def _stock_days(rows: Rows) -> dict[str, pl.Series]:
    """Empty if the block has none of the symbols asked for, as most of a whole market's then have not."""
    symbols = _symbols(rows)
    if not rows.any_kept():
        return {}
    moments, zone = rows.moments(), Calendar(rows.context.calendar).timezone
    return {
        "group": symbols,
        "day": clocks.days_in(moments, zone),
        "time": moments.cast(pl.Datetime("ns", zone)),
        "sequence": rows.sequence(),
    }


def _symbols(rows: Rows) -> pl.Series:
    """Root and suffix with a space between them, as Daily TAQ writes them: `BRK B`."""
    if rows.layout.codes == "databento":
        return rows.chosen(databento.symbols(rows, "symbol"))
    if "symbol" not in rows and "symbol" not in rows.context.named:
        example = "spy/20131007_trade.zip" if rows.layout.codes == "lean" else "SPY_trades.json"
        raise InputError(f"it has no column for the symbol, so its name must give the symbol, as in {example}")
    symbols = rows.symbols("symbol")
    rows.unreadable(symbols == "", "symbol")
    if "suffix" in rows and rows.cells["suffix"].count():
        symbols += rows.code("suffix", lambda suffixes: (" " + suffixes).replace([" ", " NA"], ""))  # NA is R's null
        symbols = for_distinct(symbols, _each(spelt, pl.String))
    return rows.chosen(symbols)


def _decoded(rows: Rows, role: str, meaning: Callable[[str, str], object], dtype: type[pl.DataType]) -> pl.Series:
    """A column of the layout's codes. A row whose code has no known meaning is unreadable."""
    values = rows.code(role, _each(lambda code: meaning(code, rows.layout.codes), dtype))
    if values.has_nulls():
        rows.unreadable(values.is_null(), role)
    return values


def _venues(rows: Rows, dtype: type[pl.DataType]) -> pl.Series:
    return _decoded(rows, "venue", partial(stock_codes.venue, us=rows.context.calendar == US_CALENDAR), dtype)


def _sale_conditions(rows: Rows) -> pl.Series:
    """A trade with an unknown condition is kept without it, and counted.

    Where many are unknown, the column is not in the codes that it was taken to be, and those that look known may mean
    something else. Polygon's header vouches for its codes, to which it adds at times.
    """
    vendor = rows.layout.codes
    conditions = rows.code("conditions", _each(lambda code: stock_codes.sale_conditions(code, vendor), pl.String))
    if not conditions.has_nulls():
        return conditions
    unknown = conditions.is_null()
    if vendor != "polygon" and limits.too_many_unreadable(conditions.null_count(), len(conditions)):
        rows.unreadable(unknown, "conditions")
        return conditions
    rows.count_missing(unknown, "conditions")
    rows.tally.notes |= {
        f"The sale condition {code[:40]!r} is not known in full, so its trades are kept with what is known of it"
        for code in rows.unexplained(unknown, "conditions")[:3]
    }
    return rows.code("conditions", _each(lambda code: stock_codes.known_sale_conditions(code, vendor), pl.String))


def _each(change: Callable[[str], object], dtype: type[pl.DataType]) -> Callable[[pl.Series], pl.Series]:
    return lambda codes: pl.Series([change(code) for code in codes.to_list()], dtype=dtype)


def _prices(rows: Rows, role: str) -> pl.Series:
    """In the currency, with all the digits that the file gives."""
    if rows.layout.codes == "databento":
        return _divided(databento.prices(rows, role, databento.BILLIONTHS), databento.BILLIONTHS)
    prices = rows.number(role)
    if max(abs(cast(float, extreme or 0)) for extreme in (prices.min(), prices.max())) > DEAREST:
        rows.unreadable(prices.abs() > DEAREST, role)
    return prices if rows.layout.price_unit == 1 else _divided(prices, round(1 / rows.layout.price_unit))


def _divided(units: pl.Series, per_one: int) -> pl.Series:
    """NumPy divides exactly, where Polars multiplies by the inverse and gives 13.939999999999998."""
    return pl.Series(units.to_numpy() / per_one, nan_to_null=True)


def _one_side_a_row(book: pl.DataFrame) -> pl.DataFrame:
    """Lean writes zeros for the side that a row does not change."""
    return book.select(pl.when(pl.col(side) > 0).then(pl.col(side, f"{side}_size")) for side in ("bid", "ask"))
