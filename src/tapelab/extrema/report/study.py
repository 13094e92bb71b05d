"""The study's report."""

from collections.abc import Mapping, Sequence

import polars as pl

from tapelab.extrema.card import ReboundFit
from tapelab.extrema.performance import sharpe
from tapelab.extrema.report.assumptions import assumptions_section
from tapelab.extrema.report.contributions import shap_sections
from tapelab.extrema.report.controls import baselines_section, controls_section
from tapelab.extrema.report.data import COUNTS, count_levels, data_section
from tapelab.extrema.report.precision import model_section, settled_touches
from tapelab.extrema.report.profits import backtest_section
from tapelab.extrema.report.totals import totals
from tapelab.extrema.rolls import Calendar
from tapelab.extrema.rules import Terms
from tapelab.extrema.strategies import EVERY, HOLD, MODEL, daily_profit
from tapelab.report.model import MISSING, Comparison, Report, Table, cell
from tapelab.report.style import styled
from tapelab.schemas.extrema import Levels, Placebos, Predictions, Profits, Shap, Statistics, Ticks, Trades
from tapelab.schemas.table import DataFrame
from tapelab.statistics.findings import Verdict

SHARPE_DAYS = 20  # a yearly ratio from fewer says nothing
TITLE = "Will price rebound from a recent extreme or cross it, and does trading that pay?"


@styled
def write_report(
    verdict: Verdict,
    calendar: Calendar,
    ticks: Mapping[str, int],
    sample: DataFrame[Ticks],
    levels: Mapping[str, DataFrame[Levels]],
    fits: Mapping[str, Sequence[ReboundFit]],
    predictions: Mapping[str, DataFrame[Predictions]],
    shap: Mapping[str, DataFrame[Shap]],
    profits: Mapping[str, DataFrame[Profits]],
    placebos: DataFrame[Placebos],
    trades: Mapping[str, DataFrame[Trades]],
    statistics: DataFrame[Statistics],
    terms: Terms,
    seed: int,
    additions: Sequence[Report] = (),
) -> Report:
    """`ticks` counts each contract's; `sample` holds those of the first.

    The rest is about the paper's rebound strategy, and `additions` are the parts that go beyond it.
    """
    counted = count_levels(levels, terms.rebound_sizes)
    touches = settled_touches(predictions, terms)
    daily = pl.concat(profits.values())
    made = Trades.concat(part.filter(fills=terms.fills) for part in trades.values())
    sections = [
        *([controls_section(daily, placebos, made, terms, seed)] if placebos.height else []),
        assumptions_section(daily, terms),
        *([baselines_section(daily, terms, seed)] if EVERY in daily["strategy"] else []),
        *([backtest_section(daily, statistics, terms)] if predictions else []),
        data_section(calendar, ticks, counted, sample, levels[calendar.fronts[0].contract], terms),
        model_section(fits, touches, terms),
        *shap_sections(shap, predictions, terms, seed),
    ]
    tested, metrics = totals(touches, daily, terms)
    largest = counted.filter(rebound_size=terms.rebound_sizes[-1]).select(COUNTS).sum().row(0, named=True)
    left_out = pl.DataFrame({"reason": list(calendar.left_out), "trades": list(calendar.left_out.values())})
    left_out = left_out.filter(pl.col("trades") > 0)
    test_days = daily_profit(daily, MODEL, terms.fills)["day"]
    return Report(
        title=TITLE,
        verdict=verdict,
        counts={"trades_read": calendar.trades_read, "ticks": sum(ticks.values()), **largest, **tested}
        | {name: count for one in additions for name, count in one.counts.items()},
        metrics=metrics | {name: value for one in additions for name, value in one.metrics.items()},
        headline=_beside_the_paper(metrics, daily, terms) + [row for one in additions for row in one.headline],
        sections=sections + [section for one in additions for section in one.sections],
        left_out=[Table.of(left_out, "Trades that were read but are in no tick.")] if left_out.height else [],
        test_days=(test_days[0], test_days[-1]) if len(test_days) else None,
        data_end=calendar.fronts[-1].days[-1],
    )


def _beside_the_paper(metrics: Mapping[str, float | None], profits: pl.DataFrame, terms: Terms) -> list[Comparison]:
    money = terms.instrument.money
    rows = [
        Comparison(
            measure="Rebounds among the test touches that the model took (precision)",
            here=cell(metrics["precision"], ".1%"),
        ),
        Comparison(measure="Rebounds among all test touches", here=cell(metrics["base_rate"], ".1%")),
    ]
    for fills, words in ((terms.fills, f"{terms.fills} fills (the verdict’s)"), ("paper", "the paper’s fills")):
        daily = daily_profit(profits, MODEL, fills)
        trades, total = int(daily["trades"].sum()), float(daily["profit"].sum())
        measures = {
            "Trades": ("6,378", cell(trades if daily.height else None)),
            "Net profit": ("$91,999", money(total) if daily.height else MISSING),
            "Sharpe ratio": (
                "6.32",
                cell(sharpe(daily["profit"]), ".2f") if len(daily) >= SHARPE_DAYS else "too few days",
            ),
        }
        rows += [
            Comparison(measure=f"{name}, {words}", paper=paper if fills == "paper" else MISSING, here=here)
            for name, (paper, here) in measures.items()
        ]
    ours, papers = (daily_profit(profits, MODEL, fills)["profit"] for fills in (terms.fills, "paper"))
    if len(ours):
        overstated = money(float(papers.sum()) - float(ours.sum()))
        rows.append(Comparison(measure="Profit that the paper’s fills add to the verdict’s", here=overstated))
    held = daily_profit(profits, HOLD, terms.fills)["profit"]
    return [*rows, Comparison(measure="Buy and hold", here=money(float(held.sum())) if len(held) else MISSING)]
