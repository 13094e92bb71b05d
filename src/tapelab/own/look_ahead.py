"""The look-ahead check: a row's feature must be the same whether or not the table goes on after it."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from tapelab.errors import InputError

MOST_PREFIXES = 100
LEAST_ROWS, ROWS_A_ROW = 200_000, 4  # the prefixes hold so many rows in all, or so many for each of the table's
RELATIVE_TOLERANCE = 1e-6  # a little more than single precision's rounding


def require_no_look_ahead(
    apply: Callable[[pl.DataFrame], pl.DataFrame], table: pl.DataFrame, whole: pl.DataFrame, who: str, where: str
) -> None:
    """`whole` is `apply(table)`. The error names the earliest row that any prefix changed."""
    values = whole.to_numpy()  # (rows, columns), with NaN for null
    floors = 1e-9 * np.nan_to_num(whole.select(pl.all().abs().median()).to_numpy())  # for values that cancel to zero

    def first_change(length: int) -> tuple[int, int, int] | None:
        """The row and the column, and `length`."""
        part = apply(table.head(length))
        part = part.select(
            name if name in part.columns else pl.lit(None, pl.Float64).alias(name) for name in whole.columns
        )
        same = np.isclose(part.to_numpy(), values[:length], RELATIVE_TOLERANCE, floors, equal_nan=True)
        return None if same.all() else (*divmod(int(same.argmin()), whole.width), length)

    changes = []
    for length in prefix_lengths(table, whole):
        try:
            changes.append(first_change(length))
        except InputError:
            if 2 * length >= len(table):  # a function may well need more rows than a short prefix has
                raise
    if not any(changes):
        return
    if again := first_change(len(table)):
        raise InputError(
            f"{who} gives other values for {whole.columns[again[1]]!r} each time that it is called, so no model could "
            "use it; seed its random numbers within the function"
        )
    row, column, length = min(filter(None, changes))
    moments = table.select(pl.selectors.date() | pl.selectors.datetime())
    when = f" ({moments[row, -1]})" if moments.width else ""
    raise InputError(
        f"{who} looks ahead: its column {whole.columns[column]!r} changes at row {row:,}{when} of {where} when the "
        f"rows after row {length - 1:,} are left out. A feature may use its own row and earlier ones: no negative "
        "shift, centred window, backward fill, or mean, z-score or rank over the whole table"
    )


def prefix_lengths(table: pl.DataFrame, whole: pl.DataFrame) -> list[int]:
    """The most telling prefixes that the budget of rows allows."""
    rows = len(table)
    budget, lengths = max(LEAST_ROWS, ROWS_A_ROW * rows), set[int]()
    halvings = [rows >> power for power in range(1, rows.bit_length())]
    at_random = np.random.default_rng(0).permutation(rows)[:MOST_PREFIXES].tolist()
    for length in [rows - 1, *halvings, *sorted(_suspect_ends(table, whole)), *at_random]:
        if 0 < length < rows and length <= budget and length not in lengths and len(lengths) < MOST_PREFIXES:
            lengths.add(length)
            budget -= length
    return sorted(lengths)


def _suspect_ends(table: pl.DataFrame, whole: pl.DataFrame) -> Iterator[int]:
    """A leak that touches few rows shows only in a prefix that ends on one of them.

    A backward fill leaks where an input's gap is about to end, and repeats its next value there. A flag for a rare
    event leaks where it has its extremes.
    """
    value, following = pl.all(), pl.all().shift(-1)
    marks = [
        table.select(value.is_null() & following.is_not_null()),
        whole.select((value == following) & (value != value.shift()).fill_null(True)),
        whole.select(value == value.max()),
        whole.select(value == value.min()),
    ]
    yield from {row + 1 for frame in marks for column in frame for row in column.arg_true().head(2)}
