"""Daily series: tweets and Google Trends, and a day of any series that is given twice."""

import polars as pl

from tapelab.errors import InputError
from tapelab.readers import clocks
from tapelab.readers.rows import Rows

SERIES = ["tweets", "google_trends"]
CANDLE = ["open", "high", "low", "close"]
AGREEMENT = 0.001  # two sources' closes of one day, relative
BELOW_ONE = "0.5"  # Google Trends writes `<1` for what would round to 0


def social(rows: Rows) -> pl.DataFrame:
    dates = row_dates(rows)
    if rows.cells.schema.get("google_trends") == pl.String:
        half = BELOW_ONE.replace(".", ",") if rows.context.spelling.comma else BELOW_ONE
        rows.cells = rows.cells.with_columns(pl.col("google_trends").str.replace(r"^\s*<\s*1\s*$", half))
    values = {name: rows.number(name) for name in SERIES}
    for name, series in values.items():
        rows.unreadable(series < 0, name)
    if rows.layout.first_row and (values["google_trends"] > 100).any():
        raise InputError(
            "no layout fits it: its header is like Google Trends', but its values pass 100. "
            "Say what its column holds, as in --columns.tweets NAME"
        )
    rows.leave_out(values["tweets"].is_null() & values["google_trends"].is_null(), "no value")
    return rows.keep(date=dates, **values)


def row_dates(rows: Rows, several_a_day: bool = False) -> pl.Series:
    """A stamp at midnight names its day, and any other belongs to its UTC day."""
    wall, offset, _ = rows.stamps("date")
    if not several_a_day and wall.n_unique() > 2 * (wall // clocks.DAY).n_unique():
        raise InputError("it has several values a day, and the study needs one. Export it by day, week or month")
    if offset is not None:
        wall = wall.zip_with((wall % clocks.DAY == 0).fill_null(True), (wall - offset).fill_null(wall))
    return clocks.days_in(wall, "UTC")


def repeated_days(table: pl.DataFrame) -> pl.Series:
    """The rows that give a day again. They must agree with its first row, unless that was saved before the close."""
    if table["date"].is_unique().all():
        return pl.repeat(False, table.height, eager=True)
    early = table.select(_unfinished() if "close" in table.columns else pl.repeat(False, pl.len())).to_series()
    table = table.with_columns(pl.when(~early).then(pl.all()))
    for name in [name for name in ("close", *SERIES) if name in table.columns]:
        first = pl.col(name).first().over("date")
        clashes = table.with_columns(first=first).filter((pl.col(name) - first).abs() > AGREEMENT * first)
        if clashes.height:
            clash = clashes.row(0, named=True)
            raise InputError(
                f"{clash['date']} is given twice, with {name} {clash['first']:g} and {clash[name]:g}, which differ by "
                f"more than {AGREEMENT:.1%}. Give one row a day, of one asset"
            )
    return early | ~table["date"].is_first_distinct()


def _unfinished() -> pl.Expr:
    """A candle that a fuller one of its day contains: the same open, a range within its range, and less volume."""
    full = {role: pl.col(role).sort_by("volume").last().over("date") for role in [*CANDLE, "volume"]}
    within = (pl.col("open") == full["open"]) & (pl.col("high") <= full["high"]) & (pl.col("low") >= full["low"])
    differs = (pl.col("close") - full["close"]).abs() > AGREEMENT * pl.col("close")
    return (within & differs & (pl.col("volume") < full["volume"])).fill_null(False)


def by_series(table: pl.DataFrame, export: str) -> pl.DataFrame:
    """A row for each value, with the length of its period, which the spacing of the dates tells."""
    spacing = pl.col("date").diff().dt.total_days().median().over("series")
    month = (pl.col("date").dt.offset_by("1mo") - pl.col("date")).dt.total_days()
    days = pl.when(spacing >= 28).then(month).when(spacing >= 7).then(7).otherwise(1)
    values = table.unpivot(SERIES, index="date", variable_name="series").drop_nulls("value").sort("series", "date")
    return values.select("series", pl.lit(export).alias("export"), "date", days.cast(pl.Int32).alias("days"), "value")
