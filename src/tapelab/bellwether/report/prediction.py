"""The report's section on accuracy: the paper's Tables 2 and 3 and Figures 2 and 4, with the baselines."""

import numpy as np
import polars as pl
from matplotlib.ticker import PercentFormatter

from tapelab.report.charts import legend_above
from tapelab.report.model import Figure, Section, Table
from tapelab.report.style import GREY, HATCHES, MARKERS, new_figure, styled
from tapelab.schemas.bellwether_learning import Accuracy, WindowSizes
from tapelab.schemas.table import DataFrame

PAPER_VALIDATION = {289: 0.5657, 529: 0.5185, 900: 0.5142, 1369: 0.5087, 1936: 0.5066}  # its Table 2
METRICS = ["accuracy", "precision", "recall", "f1"]
PERCENT = dict.fromkeys(METRICS, ".1%")


@styled
def prediction_section(
    accuracy: DataFrame[Accuracy], window_sizes: DataFrame[WindowSizes], searched_all: bool
) -> Section:
    by_year = accuracy.filter(pl.col("split") != "verdict", symbol="all", predictor="network")
    one_year = by_year["year"].n_unique() <= 2  # it and the pool
    by_year = by_year.filter(pl.col("year") != "all") if one_year else by_year
    sizes = window_sizes.sort("window_size").with_columns(
        in_the_paper=pl.col("window_size").replace_strict(PAPER_VALIDATION, default=None, return_dtype=pl.Float64)
    )
    how = "Each size had its own search." if searched_all else "The chosen size’s winner was refitted on the others."
    percent = dict.fromkeys(["train_accuracy", "validation_accuracy", "in_the_paper"], ".1%")
    return Section(
        title="Prediction",
        text="A window is labelled up when the next window’s mean is above its last price. Bid-ask bounce alone "
        "foretells much of that, so the network is judged against simple rules. The bounce rule calls up when the last "
        "trade is below the midpoint (without live quotes: after a downtick). The logistic baseline uses that "
        "distance, its sign and the queue imbalance (without live quotes: the distances to the means of the latest "
        "prices). “Price logistic” uses those distances beside live quotes too, in case the quotes are poor. "
        "The boosted trees know all of that, the time of day, the weekday, the symbol, and the window’s price path, "
        "net order flow and last quotes, but no single trade’s traits.\n\n"
        "The finding is decided by log loss, which also counts how sure a forecast was and so needs fewer windows than "
        "accuracy. Validation windows chose the network; test windows chose nothing.",
        items=[
            *baseline_tables(accuracy),
            Table.of(sizes, f"Accuracy by window size (the paper’s Table 2). {how * (sizes.height > 1)}", percent),
            *([_window_sizes(sizes)] if sizes.height > 1 else []),
            Table.of(
                by_year.select("year", "split", "windows", *METRICS),
                "The network on both held-out samples, by year (the paper’s Table 3).",
                PERCENT,
            ),
            *([] if one_year else [_years(by_year)]),
        ],
    )


def baseline_tables(accuracy: pl.DataFrame) -> list[Table]:
    """Every predictor on the windows after all training, or on validation windows if there are none."""
    judged = "verdict" in accuracy["split"]
    rows = accuracy.filter(split="verdict" if judged else "validation", year="all")
    if rows.is_empty():
        return []
    which = "test windows after all training" if judged else "validation windows, since there is no test window"
    tables = []
    for measure, (name, spec) in {"accuracy": ("Accuracy", ".1%"), "log_loss": ("Log loss", ".4f")}.items():
        wide = rows.drop_nulls(measure).pivot("predictor", index=["symbol", "windows"], values=measure)
        if wide.height == 2:  # one symbol is the pool
            wide = wide.tail(1).drop(pl.selectors.starts_with("symbol_"))
        own = " “Symbol” baselines are fitted for each symbol apart." * ("symbol_logistic" in wide)
        wide = wide.sort("windows", descending=True, maintain_order=True)
        tables.append(Table.of(wide, f"{name} on {which}.{own}", dict.fromkeys(wide.columns[2:], spec), 50))
    return tables


def _window_sizes(sizes: pl.DataFrame) -> Figure:
    figure, axes = new_figure(height=2.8)
    hits = sizes["validation_accuracy"]
    margin = 1.96 * (hits * (1 - hits) / sizes["validation_windows"]).sqrt()
    axes.errorbar(sizes["window_size"], hits, margin.to_numpy(), marker=MARKERS[0], capsize=3, label="Validation")
    axes.plot(sizes["window_size"], sizes["train_accuracy"], marker=MARKERS[1], label="Training")
    axes.plot(*zip(*PAPER_VALIDATION.items(), strict=True), ":", marker=MARKERS[2], color=GREY, label="The paper’s")
    axes.set(xlabel="Trades in a window", ylabel="Accuracy", xticks=list(PAPER_VALIDATION))
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    legend_above(figure)
    return Figure.of(figure, "Accuracy by window size (the paper’s Figure 2), with 95% binomial intervals.")


def _years(by_year: pl.DataFrame) -> Figure:
    figure, axes = new_figure(height=2.8)
    years = by_year["year"].unique(maintain_order=True).to_list()
    for number, ((split,), rows) in enumerate(by_year.group_by("split", maintain_order=True)):
        places = np.array([years.index(year) for year in rows["year"]]) + 0.36 * number - 0.18
        bars = axes.bar(places, rows["accuracy"], 0.34, hatch=HATCHES[number], label=split.capitalize())
        axes.bar_label(bars, fmt="{:.1%}", fontsize=8)
    axes.set_xticks(range(len(years)), years)
    axes.set(xlabel="Year", ylabel="Accuracy", ylim=(0, 1.08))
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    legend_above(figure)
    return Figure.of(figure, "The network’s accuracy by year (the paper’s Figure 4).")
