"""Influence over time, and single windows to look at."""

from collections.abc import Mapping

import polars as pl

from tapelab.bellwether.regression.cells import SIZES, VENUE_LETTERS, size_classes
from tapelab.bellwether.regression.terms import venue_name
from tapelab.bellwether.stock_days import by_day
from tapelab.schemas.bellwether import InfluenceOverTime


def influence_over_time(influence: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    days = []
    for names in by_day(influence):
        sums = pl.concat(half_hours for name in names for half_hours in _half_hours(influence[name]))
        days.append(sums.group_by("start", "group", "level").sum().sort("start", "group", "level"))
    table = pl.concat(days)
    venue = pl.col("level").replace_strict(dict(enumerate(map(venue_name, VENUE_LETTERS))))
    size = pl.col("level").replace_strict(dict(enumerate(SIZES)), default=None)
    attribute = pl.when(group="size").then(size).otherwise(venue)
    return InfluenceOverTime.build(
        table.with_columns(attribute=attribute, influence=pl.col("total") / pl.col("trades"))
    )


def _half_hours(trades: pl.DataFrame) -> list[pl.DataFrame]:
    levels = {"venue": trades["venue"].to_physical(), "size": pl.Series(size_classes(trades["size"].to_numpy()))}
    timed = trades.select(pl.col("influence").cast(pl.Float64), start=pl.col("time").dt.truncate("30m"))
    return [
        timed.with_columns(group=pl.lit(group), level=level.cast(pl.Int16))
        .group_by("start", "group", "level")
        .agg(trades=pl.len().cast(pl.Int64), total=pl.sum("influence"))
        for group, level in levels.items()
    ]


def pick_examples(influence: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """For each prediction, the window with the most influential trade; and the middle window of the last stock-day."""
    peaks: dict[int, pl.DataFrame] = {}
    for day in influence.values():
        for (predicted,), trades in day.group_by("predicted"):
            window = trades.filter(window=trades["window"].gather(trades["influence"].arg_max() or 0).item())
            peaks[predicted] = max(
                peaks.get(predicted, window), window, key=lambda one: one["influence"].to_numpy().max()
            )
    middle = day.filter(window=day["window"][day.height // 2])
    examples = pl.concat([*(peaks[predicted] for predicted in sorted(peaks, reverse=True)), middle])
    return examples.unique(["symbol", "time", "window", "position"], maintain_order=True)
