"""How each day differs from the days before it. With these columns a forecast needs no row but its own."""

import polars as pl

from tapelab.chain.features import FAMILIES
from tapelab.schemas.chain import NetworkFeatures, NetworkMoves, RecentPrices

USUAL_DAYS = 28  # whole weeks, so that the mean holds every weekday equally often
LEAST_USUAL_DAYS = 21


def recent_prices(prices: pl.DataFrame) -> pl.DataFrame:
    """Windows count candles, and a row is null until its window is full."""
    move = pl.col("close").log().diff()
    return RecentPrices.build(
        prices.select(
            "date",
            return_today=move,
            **{f"return_lag_{lag}": move.shift(lag) for lag in (1, 2, 3, 4)},
            **{f"return_{days}": pl.col("close").log().diff(days) for days in (7, 14, 30)},
            **{f"absolute_return_{days}": move.abs().rolling_mean(days) for days in (7, 21, 60)},
            volume_excess=excess(pl.col("volume").log1p()),
        )
    )


def network_moves(network: pl.DataFrame) -> pl.DataFrame:
    """`network` has a row for every calendar day. A chain grows, so the news is often in a move and not in a level."""
    levels = {name: network_level(name) for name in FAMILIES["network"]}
    changes = {f"{name}_change": level.diff() for name, level in levels.items()}
    excesses = {f"{name}_excess": excess(level) for name, level in levels.items()}
    return NetworkMoves.build(network.select("date", **changes, **excesses))


def network_level(name: str) -> pl.Expr:
    """A network property, or log(1 + it) if it is a count."""
    return pl.col(name).log1p() if NetworkFeatures.dtypes()[name] == pl.Int64 else pl.col(name)


def excess(values: pl.Expr) -> pl.Expr:
    return values - values.shift().rolling_mean(USUAL_DAYS, min_samples=LEAST_USUAL_DAYS)
