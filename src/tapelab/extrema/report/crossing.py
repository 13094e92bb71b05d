"""The crossing strategy's part of the report."""

from collections.abc import Mapping, Sequence

import polars as pl

from tapelab.extrema.card import ReboundFit
from tapelab.extrema.performance import sharpe
from tapelab.extrema.report.contributions import shap_sections
from tapelab.extrema.report.controls import baselines_section, controls_section
from tapelab.extrema.report.money import money_table
from tapelab.extrema.report.precision import model_section, settled_touches
from tapelab.extrema.report.totals import totals
from tapelab.extrema.rules import Terms
from tapelab.extrema.strategies import EVERY, MODEL, daily_profit
from tapelab.report.model import MISSING, Comparison, Report, Section, cell
from tapelab.report.style import styled
from tapelab.schemas.extrema import Placebos, Predictions, Profits, Shap, Trades
from tapelab.schemas.table import DataFrame


@styled
def write_crossing_report(
    fits: Mapping[str, Sequence[ReboundFit]],
    predictions: Mapping[str, DataFrame[Predictions]],
    shap: Mapping[str, DataFrame[Shap]],
    profits: Mapping[str, DataFrame[Profits]],
    placebos: DataFrame[Placebos],
    trades: Mapping[str, DataFrame[Trades]],
    terms: Terms,
    seed: int,
) -> Report:
    """What the study's report adds for the crossing. Its counts and metrics are named `crossing_…`."""
    touches, daily = settled_touches(predictions, terms), pl.concat(profits.values())
    made = Trades.concat(part.filter(fills=terms.fills) for part in trades.values())
    shared = [
        *([controls_section(daily, placebos, made, terms, seed)] if placebos.height else []),
        *([baselines_section(daily, terms, seed)] if EVERY in daily["strategy"] else []),
        model_section(fits, touches, terms),
        *shap_sections(shap, predictions, terms, seed),
    ]
    counts, metrics = totals(touches, daily, terms)
    profit = metrics["net_profit"]
    headline = {
        "test precision": cell(metrics["precision"], ".1%"),
        "share of all test touches": cell(metrics["base_rate"], ".1%"),
        f"trades, {terms.fills} fills": cell(None if profit is None else counts["trades_made"]),
        f"net profit, {terms.fills} fills": MISSING if profit is None else terms.instrument.money(profit),
    }
    return Report(
        title="The crossing strategy",
        counts={f"crossing_{name}": count for name, count in counts.items()},
        metrics={f"crossing_{name}": value for name, value in metrics.items()},
        headline=[Comparison(measure=f"Crossings: {measure}", here=here) for measure, here in headline.items()],
        sections=[
            _introduction(daily, terms),
            *(section.model_copy(update={"title": f"Crossings: {section.title.lower()}"}) for section in shared),
        ],
    )


def _introduction(profits: pl.DataFrame, terms: Terms) -> Section:
    text = (
        "The sections above trade for a rebound, as the paper does. This strategy takes the other side of the same "
        "approaches, with models of its own. It sends a stop order that a trade through the level sets off, and only "
        f"such a trade counts as a touch here. The order then takes {terms.latency_ms:g} ms to reach the market and "
        f"pays the spread. The target lies the crossing size beyond the level, and the stop {terms.levels.stop} ticks "
        "back from it. The break-even lines leave that spread out, so a precision just above them still loses."
    )
    by_fills = {fills: daily_profit(profits, MODEL, fills) for fills in terms.ladder}
    rows = [
        {"fills": fills, "trades": daily["trades"].sum(), "net_profit_($)": daily["profit"].sum()}
        | {"Sharpe": sharpe(daily["profit"])}
        for fills, daily in by_fills.items()
        if daily.height
    ]
    caption = "The same decisions under each fill model. Paper fills pay no spread and wait for nothing."
    table = money_table(pl.DataFrame(rows), caption, terms.instrument, {"net_profit_($)": "+,.0f", "Sharpe": "+.2f"})
    return Section(title="The crossing strategy", text=text, items=[table] if rows else [])
