"""All three families on one row a day, beside the next day's move."""

from datetime import date

import polars as pl

from tapelab.chain.social import social_trends
from tapelab.chain.technical import technical_indicators
from tapelab.schemas.chain import Indicators, NetworkDaily
from tapelab.schemas.inputs import Social

THRESHOLD = 0.01  # of the log return


def join_indicators(
    prices: pl.DataFrame, social: pl.DataFrame | None, network: pl.DataFrame | None, first: date | None, last: date
) -> pl.DataFrame:
    """A row for each candle from `first`, where the indicators' warm-up begins, through `last`."""
    prices = prices.filter(pl.col("date").is_between(first or date.min, last)).sort("date")
    table = prices.select("date", "close", next_return=_next_return()).with_columns(outcome=_outcome())
    for family in (
        technical_indicators(prices),
        social_trends(Social.build([]) if social is None else social, prices["date"]),
        NetworkDaily.build([]) if network is None else network,
    ):
        table = table.join(family, on="date", how="left", validate="1:1", maintain_order="left")
    return Indicators.build(table)


def _next_return() -> pl.Expr:
    close, day = pl.col("close"), pl.col("date")
    return pl.when(day.shift(-1) - day == pl.duration(days=1)).then((close.shift(-1) / close).log())


def _outcome() -> pl.Expr:
    move = pl.col("next_return")
    trend = pl.when(move > THRESHOLD).then(pl.lit("up")).when(move < -THRESHOLD).then(pl.lit("down"))
    return trend.when(move.is_not_null()).then(pl.lit("flat"))
