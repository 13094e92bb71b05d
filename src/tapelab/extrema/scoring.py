"""A saved model's decisions and trades on new ticks."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from tapelab.extrema.decisions import decide
from tapelab.extrema.resume import Scope
from tapelab.extrema.saved import load
from tapelab.extrema.strategies import take
from tapelab.schemas.extrema import Decisions, Trades
from tapelab.schemas.records import Predictions


class Scores(NamedTuple):
    decisions: pl.DataFrame
    trades: pl.DataFrame  # closed on the days scored
    open_position: pl.DataFrame  # at the last price
    predictions: pl.DataFrame  # for the record: these decisions, and earlier ones whose outcome came now


def score_contracts(
    files: Mapping[str, bytes],
    scope: Scope,
    levels: Mapping[str, pl.DataFrame],
    features: Mapping[str, pl.DataFrame],
    orders: Mapping[str, pl.DataFrame],
) -> Scores:
    """Each contract is replayed from its first tick, so nothing depends on how its days were fed."""
    model, parts = load(files), []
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
            Scores(
                decisions=Decisions.build(decided.filter(new["time"])),
                trades=Trades.build(trades.filter(pl.when(unclosed).then(scored.rolled).otherwise(new["exit_time"]))),
                open_position=Trades.build(trades.filter(unclosed & (not scored.rolled))),
                predictions=_for_the_record(decided.filter(new["time"] | new["end_time"])),
            )
        )
    return Scores(*(pl.concat(tables) for tables in zip(*parts, strict=True)))


def _for_the_record(decided: pl.DataFrame) -> pl.DataFrame:
    kind = pl.when(kind=1).then(pl.lit("peak")).otherwise(pl.lit("trough"))
    rows = decided.with_columns(
        as_of="time",
        subject=pl.format("{} {} at {}", "contract", kind, "price"),
        prediction=pl.when("take").then(pl.lit("rebound")).otherwise(pl.lit("crossing")),
        outcome=pl.col("outcome").replace("live", None),
    )
    return Predictions.build(rows.unique(["as_of", "subject"], keep="first", maintain_order=True))
