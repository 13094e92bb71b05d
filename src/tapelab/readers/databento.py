"""Databento's prices and symbols, in its DBN and text alike."""

import polars as pl

from tapelab.readers.rows import Rows

BILLIONTHS = 10**9
NO_PRICE = 9e18  # it writes the largest integer
LEAST_IN_BILLIONTHS = 3e5  # the won's future, at $0.0007, is the cheapest; no future costs that many whole points
ROLLING = r"^\w+\.([CNV]\.\d+|FUT)$"  # a continuous or parent symbol, which names one contract after another


def prices(rows: Rows, role: str, per_one: int) -> pl.Series:
    """In `per_one` to the point. The file has billionths, or points if it was exported with `pretty_px`."""
    values = rows.optional(role)
    values = values.set((values.abs() > NO_PRICE).fill_null(False), None)
    in_billionths = role in rows and _in_billionths(rows.cells[role], values)
    return (values * (per_one / BILLIONTHS if in_billionths else per_one)).round().cast(pl.Int64, strict=False)


def _in_billionths(cells: pl.Series, values: pl.Series) -> bool:
    sample = values.drop_nulls().head(1000).abs()
    if cells.dtype.is_integer() or not len(sample):
        return True
    with_decimals = cells.dtype == pl.String and cells.head(1000).str.contains(r"[.,]\d\d+$").any()
    return not with_decimals and (sample == sample.floor()).all() and (sample >= LEAST_IN_BILLIONTHS).any()


def symbols(rows: Rows, role: str) -> pl.Series:
    """Each row's symbol, with the instrument's number where the symbol does not tell one contract from the next."""

    def numbers() -> pl.Series:
        return rows.code("instrument", lambda numbers: "#" + numbers)

    if role not in rows:
        return numbers()
    names = rows.symbols(role)
    if "instrument" in rows and (rolling := rows.code(role, lambda names: names.str.contains(ROLLING))).any():
        return (names + " " + numbers()).zip_with(rolling, names)
    return names
