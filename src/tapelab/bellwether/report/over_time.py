"""The report's charts of influence by venue and size over time."""

from typing import cast

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from tapelab.bellwether.report.influence import UNIT
from tapelab.bellwether.traits import SIZES
from tapelab.report.charts import legend_above
from tapelab.report.model import Figure, Section
from tapelab.report.style import MARKERS, new_figure, styled
from tapelab.schemas.bellwether import InfluenceOverTime
from tapelab.schemas.table import DataFrame

MOST_PERIODS = 70
FEWEST_TRADES = 30  # behind a mean that is drawn
PERIODS = {"30m": "%Y-%m-%d\n%H:%M", "1d": "%Y-%m-%d", "1mo": "%Y-%m"}  # the finest that fits is drawn


@styled
def over_time_section(over_time: DataFrame[InfluenceOverTime]) -> Section:
    fitting = (every for every in PERIODS if over_time["start"].dt.truncate(every).n_unique() <= MOST_PERIODS)
    every = next(fitting, "1mo")
    trades = pl.sum("trades")
    mean = pl.when(trades >= FEWEST_TRADES).then(pl.col("influence").dot("trades") / trades).alias("influence")
    means = over_time.group_by(pl.col("start").dt.truncate(every), "group", "attribute").agg(mean)
    wide = {
        group: means.filter(group=group).sort("attribute").pivot("attribute", index="start", values="influence")
        for group in ("venue", "size")
    }
    periods = means["start"].unique().sort().dt.to_string(PERIODS[every]).to_list()
    zone = str(cast(pl.Datetime, over_time["start"].dtype).time_zone).rpartition("/")[2].replace("_", " ")
    return Section(
        title="Influence over time",
        text="Mean influence in each period that has scored trades; the time between such periods is left out. "
        f"A mean of fewer than {FEWEST_TRADES} trades is left blank.",
        items=[
            chart(wide[group].sort("start"), periods, zone)
            for group, chart in {"venue": _venues, "size": _sizes}.items()
            if means.filter(group=group)["influence"].count()
        ],
    )


def _venues(means: pl.DataFrame, periods: list[str], zone: str) -> Figure:
    venues = means.columns[1:]
    figure, axes = new_figure(height=1.4 + 0.2 * len(venues))
    image = axes.imshow(means.select(venues).to_numpy().T, aspect="auto")
    axes.set_yticks(range(len(venues)), venues, parse_math=False)
    axes.grid(False)
    _label_periods(axes, periods, zone)
    figure.colorbar(image, ax=axes, label=UNIT)
    return Figure.of(figure, "Mean influence by venue.")


def _sizes(means: pl.DataFrame, periods: list[str], zone: str) -> Figure:
    figure, axes = new_figure()
    for size, marker in zip(SIZES, MARKERS, strict=False):
        if size in means and means[size].count():
            axes.plot(means[size].to_numpy(), marker=marker, markersize=3, label=size)
    axes.set(ylabel=UNIT)
    _label_periods(axes, periods, zone)
    legend_above(figure)
    return Figure.of(figure, "Mean influence by trade size, in shares.")


def _label_periods(axes: Axes, periods: list[str], zone: str) -> None:
    ticks = np.unique(np.linspace(0, len(periods) - 1, 5).astype(int))
    axes.set_xticks(ticks, [periods[tick] for tick in ticks])
    axes.set_xlabel(f"{zone} time")
