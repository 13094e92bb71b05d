"""A saved model's decisions and trades on new ticks, and its rows for the record."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

import polars as pl

from tapelab.extrema.decisions import decide
from tapelab.extrema.fills import filled, sendable
from tapelab.extrema.model import Model, called
from tapelab.extrema.resume import Scope
from tapelab.extrema.rules import Strategy
from tapelab.own.code import Code
from tapelab.schemas.extrema import Decisions, Features, Levels, Orders, TickNumbers, Trades
from tapelab.schemas.records import ScoredDays, TradedPredictions
from tapelab.schemas.table import DataFrame

TICKS = ["peak", "sent", "free", "entry_tick", "exit_tick"]  # the columns that hold a tick's number


class ScoredStretch(NamedTuple):
    decisions: DataFrame[Decisions]
    trades: DataFrame[Trades]  # the last may be open, or closed by the stretch's end
    predictions: DataFrame[TradedPredictions]


class ScoredTables(NamedTuple):
    decisions: DataFrame[Decisions]
    trades: DataFrame[Trades]  # closed on the days scored
    open_position: DataFrame[Trades]  # at the newest price
    days: DataFrame[ScoredDays]  # this and the next are for the record
    predictions: DataFrame[TradedPredictions]


def score_stretch(
    files: Mapping[str, bytes],
    levels: DataFrame[Levels],
    features: DataFrame[Features],
    orders: DataFrame[Orders],
    numbers: DataFrame[TickNumbers],
    ended: bool,
    classifier: Code | None = None,
) -> ScoredStretch:
    """If the stretch has `ended`, a position is closed at its last price."""
    model = Model.load(files, classifier)
    decided = decide(model.classifier, model.card.fit, levels, features)
    order = decided.select("peak").join(orders, on="peak", validate="1:1", maintain_order="left")
    sent = pl.Series(sendable(*(column.to_numpy() for column in (order["sent"], order["free"], decided["take"]))))

    def renumbered(table: pl.DataFrame) -> pl.DataFrame:
        """`free` can be the row after the last."""
        number = numbers["number"].append(numbers["number"].tail(1) + 1)
        return table.with_columns(number.gather(table[name]).alias(name) for name in TICKS if name in table.columns)

    return ScoredStretch(
        Decisions.build(renumbered(decided)),
        Trades.build(renumbered(filled(order.filter(sent)))),
        _for_the_record(decided, order.with_columns(sent=sent), model.card.strategy, ended),
    )


def gather_scores(
    stretches: Sequence[ScoredStretch], closed_now: Sequence[bool], scope: Scope, to_record: list[date]
) -> ScoredTables:
    """`closed_now` says of each stretch but the last whether it is the input's days that end it."""

    def in_scope(time: str) -> pl.Expr:
        after = pl.col(time) > scope.after if scope.after else pl.col("day") >= scope.days[0]
        return after & (pl.col(time) < scope.before if scope.before else pl.lit(True))

    unclosed = pl.col("exit") == "end"
    closed = (
        one.trades.filter(pl.when(unclosed).then(now).otherwise(in_scope("exit_time")))
        for one, now in zip(stretches, [*closed_now, False], strict=True)
    )
    return ScoredTables(
        Decisions.concat(one.decisions.filter(in_scope("time")) for one in stretches),
        Trades.concat(closed),
        Trades.typed(stretches[-1].trades.filter(unclosed)),
        ScoredDays.build({"day": to_record, "series": [""] * len(to_record)}),
        TradedPredictions.concat(one.predictions.filter(pl.col("day").is_in(to_record)) for one in stretches),
    )


def _for_the_record(
    decided: pl.DataFrame, order: pl.DataFrame, strategy: Strategy, ended: bool
) -> DataFrame[TradedPredictions]:
    """A trade belongs to the day of its decision, whenever it closes. An open one counts at the last price, so that
    none drops out of the record when another model takes over.

    As many orders at random approaches of the same day and side would earn, on average, that share of all of theirs.
    """
    take, sent, kind = pl.col("take"), pl.col("sent"), pl.col("kind").replace_strict({1: "peak", -1: "trough"})
    closed = (pl.col("exit") != "none") & ((pl.col("exit") != "end") | ended)
    return TradedPredictions.build(
        decided.hstack(order.drop(*set(order.columns) & set(decided.columns))).with_columns(
            pl.when(sent & (pl.col("exit") != "none")).then(pl.col("direction", "entry_time", "entry_price", "profit")),
            pl.when(sent & closed).then(pl.col("exit_time", "exit_price", "exit")),
            series=pl.lit(""),
            as_of="time",
            subject=pl.format("{} {} at {}", "contract", kind, "price"),
            prediction=called(take, strategy),
            probability=pl.when(take).then("probability").otherwise(1 - pl.col("probability")),
            outcome=pl.col("outcome").replace("live", None),
            baseline_no_trading=0,
            baseline_random_approaches=(pl.col("profit") * sent.mean().over("day", "kind")).round(6),
        )
    )
