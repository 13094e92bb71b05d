"""Databento's prices and symbols, in its DBN and text alike."""

import re

import polars as pl

from tapelab.readers.rows import Rows

BILLIONTHS = 10**9
NO_PRICE = 9e18  # it writes the largest integer
LEAST_IN_BILLIONTHS = 3e5  # the won's future, at $0.0007, is the cheapest; no future costs that many whole points
SAMPLED = 200
ROLLING = re.compile(r"\w+\.([CNV]\.\d+|FUT)")  # a continuous or parent symbol, which names several contracts


def prices(rows: Rows, role: str, per_one: int) -> pl.Series:
    """In `per_one` to the point. The file has billionths, or points if it was exported with `pretty_px`."""
    values = rows.optional(role)
    if not values.count():
        return values.cast(pl.Int64)
    if (none := values > NO_PRICE).any():
        values = values.set(none.fill_null(False), None)
    scale = per_one / BILLIONTHS if _in_billionths(rows.cells[role], values) else per_one
    return (values * scale).round().cast(pl.Int64, strict=False)


def _in_billionths(cells: pl.Series, values: pl.Series) -> bool:
    """As an integer column is, and large whole numbers that are written with no decimals."""
    sample = values.drop_nulls().head(SAMPLED).to_list()
    if cells.dtype.is_integer() or not sample:
        return True
    if not all(value.is_integer() for value in sample) or max(map(abs, sample)) < LEAST_IN_BILLIONTHS:
        return False
    return not (cells.dtype == pl.String and cells.head(SAMPLED).str.contains(r"[.,]\d\d+$").any())


def symbols(rows: Rows, role: str) -> pl.Series:
    """Each row's symbol, with the instrument's number where the symbol does not tell one contract from the next."""

    def numbers() -> pl.Series:
        return rows.code("instrument", lambda numbers: "#" + numbers)

    if role not in rows:
        return numbers()
    names = rows.symbols(role)
    distinct = names[:1] if (names == names[0]).all() else names.unique()
    rolling = [name for name in distinct.to_list() if ROLLING.fullmatch(name)]
    if rolling and "instrument" in rows:
        return (names + " " + numbers()).zip_with(names.is_in(rolling), names)
    return names
