"""The contracts' results, pooled: the statistics and the verdict."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from tapelab.extrema.judgement import judge_profits
from tapelab.extrema.performance import trade_statistics
from tapelab.extrema.strategies import EVERY, MODEL, daily_profit
from tapelab.extrema.walk import TOUCHED
from tapelab.schemas.extrema import Predictions, Selection, Shap, Statistics
from tapelab.verdict import Verdict


class Learned(NamedTuple):
    predictions: pl.DataFrame
    selection: pl.DataFrame
    shap: pl.DataFrame


def nothing_learned() -> Learned:
    """Empty tables, so that a run with too little data leaves the same files as any other."""
    return Learned(Predictions.build([]), Selection.build([]), Shap.build([]))


def conclude(
    profits: Mapping[str, pl.DataFrame], predictions: Mapping[str, pl.DataFrame], fills: str, seed: int
) -> Verdict:
    pooled = pl.concat(profits.values())
    model, every = (daily_profit(pooled, strategy, fills)["profit"] for strategy in (MODEL, EVERY))
    touches = sum(part.filter("headline", TOUCHED).height for part in predictions.values())
    return judge_profits(model, every, touches, fills, seed)


def pool_statistics(
    trades: Mapping[str, pl.DataFrame],
    profits: Mapping[str, pl.DataFrame],
    by_contract: Mapping[str, pl.DataFrame],
    fill_models: Sequence[str],
    fee: float,
) -> pl.DataFrame:
    """The paper's Table 4 under each fill model, then backtesting.py's statistics of each contract."""
    if not by_contract:
        return Statistics.build([])
    made, daily, backtests = (pl.concat(parts.values()) for parts in (trades, profits, by_contract))
    hours = float(backtests.filter(fills=fill_models[0], statistic="Duration [hours]")["value"].sum())
    rows = [
        {"source": "paper", "fills": fills, "scope": scope, "statistic": statistic, "value": value}
        for fills in fill_models
        for scope, statistic, value in trade_statistics(
            made.filter(fills=fills), daily_profit(daily, MODEL, fills)["profit"], hours, fee
        )
    ]
    return pl.concat([Statistics.build(rows), backtests])
