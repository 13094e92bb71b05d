"""The user's own columns for each day: those of `--extra`, and those that `--features` makes."""

from datetime import timedelta

import polars as pl

from tapelab.chain.recent import excess
from tapelab.chain.regressors import REGRESSORS
from tapelab.own.code import Code
from tapelab.own.features import own_columns
from tapelab.schemas.chain import OUTCOME_COLUMNS, Extra, Indicators, OwnDays
from tapelab.schemas.inputs import Prices
from tapelab.schemas.table import DataFrame

CANDLE = ["date", "open", "high", "low", "close"]
TAKEN = {*Indicators.dtypes(), *REGRESSORS["full"], *CANDLE}
RECENT_GAPS = 5  # enough to take in a weekend


def make_own_days(
    days: DataFrame[Indicators],
    prices: DataFrame[Prices],
    extra: DataFrame[Extra] | None,
    function: Code | None,
    check: bool,
) -> DataFrame[OwnDays]:
    """`days` begin with the first candle, so that the function's windows warm up, in scoring as in the study."""
    own = days.select("date")
    if days.is_empty():
        return OwnDays.typed(own)
    if extra is not None:
        own = own.join(_extra_by_day(extra, days["date"]), on="date", how="left", maintain_order="left")
    if function is not None:
        candles = days.select("date").join(prices.select(CANDLE), on="date", how="left", maintain_order="left")
        table = candles.hstack(days.drop("date", "close", *OUTCOME_COLUMNS)).hstack(own.drop("date"))
        own = own.hstack(own_columns(function, table, "the table of days", taken=TAKEN, check=check))
    return OwnDays.typed(own)


def add_own_columns(indicators: DataFrame[Indicators], own: DataFrame[OwnDays]) -> DataFrame[Indicators]:
    return Indicators.typed(indicators.join(own, on="date", how="left", validate="1:1", maintain_order="left"))


def _extra_by_day(extra: pl.DataFrame, dates: pl.Series) -> pl.DataFrame:
    """Each series as it was known at each day's close, with its change and its excess, as a network property has.

    Those two are taken of asinh(value), which is a logarithm for large values and keeps the sign of small ones.
    """
    first, last = min(dates[0], *extra["known"].sort().head(1)), dates[-1]
    table = pl.date_range(max(first, dates[0] - timedelta(366)), last, eager=True).to_frame("date")
    for (series,), values in extra.group_by("series", maintain_order=True):
        name = str(series)
        while {name, f"{name}_change", f"{name}_excess"} & {*TAKEN, *table.columns}:
            name = f"extra_{name}"
        level = pl.first().arcsinh()
        made = {name: pl.first(), f"{name}_change": level.diff(), f"{name}_excess": excess(level)}
        table = table.hstack(_as_known(values, table["date"]).to_frame().select(**made))
    return table


def _as_known(values: pl.DataFrame, days: pl.Series) -> pl.Series:
    """The value of the latest date that is known by each of `days`.

    It holds for as long as the longest of the series' last gaps, and is then missing. So a weekday series lasts the
    weekend, and a daily one that has stopped is not taken for steady.
    """
    gap = pl.col("known").diff().dt.total_days()
    news = (
        values.sort("known", "date")
        .filter(pl.col("date") == pl.col("date").cum_max())
        .unique("known", keep="last", maintain_order=True)
        .select("known", "value", lasts=gap.rolling_max(RECENT_GAPS, min_samples=1).fill_null(1))
    )
    held = days.to_frame("day").join_asof(news, left_on="day", right_on="known")
    return held.select(
        pl.when((pl.col("day") - pl.col("known")).dt.total_days() < pl.col("lasts")).then("value")
    ).to_series()
