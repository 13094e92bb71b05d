"""The report of `score`."""

import polars as pl

from tapelab.extrema.card import ExtremaCard
from tapelab.extrema.report.money import money_table
from tapelab.extrema.resume import Scope
from tapelab.report.model import Comparison, Figure, Report, Section, Table
from tapelab.report.style import GREY, new_figure, styled
from tapelab.schemas.extrema import Decisions, Trades
from tapelab.schemas.table import DataFrame

LATEST = 100  # rows shown; the tables hold all


@styled
def write_score_report(
    card: ExtremaCard,
    scope: Scope,
    decisions: DataFrame[Decisions],
    trades: DataFrame[Trades],
    open_position: DataFrame[Trades],
) -> Report:
    instrument = scope.terms.instrument
    items: list[Figure | Table] = [_profit_curve(trades, instrument.sign)] if trades.height > 1 else []
    for rows, caption in (
        (open_position, "The open position, at the newest price."),
        (trades, "The latest closed trades."),
    ):
        if rows.height:
            items.append(
                money_table(
                    _readable(rows.reverse().head(LATEST)),
                    caption,
                    instrument,
                    {"profit_($)": "+,.2f"} | _prices(card, "entry", "exit"),
                )
            )
    if decisions.height:
        kind = pl.col("kind").replace_strict({1: "peak", -1: "trough"})
        shown = (
            decisions.reverse()
            .head(LATEST)
            .select("contract", pl.col("time").alias("time_(UTC)"), kind, "price", "probability", "take")
        )
        items.append(Table.of(shown, "The latest decisions.", {"probability": ".3f"} | _prices(card, "price")))
    totals = {
        "Approaches taken": f"{decisions['take'].sum():,} of {decisions.height:,}",
        "Closed trades": f"{trades.height:,}",
        f"Net profit, {scope.terms.fills} fills": instrument.money(float(trades["profit"].sum())),
        "Open position": _readable(open_position)["direction"][0] if open_position.height else "none",
    }
    return Report(
        title=f"Decisions and trades from {scope.days[0]} to {scope.days[-1]}",
        counts={
            "trades_read": scope.trades_read,
            "days_scored": len(scope.days),
            "days_resumed": scope.days_resumed,
            "approaches": decisions.height,
            "approaches_taken": int(decisions["take"].sum()),
            "trades_made": trades.height,
        },
        scored_days=(scope.days[0], scope.days[-1]),
        metrics={"net_profit": round(trades["profit"].sum(), 2)},
        headline=[Comparison(measure=measure, here=value) for measure, value in totals.items()],
        sections=[Section(title="Decisions and trades", text="\n\n".join(_notes(card, scope)), items=items)],
    )


def _notes(card: ExtremaCard, scope: Scope) -> list[str]:
    notes = [
        f"The model was trained on {card.trained_on}. It takes an approach when a {card.strategy} of "
        f"{card.fit.rebound_size} ticks has a probability above {card.fit.threshold:g}. "
        f"Trades have {scope.terms.fills} fills."
    ]
    if scope.terms.fills != card.fills:
        notes.append(f"The model was tested under {card.fills} fills.")
    if scope.days_resumed:
        notes.append(
            "Levels and any open position go on from the ticks of the days before, which this store kept when it "
            "scored them. --no-resume uses the input alone."
        )
    elif scope.after is None:
        notes.append(f"No earlier ticks were at hand, so there are no levels before tick {card.levels.window:,}.")
    if scope.before:
        notes.append("Later days had been scored already. Their record and the open position follow this input too.")
    if scope.joined:
        notes.append(
            f"An earlier scoring gave other hours of {', '.join(map(str, scope.joined))}, and they are used too. If "
            "they were wrong, take the day back with `tapelab record withdraw` and score it again."
        )
    if scope.skipped:
        notes.append(
            f"The store has no ticks of {', '.join(map(str, scope.skipped))}. If the market was open, levels and "
            "positions were carried over the hole. Scoring the missing days mends the record."
        )
    if seen := [day for day in scope.days if day <= card.data_end]:
        notes.append(
            f"{len(seen):,} of these days are not after the model’s own data, which ends on {card.data_end}. "
            "Their profit is no test of it, and the record leaves them out."
        )
    return notes


def _prices(card: ExtremaCard, *columns: str) -> dict[str, str]:
    decimals = f"{card.instrument.tick_size:.9f}".rstrip("0").partition(".")[2]
    return dict.fromkeys(columns, f",.{len(decimals)}f")


def _readable(trades: pl.DataFrame) -> pl.DataFrame:
    return trades.select(
        "contract",
        pl.col("direction").replace_strict({1: "long", -1: "short"}),
        pl.col("entry_time").alias("entered_(UTC)"),
        pl.col("entry_price").alias("entry"),
        pl.col("exit_time").alias("left_(UTC)"),
        pl.col("exit_price").alias("exit"),
        pl.col("exit").alias("by"),
        pl.col("profit").alias("profit_($)"),
    )


def _profit_curve(trades: pl.DataFrame, sign: str) -> Figure:
    figure, axes = new_figure(height=2.6)
    axes.step(trades["exit_time"].to_numpy(), trades["profit"].cum_sum(), where="post")
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set(xlabel="Time (UTC)", ylabel=f"Net profit ({sign})")
    return Figure.of(figure, "Profit of the closed trades, after fees.")
