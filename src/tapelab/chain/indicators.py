"""All three families on one row a day, beside the next day's move."""

from datetime import date
from typing import NamedTuple

import polars as pl

from tapelab.chain.features import settled_by
from tapelab.chain.recent import network_moves, recent_prices
from tapelab.chain.social import social_trends
from tapelab.chain.spans import Span
from tapelab.chain.target import PAPER_TARGET, Target
from tapelab.chain.technical import technical_indicators
from tapelab.schemas.chain import Indicators, NetworkDaily
from tapelab.schemas.inputs import Prices, Social
from tapelab.schemas.table import DataFrame
from tapelab.statistics.splits import split_days

TEST_SHARE = 0.22  # the paper's 258 days of 1,155


class Split(NamedTuple):
    train: DataFrame[Indicators]
    test: DataFrame[Indicators]


def join_indicators(
    prices: DataFrame[Prices],
    social: DataFrame[Social] | None,
    network: DataFrame[NetworkDaily],
    candles: Span,
    days: Span,
    target: Target = PAPER_TARGET,
) -> DataFrame[Indicators]:
    """A row for each candle of `days`. The rest of `candles` warm the indicators up and give the last outcome."""
    prices = Prices.typed(prices.filter(pl.col("date").is_between(*candles)).sort("date"))
    table = _outcomes(prices, target)
    trends = social_trends(Social.build([]) if social is None else social, prices["date"])
    for family in (technical_indicators(prices), recent_prices(prices), trends, network, network_moves(network)):
        table = table.join(family, on="date", how="left", validate="1:1", maintain_order="left")
    return Indicators.build(table.filter(pl.col("date").is_between(*days)))


def split_train_and_test(indicators: DataFrame[Indicators], test_from: date | None) -> Split:
    """The days whose outcome is known, null features or not. No training day's move ends after the test has begun."""
    days = indicators.drop_nulls("outcome")
    training = len(split_days(days["date"], test_share=TEST_SHARE, test_from=test_from).train)
    return Split(Indicators.typed(settled_by(days[:training], days[training:])), Indicators.typed(days[training:]))


def _outcomes(prices: pl.DataFrame, target: Target) -> pl.DataFrame:
    days = prices.select("date", "close", outcome_date=pl.col("date") + pl.duration(days=target.horizon))
    later = prices.select(outcome_date="date", later_close="close")
    move = (pl.col("later_close") / pl.col("close")).log()
    trend = pl.when(move > target.band).then(pl.lit("up")).when(move < -target.band).then(pl.lit("down"))
    return days.join(later, on="outcome_date", how="left", maintain_order="left").with_columns(
        next_return=move, outcome=trend.when(move.is_not_null()).then(pl.lit("flat"))
    )
