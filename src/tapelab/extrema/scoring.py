"""A saved model's decisions and trades on new ticks."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from tapelab.extrema.decisions import decide
from tapelab.extrema.model import Model
from tapelab.extrema.resume import Scope
from tapelab.extrema.strategies import take
from tapelab.schemas.extrema import Decisions, Features, Levels, Orders, Trades
from tapelab.schemas.records import Predictions
from tapelab.schemas.table import DataFrame


class ScoredTables(NamedTuple):
    decisions: DataFrame[Decisions]
    trades: DataFrame[Trades]  # closed on the days scored
    open_position: DataFrame[Trades]  # at the last price
    predictions: DataFrame[Predictions]  # for the record: these decisions, and earlier ones whose outcome came now


def score_contracts(
    files: Mapping[str, bytes],
    scope: Scope,
    levels: Mapping[str, DataFrame[Levels]],
    features: Mapping[str, DataFrame[Features]],
    orders: Mapping[str, DataFrame[Orders]],
) -> ScoredTables:
    """Each contract is replayed from its first tick, so nothing depends on how its days were fed."""
    model, parts = Model.load(files), []
    for scored in scope.contracts:
        contract = scored.front.contract
        decided = decide(model.classifier, model.card.fit, levels[contract], features[contract])
        trades = take(orders[contract], decided.filter("take"))
        new = {
            name: pl.col(name) > scored.after if scored.after else pl.col(name).is_not_null()
            for name in ("time", "end_time", "exit_time")
        }
        unclosed = pl.col("exit") == "end"
        parts.append(
            ScoredTables(
                decisions=Decisions.build(decided.filter(new["time"])),
                trades=Trades.build(trades.filter(pl.when(unclosed).then(scored.rolled).otherwise(new["exit_time"]))),
                open_position=Trades.build(trades.filter(unclosed & (not scored.rolled))),
                predictions=_for_the_record(decided.filter(new["time"] | new["end_time"])),
            )
        )
    decisions, closed, still_open, predictions = zip(*parts, strict=True)
    return ScoredTables(
        Decisions.concat(decisions), Trades.concat(closed), Trades.concat(still_open), Predictions.concat(predictions)
    )


def _for_the_record(decided: pl.DataFrame) -> DataFrame[Predictions]:
    kind = pl.when(kind=1).then(pl.lit("peak")).otherwise(pl.lit("trough"))
    rows = decided.with_columns(
        as_of="time",
        subject=pl.format("{} {} at {}", "contract", kind, "price"),
        prediction=pl.when("take").then(pl.lit("rebound")).otherwise(pl.lit("crossing")),
        outcome=pl.col("outcome").replace("live", None),
    )
    return Predictions.build(rows.unique(["as_of", "subject"], keep="first", maintain_order=True))
