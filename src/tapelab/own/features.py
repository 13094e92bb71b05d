"""A user's function from a study's table to new columns, a row for each row."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import polars as pl
from pydantic import BaseModel

from tapelab.errors import InputError
from tapelab.own.code import Code, Stamp
from tapelab.own.look_ahead import require_no_look_ahead
from tapelab.schemas.table import DataFrame, OwnColumns


class OwnFeatures(BaseModel):
    """What a model's card keeps of the function that it was trained with."""

    function: Stamp
    columns: list[str]


def own_columns(
    function: Code, table: pl.DataFrame, where: str, *, taken: Collection[str] = (), check: bool = True
) -> DataFrame[OwnColumns]:
    """The new columns, as floats with null for what is missing or infinite.

    `table` is in time order, has a row at least, and holds nothing that was unknown at its row. `where` names it in
    messages: "BAC/2013-10-07". `taken` are the study's other features' names. `check` looks for look-ahead, which
    calls the function on about four times as many rows again.
    """

    def apply(rows: pl.DataFrame) -> pl.DataFrame:
        with function.blamed(
            f"on {where}" if len(rows) == len(table) else f"on the first {len(rows):,} rows of {where}"
        ):
            returned = _as_frame(function.load()(rows.clone()), function.name)
        return _new_columns(returned, rows, f"--features: {function.name}", taken)

    columns = apply(table)
    if check:
        require_no_look_ahead(apply, table, columns, f"--features: {function.name}", where)
    return OwnColumns.typed(columns)


def require_columns(columns: pl.DataFrame, names: Sequence[str], where: str) -> None:
    """`names` are those that the function gave for the study's first table, or that a saved model needs."""
    if missing := [name for name in names if name not in columns.columns]:
        raise InputError(f"--features gives no column {missing[0]!r} for {where}; it must always give the same columns")


def require_same_columns(by_table: Mapping[str, list[str]]) -> list[str]:
    """The function's columns, which a model that trains on one contract or stock-day must find on the next."""
    names = list(dict.fromkeys(name for columns in by_table.values() for name in columns))
    for where, columns in by_table.items():
        require_columns(pl.DataFrame(schema=columns), names, where)
    return names


def _as_frame(returned: Any, name: str) -> pl.DataFrame:
    if isinstance(returned, pl.LazyFrame):
        return returned.collect()
    if isinstance(returned, pl.DataFrame | dict) or getattr(returned, "ndim", None) == 2:
        return pl.DataFrame(returned, strict=False)
    if isinstance(returned, pl.Series) or getattr(returned, "ndim", None) == 1:
        return pl.Series(str(getattr(returned, "name", None) or name), returned).to_frame()
    raise InputError(f"--features: {name} returned {type(returned).__name__}; return a data frame of new columns")


def _new_columns(returned: pl.DataFrame, table: pl.DataFrame, who: str, taken: Collection[str]) -> pl.DataFrame:
    """The table's own columns may come back too, as from `with_columns`, if they are as they were."""
    if len(returned) != len(table):
        raise InputError(f"{who} returned {len(returned):,} rows for {len(table):,}; return a row for each row")
    for column in returned:
        name = column.name
        if name in table.columns:
            if not _is_unchanged(column, table[name]):
                raise InputError(
                    f"{who} returned the table's column {name!r} with other values or in another order; keep the rows' "
                    "order, and give each new column a new name"
                )
        elif name in taken:
            raise InputError(f"{who} returned a column {name!r}, a name that the study uses; give it another")
        elif not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
            kind = "text" if column.dtype in (pl.String, pl.Categorical, pl.Enum) else column.dtype
            raise InputError(f"{who} returned {kind} in the column {name!r}; return numbers, or true and false")
    new = returned.drop(table.columns, strict=False).cast(pl.Float64)
    if not new.width:
        raise InputError(f"{who} returned no new column")
    return new.select(pl.when(pl.all().is_finite()).then(pl.all()))


def _is_unchanged(column: pl.Series, original: pl.Series) -> bool:
    """A round trip through pandas changes types, but no value."""
    try:
        return column.cast(original.dtype).equals(original) and (
            not column.dtype.is_float() or column.equals(original.cast(column.dtype))
        )
    except pl.exceptions.PolarsError:
        return False
