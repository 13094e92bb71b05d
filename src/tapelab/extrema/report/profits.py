"""The backtest: the paper's Figure 10 and Table 4, and backtesting.py's statistics."""

import math

import polars as pl

from tapelab.extrema.performance import TRADING_DAYS
from tapelab.extrema.rules import CHART_FILE, Terms
from tapelab.extrema.strategies import MODEL, daily_profit
from tapelab.report.charts import legend_above
from tapelab.report.model import Figure, Link, Section, Table, cell
from tapelab.report.style import GREY, new_figure

SHORTEST_WINDOW = 5  # days, of the rolling Sharpe ratio


def backtest_section(profits: pl.DataFrame, statistics: pl.DataFrame, terms: Terms) -> Section:
    pooled, each = statistics.filter(source="paper"), statistics.filter(source="backtesting.py", fills=terms.fills)
    items: list[Figure | Table | Link] = [
        _curves(profits, terms),
        _spread(
            pooled.filter(pl.col("scope").n_unique().over("statistic") > 1, fills=terms.fills),
            "scope",
            f"The trades under {terms.fills} fills (the paper’s Table 4).",
        ),
        _spread(pooled.filter(scope="all"), "fills", "All of Table 4 for the same decisions under each fill model."),
        _spread(
            each.filter(pl.col("scope").is_in(each["scope"].unique(maintain_order=True).tail(6).to_list())),
            "scope",
            "backtesting.py’s statistics of the latest contracts. Its returns are on the account’s capital, and its "
            "Sharpe ratio compounds them, so it differs from the one above.",
        ),
        Link(caption="backtesting.py’s interactive chart", file=CHART_FILE),
    ]
    text = (
        f"One position at a time: a limit order at the level, a stop {terms.levels.stop} ticks beyond, and a target "
        "at the rebound size. The Sharpe ratio is that of daily profit, times √252."
    )
    return Section(title="Backtest", text=text, items=items)


def _spread(statistics: pl.DataFrame, across: str, caption: str) -> Table:
    wide = statistics.pivot(across, index="statistic", values="value")
    table = Table.of(wide, caption)
    table.rows = [[name, *(_amount(name, value) for value in values)] for name, *values in wide.iter_rows()]
    return table


def _amount(statistic: str, value: float | None) -> str:
    counted = "[" not in statistic and value is not None and value.is_integer()  # any other has its unit in brackets
    return cell(value, ",.0f" if counted else ",.2f")


def _curves(profits: pl.DataFrame, terms: Terms) -> Figure:
    days = daily_profit(profits, MODEL, terms.fills)["day"]
    window = min(max(len(days) // 3, SHORTEST_WINDOW), TRADING_DAYS)
    rolling = len(days) > window
    models = ["paper", terms.fills]
    figure, grid = new_figure(
        1 + rolling, len(models), height=3.2 + 2 * rolling, sharex=True, sharey="row", squeeze=False
    )
    profit = pl.col("profit")
    spread = profit.rolling_std(window)
    ratio = pl.when(spread > 1e-6).then(profit.rolling_mean(window) / spread * math.sqrt(TRADING_DAYS))
    for column, fills in zip(grid.T, models, strict=True):
        for size in terms.rebound_sizes:
            series = daily_profit(profits, MODEL, fills, size).select(total=profit.cum_sum(), ratio=ratio)
            for axes, values in zip(column, series.iter_columns(), strict=False):
                axes.plot(
                    range(1, len(days) + 1), values.to_numpy(), marker="" if rolling else "o", label=f"Rebound {size}"
                )
        for axes in column:
            axes.axhline(0, color=GREY, linewidth=0.8)
        column[0].set_title(f"{fills.capitalize()} fills")
        places = sorted({1 + round(part * (len(days) - 1) / 2) for part in range(3)})
        column[-1].set_xticks(places, [str(days[place - 1]) for place in places])
        column[-1].get_xticklabels()[-1].set_horizontalalignment("right")  # clear of the next panel's first
        column[-1].set_xlabel("Test day")
    labels = [f"Net profit ({terms.instrument.sign})", f"Sharpe ratio, last {window} days"]
    for axes, label in zip(grid[:, 0], labels, strict=False):
        axes.set_ylabel(label)
    legend_above(figure)
    also = " and rolling Sharpe ratio" if rolling else ""
    return Figure.of(figure, f"The model’s profit{also} at each rebound size (Figure 10).")
