"""The table of scored trades: each trade's attributes beside a network's score for it."""

import polars as pl

from tapelab.bellwether.attributes import VENUES
from tapelab.bellwether.stock_days import DaySpans, within
from tapelab.bellwether.windows import clock
from tapelab.schemas.bellwether import Influence
from tapelab.schemas.inputs import EQUITY_PRICE_UNITS


def attach_scores(tape: pl.DataFrame, scores: pl.DataFrame, symbol: str, etf: bool, spans: DaySpans) -> pl.DataFrame:
    """`scores` has a row for each trade of a complete window. Only `spans` are kept."""
    trades = tape.head(scores.height).with_columns(
        *scores.select("window", "position", "predicted", "influence"),
        *(column.head(scores.height) for column in clock(tape)),
        symbol=pl.lit(symbol),
        etf=etf,
        price=pl.col("price") / EQUITY_PRICE_UNITS,
        venue=pl.lit(pl.Series(list(VENUES), dtype=Influence.dtypes()["venue"])).gather(pl.col("venue")),
    )
    return Influence.build(trades.filter(within(spans)))
