"""The ticks and levels: the paper's Table 2 and Figures 4 and 5."""

from collections.abc import Mapping

import polars as pl

from tapelab.extrema.features import BOOK_FEATURES
from tapelab.extrema.rolls import Calendar
from tapelab.extrema.rules import Terms
from tapelab.extrema.walk import TOUCHED
from tapelab.report.charts import legend_above, name_ticks
from tapelab.report.model import Figure, Section, Table
from tapelab.report.style import COLOURS, GREY, MARKERS, new_figure

SAMPLE_TICKS = 2500
COUNTS = ["levels", "approaches", "touches", "rebounds"]


def count_levels(levels: Mapping[str, pl.DataFrame], sizes: tuple[int, ...]) -> pl.DataFrame:
    """A row for each contract and rebound size."""
    return pl.concat(
        part.filter(rebound_size=size).select(
            contract=pl.lit(contract),
            rebound_size=size,
            levels=pl.len(),
            approaches=pl.col("approached").count(),
            touches=pl.col("touched").count(),
            rebounds=(pl.col("outcome") == "rebound").sum(),
            settled=TOUCHED.sum(),
        )
        for contract, part in levels.items()
        for size in sizes
    )


def data_section(
    calendar: Calendar,
    ticks: Mapping[str, int],
    counted: pl.DataFrame,
    sample: pl.DataFrame,
    sample_levels: pl.DataFrame,
    terms: Terms,
) -> Section:
    contracts = pl.DataFrame(
        {
            "contract": front.contract,
            "first_day": front.days[0],
            "last_day": front.days[-1],
            "trading_days": len(front.days),
            "trades": front.trades,
            "ticks": ticks[front.contract],
        }
        for front in calendar.fronts
    )
    sizes = pl.col("rebound_size")
    totals = (
        counted.group_by(sizes, maintain_order=True)
        .agg(pl.col(*COUNTS, "settled").sum())
        .with_columns(
            rebound_rate=pl.col("rebounds") / pl.col("settled"),
            random_walk=pl.Series(map(terms.random_walk, terms.rebound_sizes)),
            break_even=pl.Series(map(terms.break_even, terms.rebound_sizes)),
        )
        .drop("settled")
    )
    text = "A tick is everything between two changes of the trade price. Levels are found from past ticks alone."
    if not calendar.book:
        text += f" The input lacks the book’s sizes, so {', '.join(BOOK_FEATURES)} and queue fills are left out."
    shares = dict.fromkeys(["rebound_rate", "random_walk", "break_even"], ".1%")
    items: list[Figure | Table] = [
        Table.of(contracts, "Ticks of each contract while it is the front one (the paper’s Table 2)."),
        Table.of(totals, "Levels and what became of them. The rebound rate is of the touches that settled.", shares),
    ]
    if sample_levels.height:
        items.append(_sample(sample, sample_levels, terms))
    if len(ticks) > 1:
        items.append(_per_contract(counted, ticks, terms))
    return Section(title="Ticks and levels", text=text, items=items)


def _sample(ticks: pl.DataFrame, levels: pl.DataFrame, terms: Terms) -> Figure:
    first = max(int(levels["left"][0]) - 100, 0)
    shown = ticks[first : first + max(SAMPLE_TICKS, int(levels["right"][0]) - first + 100)]
    last, tick_size = first + shown.height, terms.instrument.tick_size
    levels = levels.filter(pl.col("left") >= first, pl.col("right") < last, rebound_size=levels["rebound_size"].max())
    figure, axes = new_figure(height=3.4)
    axes.plot(range(first, last), shown["price"] * tick_size, color=GREY, linewidth=0.6, label="Price")
    for kind, name, marker, colour in ((1, "Peak", "v", COLOURS[1]), (-1, "Trough", "^", COLOURS[0])):
        of_kind = levels.filter(kind=kind)
        base = of_kind["price"] - kind * of_kind["prominence"] * tick_size
        axes.plot(of_kind["peak"], of_kind["price"], marker, color=colour, markersize=7, linestyle="", label=name)
        axes.hlines(base, of_kind["left"], of_kind["right"], color=colour, label=f"{name}’s width")
        axes.vlines(of_kind["peak"], base, of_kind["price"], color=colour, linestyle=":", linewidth=1)
    axes.set(xlabel="Tick", ylabel="Price (points)")
    legend_above(figure)
    return Figure.of(figure, f"Ticks from {shown['day'][0]}, with the levels, their widths and prominences (Figure 4).")


def _per_contract(counted: pl.DataFrame, ticks: Mapping[str, int], terms: Terms) -> Figure:
    figure, (left, right) = new_figure(1, 2, width_ratios=[2, 1])
    largest = counted.filter(rebound_size=terms.rebound_sizes[-1])
    left.plot(largest["levels"], "k-", marker="*", markersize=7, label="Levels")
    for number, size in enumerate(terms.rebound_sizes):
        rebounds = counted.filter(rebound_size=size)["rebounds"]
        left.plot(rebounds, marker=MARKERS[number % len(MARKERS)], label=f"Rebounds of {size}")
    right.bar(range(len(ticks)), [count / 1000 for count in ticks.values()], color=GREY, width=0.6)
    left.set(ylabel="Levels and rebounds", ylim=(0, None))
    right.set(ylabel="Ticks (thousands)")
    name_ticks(left, list(ticks))
    name_ticks(right, list(ticks), most=6)
    legend_above(figure, columns=4)
    return Figure.of(figure, "Levels at the largest rebound size, rebounds and ticks of each contract (Figure 5).")
