"""How much of the profit each of the paper's assumptions about fills supplies."""

import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tapelab.extrema.report.money import money_table
from tapelab.extrema.rules import Terms
from tapelab.extrema.strategies import EVERY, MODEL, WHOLE, daily_profit
from tapelab.report.model import Figure, Section, Table
from tapelab.report.style import COLOURS, GREY, HATCHES, new_figure

CHANGES = {
    "paper": "The paper’s fills",
    "touch": "Exit at the signal, not the next print",
    "through entry": "The entry needs a trade through",
    "through target": "The target needs a trade through",
    "latency": "Orders take {latency:g} ms",
    "through": "The stop gets the next print if worse",
    "queue limits": "Limits wait in the queue instead",
    "queue": "The stop pays the far quote",
    "exact": "The queue and book are exact",
}


def assumptions_section(profits: pl.DataFrame, terms: Terms) -> Section:
    largest = terms.rebound_sizes[-1]
    strategies = {
        "The model, test days": (MODEL, None),
        "Every approach, test days": (EVERY, None),
        f"Every approach on its own, rebound of {largest}": (WHOLE, largest),
    }
    ladders = {
        title: _ladder(profits, strategy, size, terms)
        for title, (strategy, size) in strategies.items()
        if strategy in profits["strategy"]
    }
    money = {"net_profit_($)": "+,.2f", "change_($)": "+,.2f", "per_trade_($)": "+,.2f"}
    items: list[Figure | Table] = [
        money_table(ladder, f"{title}.", terms.instrument, money) for title, ladder in ladders.items()
    ]
    drawn = {
        title: ladder for title, ladder in ladders.items() if ladder["trades"].sum() and strategies[title][0] != EVERY
    }
    if drawn:
        figure, panels = new_figure(1, len(drawn), height=1.3 + 0.3 * len(terms.ladder), sharey=True, squeeze=False)
        for axes, (title, ladder) in zip(panels.flat, drawn.items(), strict=True):
            _waterfall(axes, ladder, terms)
            axes.set_title(title, fontsize="medium")
        items.insert(0, Figure.of(figure, "Net profit as the assumptions are dropped. Hatched bars are the changes."))
    fee = terms.instrument.money(terms.instrument.fee, 2)
    text = (
        "The paper fills a limit order as soon as price touches it and leaves at the print after the signal. Each row "
        f"keeps the changes above it and adds one. All include the fee of {fee} a round trip."
        "\n\nWith one position at a time, a changed fill also changes which later orders are sent. Trading every "
        "approach on its own, on all days of the input, shows each assumption’s worth without that."
    )
    return Section(title="Where the profit comes from", text=text, items=items)


def _ladder(profits: pl.DataFrame, strategy: str, size: int | None, terms: Terms) -> pl.DataFrame:
    totals = pl.concat(
        daily_profit(profits, strategy, fills, size).select("trades", "profit").sum() for fills in terms.ladder
    )
    return totals.select(
        pl.Series("fills", [CHANGES[fills].format(latency=terms.latency_ms) for fills in terms.ladder]),
        "trades",
        pl.col("profit").alias("net_profit_($)"),
        pl.col("profit").diff().round(2).alias("change_($)"),
        (pl.col("profit") / pl.col("trades")).alias("per_trade_($)"),
    )


def _waterfall(axes: Axes, ladder: pl.DataFrame, terms: Terms) -> None:
    profit, changes = ladder["net_profit_($)"].to_list(), ladder["change_($)"][1:].to_list()
    totals = axes.barh([0, len(profit)], [profit[0], profit[-1]], color=COLOURS[0])
    steps = axes.barh(range(1, len(profit)), changes, left=profit[:-1], color=COLOURS[1], hatch=HATCHES[1])
    for bars, amounts in ((totals, [profit[0], profit[-1]]), (steps, changes)):
        axes.bar_label(bars, [terms.instrument.money(amount) for amount in amounts], padding=3, fontsize="small")
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set_yticks(range(len(profit) + 1), [*ladder["fills"], f"{terms.ladder[-1].capitalize()} fills"])
    low, high = min(0, *profit), max(0, *profit)
    room = 0.35 * (high - low) or 1
    axes.set(
        xlabel=f"Net profit ({terms.instrument.sign})", xlim=(low - room, high + room), ylim=(len(profit) + 0.6, -0.6)
    )
    axes.xaxis.set_major_locator(MaxNLocator(4))
