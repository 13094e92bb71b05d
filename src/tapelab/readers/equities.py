"""Stock trades, quotes and the master file."""

from datetime import date

import polars as pl

from tapelab.errors import InputError
from tapelab.readers import clocks
from tapelab.readers.layouts import NEW_YORK
from tapelab.readers.rows import Rows
from tapelab.schemas.inputs import EQUITY_PRICE_UNITS

FIRM_CONDITIONS = ["", "A", "B", "H", "O", "R", "W", "Y"]  # an export without the column keeps every quote
SIZES_IN_SHARES_FROM = date(2025, 11, 3)
ROUND_LOT = 100

# The bits of Lean's trade conditions (Data/equity/readme.md in its repository), as TAQ's letters.
LEAN_CONDITIONS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14), "@CNRYFO654TL1TU", strict=True))
LEAN_CONDITIONS |= dict(zip((15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 31), "SABVDWXHKMPQI", strict=True))
LEAN_FIRM_QUOTES = 0x1 | 0x2 | 0x800  # regular, slow, opening: TAQ's R, W and O

SECURITY_KINDS = {"A": "common", "CS": "common", "COMMON": "common", "COMMON STOCK": "common", "ETF": "etf"}


def trades(rows: Rows) -> pl.DataFrame:
    if not (stock_days := _stock_days(rows)):
        return pl.DataFrame()
    correction = rows.number("correction", exact=True).fill_null(0).cast(pl.Int16, strict=False)
    rows.unreadable(correction.is_null(), "correction")
    conditions = rows.code("conditions", _lean_letters if rows.layout.hex_conditions else _letters)
    rows.unreadable(conditions.is_null(), "conditions")
    return rows.keep(
        **stock_days,
        venue=_venues(rows),
        price=_prices(rows, "price", required=True),
        size=rows.number("size", required=True),
        conditions=conditions,
        correction=correction,
        suspicious=rows.number("suspicious").fill_null(0) != 0,
    )


def quotes(rows: Rows) -> pl.DataFrame:
    if not (stock_days := _stock_days(rows)):
        return pl.DataFrame()
    if "venue" not in rows and rows.layout.vendor:
        raise InputError("it has no column for the venue, so its quotes would pass for the market's best")
    rows.leave_out(rows.code("cancel", lambda flags: flags == "B"), "cancelled quote")
    firm = rows.code("conditions", _lean_firm if rows.layout.hex_conditions else lambda c: c.is_in(FIRM_CONDITIONS))
    rows.unreadable(firm.is_null(), "conditions")
    if "suspicious" in rows:
        firm &= rows.number("suspicious").fill_null(0) == 0
    lot = (
        (stock_days["day"] < SIZES_IN_SHARES_FROM).cast(pl.Int64) * (ROUND_LOT - 1) + 1 if rows.layout.round_lots else 1
    )
    book: dict[str, pl.Series] = {}
    for side in ("bid", "ask"):
        price, size = _prices(rows, side).fill_null(0), rows.units(f"{side}_size", 1).fill_null(0) * lot
        book |= {side: price, f"{side}_size": size}
    if rows.layout.one_sided:
        book = _one_side_a_row(pl.DataFrame(book)).to_dict()
    return rows.keep(
        **stock_days,
        venue=_venues(rows) if "venue" in rows else rows.constant("S"),
        **book,
        firm=firm,
        best_only=rows.constant(rows.layout.one_sided or "venue" not in rows),
    )


def securities(rows: Rows) -> pl.DataFrame:
    kinds = rows.code("security_type", lambda codes: codes.replace_strict(SECURITY_KINDS, default="other"))
    test = rows.code("test", lambda flags: flags.is_in(["Y", "YES", "TRUE", "1"]))
    return rows.keep(symbol=_symbols(rows), kind=kinds, test=test)


def _stock_days(rows: Rows) -> dict[str, pl.Series]:
    """Empty if the block has none of the symbols asked for, as most of a whole market's then have not."""
    symbols = _symbols(rows)
    if not rows.any_kept():
        return {}
    moments = rows.moments()
    return {
        "group": symbols,
        "day": clocks.days_in(moments, NEW_YORK),
        "time": moments.cast(pl.Datetime("ns", "UTC")).dt.convert_time_zone(NEW_YORK),
        "sequence": rows.number("sequence", exact=True),
    }


def _symbols(rows: Rows) -> pl.Series:
    """Root and suffix with a space between them, as Daily TAQ writes them: `BRK B`."""
    if "symbol" not in rows and "symbol" not in rows.context.named:
        raise InputError("its name must give the symbol and the day, as in spy/20131007_trade.zip")
    symbols = rows.code("symbol")
    rows.unreadable(symbols == "", "symbol")
    if "suffix" in rows and rows.cells["suffix"].count():
        symbols += rows.code("suffix", lambda suffixes: (" " + suffixes).replace([" ", " NA"], ""))  # NA is R's null
    return rows.chosen(symbols)


def _venues(rows: Rows) -> pl.Series:
    venues = rows.code("venue", lambda codes: codes.str.extract("^([A-Z])$"))
    rows.unreadable(venues.is_null(), "venue")
    return venues


def _prices(rows: Rows, role: str, required: bool = False) -> pl.Series:
    return rows.units(role, EQUITY_PRICE_UNITS * rows.layout.price_unit, required)


def _one_side_a_row(book: pl.DataFrame) -> pl.DataFrame:
    """Lean writes zeros for the side that a row does not change."""
    return book.select(pl.when(pl.col(side) > 0).then(pl.col(side, f"{side}_size")) for side in ("bid", "ask"))


def _letters(conditions: pl.Series) -> pl.Series:
    return conditions.str.replace_all(" ", "")


def _masks(conditions: pl.Series) -> pl.Series:
    return conditions.replace("", "0").str.to_integer(base=16, strict=False)


def _lean_letters(conditions: pl.Series) -> pl.Series:
    def letters(mask: int) -> str:
        return "".join(dict.fromkeys(letter for bit, letter in LEAN_CONDITIONS.items() if mask >> bit & 1))

    return pl.Series([None if mask is None else letters(mask) for mask in _masks(conditions)], dtype=pl.String)


def _lean_firm(conditions: pl.Series) -> pl.Series:
    return (_masks(conditions) & ~LEAN_FIRM_QUOTES) == 0
