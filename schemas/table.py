"""The base of every table's schema, and the annotations by which a step declares its tables."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from typing import Annotated, Any, Self, TypeVar, cast

import pandera.polars as pa
import polars as pl
from pandera.engines.polars_engine import DateTime
from pandera.typing.polars import DataFrame as DataFrame

T = TypeVar("T")
# In the zone of its market, whichever that is. A table that is built from bare numbers, or empty, has New York's.
MarketTime = Annotated[DateTime, True, "America/New_York", "ns"]
UtcTime = Annotated[pl.Datetime, "ns", "UTC"]
ROW_RULES = {
    "finite",
    "own_are_floats",
    "isin",
    "greater_than",
    "greater_than_or_equal_to",
    "less_than",
    "less_than_or_equal_to",
}


class Table(pa.DataFrameModel):
    """Exactly the declared columns and types, and only finite numbers: a missing value is a null."""

    class Config:
        strict = True

    @pa.dataframe_check(error="a float column holds NaN or an infinity")
    @classmethod
    def finite(cls, data: pa.PolarsData) -> pl.LazyFrame:
        return data.lazyframe.select(pl.all_horizontal(pl.lit(True), pl.selectors.float().is_finite().all()))

    @classmethod
    @cache
    def judges_rows_alone(cls) -> bool:
        """If so, partitions pass exactly when their concatenation does."""
        schema = cls.to_schema()
        columns = schema.columns.values()
        rules = {check.name for holder in (schema, *columns) for check in holder.checks}
        return rules <= ROW_RULES and not schema.unique and not any(column.unique for column in columns)

    @classmethod
    @cache
    def column_names(cls) -> frozenset[str]:
        return frozenset(cls.to_schema().columns)

    @classmethod
    @cache
    def market_times(cls) -> list[str]:
        columns = cls.to_schema().columns
        return [name for name, column in columns.items() if getattr(column.dtype, "time_zone_agnostic", False)]

    @classmethod
    def dtypes(cls) -> dict[str, pl.DataType]:
        """The Polars schema, for building a frame (an empty one too) without declaring its columns again."""
        return {name: column.dtype.type for name, column in cls.to_schema().columns.items()}

    @classmethod
    def build(cls, data: pl.DataFrame | Mapping[str, Any] | list[dict[str, Any]]) -> DataFrame[Self]:
        """The declared columns of `data`, in their order and types, with NaN as null."""
        dtypes = cls.dtypes()
        if isinstance(data, list):
            data = {name: [row[name] for row in data] for name in dtypes}
        frame = data if isinstance(data, pl.DataFrame) else pl.DataFrame(dict(data), strict=False)
        zones = {name: getattr(frame[name].dtype, "time_zone", None) for name in cls.market_times()}
        dtypes |= {name: pl.Datetime("ns", zone) for name, zone in zones.items() if zone}
        for name in [name for name, dtype in dtypes.items() if dtype is pl.Enum]:  # of any categories
            dtypes[name] = frame[name].dtype if frame.height else pl.Enum([])
        typed = frame.select(pl.col(name).cast(dtype) for name, dtype in dtypes.items())
        return cls.typed(typed.with_columns(pl.selectors.float().fill_nan(None)))

    @classmethod
    def concat(cls, frames: Iterable[pl.DataFrame]) -> DataFrame[Self]:
        """One table from any number of its partitions, none included."""
        return cls.typed(pl.concat(list(frames) or [cls.build([])]))

    @classmethod
    def typed(cls, frame: pl.DataFrame) -> DataFrame[Self]:
        """The same frame, known to mypy as this table. It is validated when a step hands it on."""
        return cast(DataFrame[Self], frame)


class OwnColumns(Table):
    """Any number of a user's own columns, all floats. A subclass declares the columns that come before them."""

    class Config:
        strict = False

    @pa.dataframe_check(error="a column that is not declared must hold floats")
    @classmethod
    def own_are_floats(cls, data: pa.PolarsData) -> bool:
        schema = data.lazyframe.collect_schema()
        return all(schema[name] == pl.Float64 for name in schema if name not in cls.column_names())

    @classmethod
    def own_names(cls, frame: pl.DataFrame) -> list[str]:
        return [name for name in frame.columns if name not in cls.column_names()]

    @classmethod
    def with_own(cls, data: pl.DataFrame, own: pl.DataFrame | None) -> DataFrame[Self]:
        """`build(data)`, and then the columns of `own`, which has the same rows."""
        return cls.typed(cls.build(data).hstack([] if own is None else own.get_columns()))


class Partitions(Mapping[str, T]):
    """Named partitions that are made one at a time, so that a step can write each before it makes the next."""

    def __init__(self, pairs: Iterable[tuple[str, T]]) -> None:
        self.pairs = pairs

    @cached_property
    def _all(self) -> dict[str, T]:
        return dict(self.pairs)

    def __getitem__(self, name: str) -> T:
        return self._all[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)
