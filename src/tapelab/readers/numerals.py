"""Numbers as people and spreadsheets write them."""

from math import isfinite

import polars as pl

MISSING = ["", "-", "--", ".", "NA", "N/A", "#N/A", "NAN", "NULL", "NONE", "\\N"]
MULTIPLES = {"K": 1e3, "M": 1e6, "B": 1e9, "T": 1e12}

# Values that can be read only with one decimal mark, and the values that can be read with either.
ONLY_POINT = r"\.(\d{1,2}|\d{4,})(\D|$)|(^\D*0?|\d{4}|,\d{3})\.\d|,\d{3},"
ONLY_COMMA = r",(\d{1,2}|\d{4,})([^\d,.]|$)|(^\D*0|\d{4}|\.\d{3}),\d|\.\d{3}\."

# Treasuries' prices in 32nds, such as 112'165 or 112-16+, and grains' in eighths, such as 450'2.
FRACTION = (
    r"^\s*(?:(?<points>\d{2,3})['’-](?<count>[0-2]\d|3[01])(?:['’.]?(?<part>[0-35-8])|(?<half>\+)|\.(?<quarter>[27])5)?"
)
FRACTION += r"|(?<cents>\d{2,4})['’](?<eighths>[0-7]))\s*$"
FRACTION_MARK = r"\d['’-]\d"
EIGHTHS = {str(int(eighths * 1.25)): eighths for eighths in range(8)}  # by the first digit of their decimals


def either_mark(separator: str) -> str:
    """`1,234` is always in doubt; `1.234` only among semicolons, which a decimal comma brings with it."""
    return r"\d[.,]\d{3}" if separator == ";" else r"\d,\d{3}"


def is_missing(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        return cells.str.strip_chars(' \t"').str.to_uppercase().is_in(MISSING).fill_null(True)
    return cells.is_nan().fill_null(True) if cells.dtype.is_float() else cells.is_null()


def numbers(cells: pl.Series, comma: bool) -> pl.Series:
    """Finite floats, and null for anything else. `comma` says that the decimal mark is a comma."""
    if cells.dtype == pl.Float32:
        cells, comma = cells.cast(pl.String), False  # 157.8, not 157.800003
    values = cells.cast(pl.Float64, strict=False)
    if cells.dtype == pl.String and (comma or values.null_count() > cells.null_count()):
        values = _spelled_out(cells, comma)
    if cells.dtype.is_integer() or isfinite(values.sum()):  # a sum is quicker than a test of each
        return values
    finite = values.is_finite()
    return values if finite.all() else values.set(~finite.fill_null(True), None)


def _spelled_out(cells: pl.Series, comma: bool) -> pl.Series:
    mark, groups = (",", r"[. '’]") if comma else (r"\.", r"[, '’]")
    number = rf"[+-]?(?:\d{{1,3}}(?:{groups}\d{{3}})+|\d*)(?:{mark}\d*)?(?:[eE][+-]?\d+)?"
    text = cells.str.normalize("NFKC").str.replace("−", "-").str.strip_chars(' \t"$€£')
    parts = text.str.extract_groups(rf"^({number}) ?([KMBTkmbt])?$").struct
    digits = parts[0].str.replace_all(groups, "").str.replace(",", ".", literal=True)
    multiple = parts[1].str.to_uppercase().replace_strict(MULTIPLES, default=1.0, return_dtype=pl.Float64)
    return digits.cast(pl.Float64, strict=False) * multiple


def fractions(cells: pl.Series) -> pl.Series:
    """Prices written as `FRACTION`, in points; null for the others."""
    part = pl.coalesce("part", "quarter", pl.col("half").replace("+", "5"), pl.lit("0"))
    in_32nds = pl.col("count").cast(pl.Float64) + part.replace_strict(EIGHTHS, return_dtype=pl.Float64) / 8
    in_eighths = pl.col("cents").cast(pl.Float64) + pl.col("eighths").cast(pl.Float64) / 8
    points = pl.coalesce(pl.col("points").cast(pl.Float64) + in_32nds / 32, in_eighths)
    return cells.str.extract_groups(FRACTION).struct.unnest().select(points).to_series()


def integers(cells: pl.Series, comma: bool) -> pl.Series:
    """Exact for all of Int64, which floats are not."""
    if cells.dtype.is_integer():
        return cells.cast(pl.Int64, strict=False)
    if cells.dtype == pl.String:
        values = cells.cast(pl.Int64, strict=False)
        if values.null_count() == cells.null_count():
            return values
        text = cells.str.strip_chars(' \t"')
        exact = text.cast(pl.Int64, strict=False).fill_null(
            text.str.extract(r"^0x([[:xdigit:]]+)$").str.to_integer(base=16, strict=False)
        )
        return exact.fill_null(integers(numbers(cells, comma), comma))
    values = numbers(cells, comma)
    return values.set((values != values.floor()).fill_null(False), None).cast(pl.Int64, strict=False)
