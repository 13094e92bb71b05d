"""The report's section on the scores: the paper's Tables 7 and 8 and Figures 1 and 5, and single windows."""

from math import isqrt

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from tapelab.bellwether.stock_market import venue_labels
from tapelab.bellwether.traits import venues_of
from tapelab.report.charts import numbered_grid
from tapelab.report.model import Figure, Section, Table
from tapelab.report.style import COLOURS, GREY, WIDTH, new_figure, styled
from tapelab.schemas.bellwether import Correlations, Histogram, Influence, InfluenceSummary
from tapelab.schemas.table import DataFrame

UNIT = "Influence × 1000"
MARKED_TRADES = 10
MEASURES = {
    "gradient": "the absolute gradient of the predicted probability",
    "gradient_x_input": "the absolute gradient of the predicted probability times the input",
    "integrated_gradients": "the absolute integrated gradient of the predicted probability",
}


@styled
def influence_section(
    summary: DataFrame[InfluenceSummary],
    histogram: DataFrame[Histogram],
    correlations: DataFrame[Correlations],
    examples: DataFrame[Influence],
    score: str,
    currency: str = "USD",
) -> Section:
    formats = dict.fromkeys(["mean", "median", "std", "min", "max"], ",.2f")
    table = summary.select("attribute", pl.col("count").alias("trades"), *formats)
    return Section(
        title="Influence",
        text=f"A trade’s influence is {MEASURES[score]}, summed over the trade’s attributes, times 1000. It describes "
        "the network, and describes the market only as far as the network predicts it. A long right tail appears even "
        "in networks that have learned nothing about single trades.",
        items=[
            _distributions(summary),
            Table.of(table, f"{UNIT} by attribute, with sizes in shares (the paper’s Table 7).", formats),
            _tail(histogram, summary.row(0, named=True)["max"]),
            *([_correlations(correlations)] if correlations.height else []),
            _examples(examples, currency),
        ],
    )


def _tail(histogram: pl.DataFrame, largest: float) -> Figure:
    figure, axes = new_figure(height=2.6)
    axes.hist(histogram["influence"], 40, range=(0, largest or 1), weights=histogram["trades"], log=True)
    axes.set(xlabel=UNIT, ylabel="Trades (log scale)")
    return Figure.of(figure, "The distribution of influence over all scored trades.")


def _distributions(summary: pl.DataFrame) -> Figure:
    figure, axes = new_figure(height=0.8 + 0.2 * summary.height)
    names = {"attribute": "label", "p5": "whislo", "p25": "q1", "median": "med", "p75": "q3", "p95": "whishi"}
    places = np.arange(summary.height) + 0.7 * summary["group"].rle_id().to_numpy()
    mean = {"marker": "D", "markersize": 3, "markerfacecolor": COLOURS[0], "markeredgecolor": COLOURS[0]}
    axes.bxp(
        summary.rename(names).to_dicts(),
        places,
        widths=0.6,
        orientation="horizontal",
        showfliers=False,
        showmeans=True,
        meanprops=mean,
        medianprops={"color": COLOURS[1]},
    )
    axes.set_yticks(places, summary["attribute"].to_list(), parse_math=False)
    axes.set(xlabel=UNIT, ylim=(places[-1] + 0.8, -0.8))
    caption = "Influence by attribute (the paper’s Figure 5): quartiles, 5th and 95th percentiles, and mean (diamond)."
    return Figure.of(figure, caption)


def _correlations(correlations: pl.DataFrame) -> Figure:
    names = correlations["attribute"].unique(maintain_order=True).to_list()
    matrix = correlations["correlation"].to_numpy().reshape(len(names), len(names))
    figure, axes = new_figure(height=min(2.2 + 0.25 * len(names), WIDTH))
    numbered_grid(axes, matrix, names, _short_correlation, cmap="RdBu", vmin=-1.5, vmax=1.5)
    return Figure.of(figure, "Correlations of the trades’ attributes (the paper’s Table 8).")


def _short_correlation(value: float) -> str:
    return f"{value:z.2f}".replace("0.", ".").replace("1.00", "1")


def _examples(examples: pl.DataFrame, currency: str) -> Figure:
    windows = examples.with_columns(example=(pl.col("position") == 0).cum_sum()).partition_by("example")
    figure, panels = new_figure(len(windows), 2, height=2.4 * len(windows), width_ratios=[3, 1], squeeze=False)
    for (path, grid), window in zip(panels, windows, strict=True):
        _price_path(path, window, currency)
        side = isqrt(window.height)
        scores = window["influence"].to_numpy().reshape(side, side)
        image = grid.imshow(scores, norm="log" if scores.max() > 10 * scores.min() > 0 else "linear")
        grid.axis("off")
        figure.colorbar(image, ax=grid, label=UNIT)
    caption = (
        f"Single windows: the price path with the {MARKED_TRADES} most influential trades circled, larger for more "
        "influence, and the same trades folded row by row into a grid (the paper’s Figure 1). The first windows hold "
        "the highest score for their prediction; the last is an ordinary one."
    )
    return Figure.of(figure, caption)


def _price_path(axes: Axes, window: pl.DataFrame, currency: str) -> None:
    first, top = window.row(0, named=True), window.sort("influence", "position").tail(MARKED_TRADES)
    axes.step(window["position"], window["price"], where="post", color=GREY, linewidth=0.6)
    areas = 15 + 120 * top["influence"] / (top["influence"][-1] or 1)
    axes.scatter(top["position"], top["price"], areas, "none", edgecolors=COLOURS[1], zorder=3)
    venue = venue_labels(venues_of(window))[top["venue"].to_physical()[-1]]
    title = (
        f"{first['symbol']}, {first['time']:%Y-%m-%d %H:%M:%S}, predicted {'up' if first['predicted'] else 'down'}\n"
        f"Most influential: {top['size'][-1]:,g} shares on {venue}"
    )
    axes.set_title(title, parse_math=False)
    axes.set(xlabel="Trade in the window", ylabel=f"Price ({currency})")
    axes.margins(y=0.12)
