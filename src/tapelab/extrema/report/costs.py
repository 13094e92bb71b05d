"""Profit against the size of an order, its latency and the fee."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl
from matplotlib.ticker import StrMethodFormatter

from tapelab.extrema.costs import break_even
from tapelab.extrema.report.money import money_table
from tapelab.extrema.rules import Terms
from tapelab.report.model import Figure, Report, Section, Table
from tapelab.report.style import COLOURS, GREY, new_figure, styled
from tapelab.schemas.extrema import Costs
from tapelab.schemas.table import DataFrame

HOW_SIZE_FILLS = {
    "exact": "A limit order gets what trades with the orders behind it or through its price, and a market order moves "
    "through the book that was there.",
    "queue": "A limit order gets what trades after the size ahead of it or through its price. The book is known only "
    "at its best quotes, so a market order takes each further price to hold as much as they lately have.",
    "through": "A limit order gets what trades through its price. With no book, a market order takes each price to "
    "hold what a tick has lately traded, which is a rough guess.",
}


class Term(NamedTuple):
    label: str
    used: float
    written: Callable[[float], str]


@styled
def write_costs_report(costs: DataFrame[Costs], terms: Terms) -> Report:
    """One strategy's section, to be added to the study's report."""
    if not costs["trades"].sum():
        return Report(title="", counts={})
    instrument = terms.instrument
    varied = {
        "order_size": Term("Contracts an order", instrument.order_size, lambda size: f"{size:,.0f}"),
        "latency_ms": Term("Latency", terms.latency_ms, lambda delay: f"{delay:,.0f} ms"),
        "fee": Term("Fee a round trip", instrument.fee, lambda fee: instrument.money(fee, 2)),
    }
    ends = pl.DataFrame(
        {"term": term.label, "in this run": term.written(term.used), "breaks even": _end(costs.filter(term=name), term)}
        for name, term in varied.items()
    )
    sizes = costs.filter(term="order_size").select(
        pl.col("value").cast(pl.Int64).alias("contracts_an_order"),
        "trades",
        (pl.col("contracts") / pl.col("trades") / pl.col("value")).alias("share_filled"),
        pl.col("profit").alias("net_profit_($)"),
        (pl.col("profit") / pl.col("contracts")).alias("per_contract_($)"),
    )
    formats = {"share_filled": ".0%", "net_profit_($)": "+,.0f", "per_contract_($)": "+,.2f"}
    text = (
        f"The {terms.strategy} model’s decisions on the test days, traded again under {terms.fills} fills with one "
        "term changed at a time. These sums have no controls, so a profit here is no finding."
        f"\n\n{HOW_SIZE_FILLS[terms.fills]} Nobody is taken to react to an order, which flatters large ones."
    )
    items: list[Figure | Table] = [
        _curves(costs, varied, terms),
        Table.of(ends, "Where net profit first falls to zero."),
        money_table(sizes, "By the size of the order.", instrument, formats),
    ]
    title = f"Size, latency and fee: the {terms.strategy}"
    return Report(title="", counts={}, sections=[Section(title=title, text=text, items=items)])


def _end(costs: pl.DataFrame, term: Term) -> str:
    if (value := break_even(costs)) is not None:
        return f"at about {term.written(value)}"
    if costs["profit"][0] <= 0:
        return f"no profit even at {term.written(costs['value'][0])}"
    return f"not by {term.written(costs['value'][-1])}"


def _curves(costs: pl.DataFrame, varied: dict[str, Term], terms: Terms) -> Figure:
    figure, panels = new_figure(1, len(varied), height=3.0, sharey=True)
    for axes, (name, term) in zip(panels, varied.items(), strict=True):
        rows = costs.filter(term=name)
        axes.plot(rows["value"], rows["profit"] / rows["contracts"], marker="o", markersize=4, color=COLOURS[0])
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.axvline(term.used, color=GREY, linewidth=0.8, linestyle=":")
    panels[0].set(xscale="log", xlabel="Contracts an order", ylabel=f"Profit a contract ({terms.instrument.sign})")
    panels[1].set_xscale("symlog", linthresh=10, linscale=0.5)
    panels[1].set(xlabel="Latency (ms)", xlim=(-2, 1.5 * costs.filter(term="latency_ms")["value"][-1]))
    panels[2].set(xlabel=f"Fee a round trip ({terms.instrument.sign})")
    for axis in (panels[0].xaxis, panels[1].xaxis):
        axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    return Figure.of(figure, "Net profit for each contract that was filled. Dotted lines are this run’s terms.")
