"""The trades and daily profits of the model and of its baselines, one contract at a time."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl

from tapelab.extrema.fills import filled, one_position
from tapelab.extrema.rules import Terms
from tapelab.schemas.extrema import Orders, Predictions, Profits, Shuffled, Trades
from tapelab.schemas.table import DataFrame

MODEL = "model"
EVERY = "every approach"
WHOLE = "every approach on its own"  # on training days too, and with no limit on positions
SHUFFLED = "shuffled labels"
HOLD = "buy and hold"
LESS_DRIFT = "model less drift"


class Traded(NamedTuple):
    trades: DataFrame[Trades]  # the headline model's, under each of the three fill models
    profits: DataFrame[Profits]


def trade_predictions(
    orders: DataFrame[Orders], predictions: Mapping[str, DataFrame[Predictions]], days: Sequence[date], terms: Terms
) -> Traded:
    """The model on the contract's test `days`: the headline under every assumption, then each rebound size."""
    by_fills, taken = _by_fills(orders, terms), pl.concat(predictions.values()).filter("take")
    trades = {fills: take(own, taken.filter("headline")) for fills, own in by_fills.items()}
    profits = [by_day(made, days, MODEL, fills) for fills, made in trades.items()] + [
        by_day(take(by_fills[fills], taken.filter(rebound_size=size)), days, MODEL, fills, size)
        for size in terms.rebound_sizes
        for fills in ("paper", terms.fills)
    ]
    return Traded(Trades.concat(trades[fills] for fills in terms.fill_models), Profits.build(pl.concat(profits)))


def trade_baselines(
    orders: DataFrame[Orders],
    predictions: Mapping[str, DataFrame[Predictions]],
    shuffled: Mapping[str, DataFrame[Shuffled]],
    days: Sequence[date],
    all_days: Sequence[date],
    terms: Terms,
    shuffles: int,
) -> DataFrame[Profits]:
    """`days` are the tested ones among the contract's `all_days`, if it has any."""
    by_fills, largest = _by_fills(orders, terms), terms.rebound_sizes[-1]
    profits = [
        by_day(filled(own.filter(rebound_size=largest)), all_days, WHOLE, fills, largest)
        for fills, own in by_fills.items()
    ]
    if predictions:
        every, at_random, real = pl.concat(predictions.values()), pl.concat(shuffled.values()), by_fills[terms.fills]
        for fills, own in by_fills.items():
            profits.append(by_day(take(own, every.filter("headline")), days, EVERY, fills))
        for size in terms.rebound_sizes:
            profits.append(by_day(take(real, every.filter(rebound_size=size)), days, EVERY, terms.fills, size))
        for one in range(1, shuffles + 1):
            profits.append(by_day(take(real, at_random.filter(shuffle=one)), days, f"{SHUFFLED} {one}", terms.fills))
    return Profits.build(pl.concat(profits))


def take(orders: pl.DataFrame, approaches: pl.DataFrame) -> pl.DataFrame:
    return one_position(orders.join(approaches, on=["peak", "rebound_size"], how="semi"))


def daily_profit(profits: pl.DataFrame, strategy: str, fills: str, rebound_size: int | None = None) -> pl.DataFrame:
    """A `rebound_size` of None is the headline's."""
    return profits.filter(pl.col("rebound_size").eq_missing(rebound_size), strategy=strategy, fills=fills).sort("day")


def _by_fills(orders: pl.DataFrame, terms: Terms) -> dict[str, pl.DataFrame]:
    return {fills: orders.filter(fills=fills) for fills in terms.ladder}


def by_day(trades: pl.DataFrame, days: Sequence[date], name: str, fills: str, size: int | None = None) -> pl.DataFrame:
    """The `Profits` rows of one strategy's trades."""
    day = np.searchsorted(np.array(days, "M8[D]"), trades["day"].to_numpy())
    count, profit = (np.bincount(day, weights, len(days)) for weights in (None, trades["profit"].to_numpy()))
    columns = {"strategy": name, "rebound_size": size, "fills": fills, "day": days, "trades": count}
    return pl.DataFrame(columns | {"profit": profit.round(6)}, schema=Profits.dtypes())
