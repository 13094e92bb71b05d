"""Figures of the indicators themselves: the paper's 1 and 4."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from tapelab.chain.features import FAMILIES, FAMILY_OF
from tapelab.report.charts import legend_above
from tapelab.report.style import COLOURS, GREY, MARKERS, new_figure

TITLES = {"levels": "Levels, p < 0.05", "changes": "Daily changes, 5% false discoveries"}


def correlation_network(correlations: pl.DataFrame, features: Sequence[str]) -> Figure:
    figure, panels = new_figure(1, 2, height=4.7)
    ordered = [feature for feature in FAMILY_OF if feature in features]
    among = correlations.filter(pl.col("first").is_in(ordered), pl.col("second").is_in(ordered))
    for axes, (of, title) in zip(panels, TITLES.items(), strict=True):
        links = among.filter("significant", of=of)
        _ring(axes, ordered, links)
        axes.set_title(f"{title}: {len(links)} of {len(among.filter(of=of))} pairs", loc="center")
    legend_above(figure)
    return figure


def _ring(axes: Axes, features: list[str], links: pl.DataFrame) -> None:
    angles = np.linspace(0, 2 * np.pi, len(features), endpoint=False)
    place = {feature: (np.cos(angle), np.sin(angle)) for feature, angle in zip(features, angles, strict=True)}
    for number, (family, members) in enumerate(FAMILIES.items()):
        if points := [place[feature] for feature in members if feature in place]:
            axes.scatter(*np.transpose(points), marker=MARKERS[number], color=COLOURS[number], label=family, zorder=3)
    for sign, label, colour, dashes in ((1, "r > 0", "black", "-"), (-1, "r < 0", COLOURS[1], "--")):
        signed = links.filter(pl.col("r").sign() == sign)
        lines = [(place[first], place[second]) for first, second in signed.select("first", "second").rows()]
        widths = (0.15 + signed["r"].to_numpy() ** 2) * min(35 / len(features), 2) if lines else 0
        axes.add_collection(LineCollection(lines, colors=colour, linestyles=dashes, linewidths=widths, alpha=0.5))
        axes.plot([], [], color=colour, linestyle=dashes, label=label)
    for (feature, (x, y)), angle in zip(place.items(), np.degrees(angles), strict=True):
        turned = {"rotation": angle + 180, "ha": "right"} if x < 0 else {"rotation": angle, "ha": "left"}
        axes.text(1.07 * x, 1.07 * y, feature, va="center", rotation_mode="anchor", fontsize=6.5).set(**turned)
    axes.set(xlim=(-2.05, 2.05), ylim=(-2.05, 2.05), aspect="equal")
    axes.set_axis_off()


def slices_and_price(slices: pl.DataFrame, indicators: pl.DataFrame) -> Figure:
    rows = 2 if len(indicators) else 1
    figure, grid = new_figure(rows, height=2.5 * rows, sharex=True, squeeze=False)
    panels, events = grid[:, 0], grid[0, 0]
    edges = np.append(slices["start"].to_numpy(), slices["end"].to_numpy()[-1])
    rate = slices["events"] / (slices["end_day"] - slices["start_day"])
    events.vlines(edges, 0, 1, transform=events.get_xaxis_transform(), color=GREY, linewidth=0.3, label="slice edge")
    events.stairs(rate, edges, baseline=None, color=COLOURS[0], linewidth=1.4, label="transactions")
    events.set(ylabel="Transactions a day", title="Slices and their events")
    if len(indicators):
        panels[1].plot(indicators["date"], indicators["close"], color="black", label="close")
        panels[1].set(ylabel="Close, in the quote currency", title="Similarity and price")
    panels[-1].set(xlabel="Date (UTC)")
    twin = panels[-1].twinx()
    twin.stairs(slices["jaccard"], edges, baseline=None, color=COLOURS[2], linestyle="--", label="similarity")
    twin.set(ylabel="Similarity, Jaccard index")
    for axes in figure.axes:
        axes.grid(False)
    legend_above(figure)
    return figure
