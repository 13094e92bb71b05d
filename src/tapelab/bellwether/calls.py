"""Each predictor's call on each window."""

from collections.abc import Mapping

import polars as pl

from tapelab.bellwether.baselines import REGRESSORS
from tapelab.bellwether.card import Baselines, Rules
from tapelab.bellwether.stock_days import DaySpans, day_of, symbol_of, within
from tapelab.schemas.bellwether import Calls
from tapelab.schemas.records import Predictions


def call_windows(
    stock_day: str,
    labels: pl.DataFrame,
    spans: DaySpans,
    predictions: pl.DataFrame,
    paper_predictions: pl.DataFrame | None,
    baselines: Baselines,
) -> pl.DataFrame:
    symbol = symbol_of(stock_day)
    own = baselines.by_symbol.get(symbol, baselines.pooled)
    split = pl.coalesce(pl.when(within({name: span})).then(pl.lit(name)) for name, span in spans.items())
    calls = labels.with_columns(
        symbol=pl.lit(symbol),
        split=split,
        # A day that is split by time has its test windows last.
        after_training=(split == "test") & (day_of(stock_day) >= baselines.fitted_until),
        probability=predictions["probability"],
        network=predictions["predicted"],
        paper_network=None if paper_predictions is None else paper_predictions["predicted"],
        majority=baselines.pooled.majority,
        bounce=pl.col("midpoint_gap") > 0,
        logistic=_logistic(baselines.pooled),
        symbol_majority=own.majority,
        symbol_logistic=_logistic(own),
    )
    return Calls.build(calls.drop_nulls("split"))


def _logistic(rules: Rules) -> pl.Expr:
    return sum((weight * REGRESSORS[name] for name, weight in rules.weights.items()), pl.lit(rules.intercept)) > 0


def calls_to_record(calls: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """The network's calls on the days after its training, as the dated record keeps them."""
    words = {True: "up", False: "down"}
    unseen = pl.concat([Calls.build([]), *(day.filter("after_training") for day in calls.values())])
    return Predictions.build(
        unseen.with_columns(
            as_of="end",
            subject=pl.format("{} window {}", "symbol", "window"),
            prediction=pl.col("network").replace_strict(words, return_dtype=pl.String),
            outcome=pl.col("up").replace_strict(words, default=None, return_dtype=pl.String),
        )
    )
