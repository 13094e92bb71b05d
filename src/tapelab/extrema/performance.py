"""The paper's Table 4, and Sharpe ratios of daily profit."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from tapelab.extrema.instruments import Instrument
from tapelab.extrema.rules import Terms
from tapelab.extrema.strategies import MODEL, daily_profit
from tapelab.schemas.extrema import Profits, Statistics, Trades
from tapelab.schemas.table import DataFrame

TRADING_DAYS = 252
HOUR = 3600


def pool_statistics(
    trades: Mapping[str, DataFrame[Trades]],
    profits: Mapping[str, DataFrame[Profits]],
    by_contract: Mapping[str, DataFrame[Statistics]],
    terms: Terms,
) -> DataFrame[Statistics]:
    """The paper's Table 4 under each fill model, then backtesting.py's statistics of each contract."""
    made, daily = Trades.concat(trades.values()), Profits.concat(profits.values())
    backtests = Statistics.concat(by_contract.values())
    hours = float(backtests.filter(fills=terms.fills, statistic="Duration [hours]")["value"].sum())
    rows = [
        {"source": "paper", "fills": fills, "scope": scope, "statistic": statistic, "value": value}
        for fills in terms.fill_models
        for scope, statistic, value in trade_statistics(
            made.filter(fills=fills), daily_profit(daily, MODEL, fills)["profit"], hours, terms.instrument
        )
    ]
    return Statistics.concat([Statistics.build(rows), backtests])


def in_currency(statistic: str, instrument: Instrument) -> str:
    """A statistic's name, in which `[$]` stands for money as it does in backtesting.py, with the instrument's sign."""
    return statistic.replace("[$]", f"[{instrument.sign}]")


def sharpe(daily: ArrayLike) -> float | None:
    """The yearly ratio, √252 × mean / standard deviation, of daily profits of shape (days,)."""
    profit = np.asarray(daily, dtype=float)
    if len(profit) < 2 or np.ptp(profit) == 0:
        return None
    return float(profit.mean() / profit.std(ddof=1) * math.sqrt(TRADING_DAYS))


def deflated_sharpe(daily: ArrayLike, tried: Sequence[float]) -> float | None:
    """The confidence that the true Sharpe ratio is above zero, given that it is the best of those `tried`.

    Bailey and López de Prado's deflated Sharpe ratio: it allows for skew and kurtosis, and must beat the
    highest ratio expected of as many worthless strategies. With r the daily ratio over T days and r₀ that
    highest one, it is Φ((r − r₀) √(T − 1) / √(1 − skew × r + (kurtosis − 1) / 4 × r²)).
    """
    profit = np.asarray(daily, dtype=float)
    yearly = sharpe(profit)
    if yearly is None or len(profit) < 3:
        return None
    ratio, by_luck = yearly / math.sqrt(TRADING_DAYS), 0.0
    if (trials := len(tried)) > 1:
        expected_best = (1 - np.euler_gamma) * ndtri(1 - 1 / trials) + np.euler_gamma * ndtri(1 - 1 / (trials * math.e))
        by_luck = np.std(tried, ddof=1) / math.sqrt(TRADING_DAYS) * expected_best
    standard = (profit - profit.mean()) / profit.std()
    variance = 1 - (standard**3).mean() * ratio + ((standard**4).mean() - 1) / 4 * ratio**2
    return float(ndtr((ratio - by_luck) * math.sqrt((len(profit) - 1) / variance))) if variance > 0 else None


def trade_statistics(
    trades: pl.DataFrame, daily: pl.Series, span_hours: float, instrument: Instrument
) -> list[tuple[str, str, float | None]]:
    """Scope, statistic and value. `span_hours` runs from the first tested tick to the last."""
    trades = trades.sort("exit_time", maintain_order=True).with_columns(
        hours=(pl.col("exit_time") - pl.col("entry_time")).dt.total_nanoseconds() / 1e9 / HOUR, won=pl.col("profit") > 0
    )
    profit, hours = pl.col("profit"), pl.col("hours")
    of_each_scope = {
        "Trades": pl.len(),
        "Commission [$]": pl.col("quantity").sum() * instrument.fee,
        "Highest net profit [$]": profit.max(),
        "Lowest net profit [$]": profit.min(),
        "Net profit [$]": profit.sum(),
        "Mean net profit [$]": profit.mean(),
        "Longest trade [hours]": hours.max(),
        "Time in the market [hours]": hours.sum(),
        "Mean time in a trade [minutes]": hours.mean() * 60,
        "Trades over an hour": (hours > 1).sum(),
    }
    equity = profit.cum_sum()
    overall = {
        "Time in the market [%]": 100 * hours.sum() / span_hours,
        "Profitable trades [%]": 100 * pl.col("won").mean(),
        "Standard deviation of daily profit [$]": pl.lit(daily.std()),
        "Mean daily profit [$]": pl.lit(daily.mean()),
        "Sharpe ratio": pl.lit(sharpe(daily)),
        "Greatest drawdown [$]": (equity.cum_max().clip(lower_bound=0) - equity).max(),
    }
    streaks = pl.col("won").rle()
    for word, won in (("winners", True), ("losers", False)):
        lengths = streaks.struct.field("len").filter(streaks.struct.field("value") == won)
        overall |= {f"Mean run of {word}": lengths.mean(), f"Longest run of {word}": lengths.max()}
    scopes = {
        "winners": trades.filter("won").select(**of_each_scope),
        "losers": trades.filter(~pl.col("won")).select(**of_each_scope),
        "all": trades.select(**of_each_scope | overall),
    }
    return [
        (scope, in_currency(statistic, instrument), value)
        for scope, table in scopes.items()
        for statistic, value in table.cast(pl.Float64).row(0, named=True).items()
    ]
