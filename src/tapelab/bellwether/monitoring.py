"""Influence over time and by position, and single windows to look at, from one pass over the scored trades."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from tapelab.bellwether.arrays import read_only
from tapelab.bellwether.stock_market import venue_labels
from tapelab.bellwether.traits import SIZES, size_classes, venues_of
from tapelab.progress import track
from tapelab.schemas.bellwether import Influence, InfluenceOverTime, Positions
from tapelab.schemas.table import DataFrame

HALF_HOUR_NS = 1_800 * 10**9


class Monitored(NamedTuple):
    over_time: DataFrame[InfluenceOverTime]
    positions: DataFrame[Positions]
    examples: DataFrame[Influence]


def track_influence(influence: Mapping[str, DataFrame[Influence]], window_size: int) -> Monitored:
    """The examples: for each prediction, the window with the most influential trade; and an ordinary window."""
    by_half_hour: dict[int, np.ndarray] = {}
    by_position, windows = np.zeros(window_size), 0
    peaks: dict[int, tuple[float, pl.DataFrame]] = {}
    for trades in track(influence.values(), "Influence over time"):
        for half_hour, sums in _half_hours(trades).items():
            by_half_hour[half_hour] = by_half_hour.get(half_hour, 0) + sums
        scores = trades["influence"].to_numpy().reshape(-1, window_size)
        by_position += scores.sum(axis=0, dtype=np.float64)
        windows += len(scores)
        predicted, highest = trades["predicted"].to_numpy()[::window_size], scores.max(axis=1)
        for call in np.unique(predicted):
            window = int(np.where(predicted == call, highest, -1).argmax())
            if call not in peaks or highest[window] > peaks[call][0]:
                peaks[call] = highest[window], trades.slice(window * window_size, window_size)
    ordinary = trades.slice(len(scores) // 2 * window_size, window_size)
    examples = pl.concat([*(peaks[call][1] for call in sorted(peaks, reverse=True)), ordinary])
    return Monitored(
        InfluenceOverTime.typed(_over_time(by_half_hour, examples)),
        Positions.build({"position": np.arange(window_size), "influence": by_position / windows}),
        Influence.typed(examples.unique(["symbol", "time", "window", "position"], maintain_order=True)),
    )


def _half_hours(trades: pl.DataFrame) -> dict[int, np.ndarray]:
    """For each half hour since 1970, the count and the total influence of each size, and then of each venue."""
    levels = len(SIZES) + len(venues_of(trades))
    half_hour = trades["time"].to_numpy().view(np.int64) // HALF_HOUR_NS
    first, count = int(half_hour[0]), int(half_hour[-1] - half_hour[0]) + 1
    row, sums = (half_hour - first) * levels, np.zeros((2, count * levels))
    for level in (size_classes(read_only(trades["size"])), len(SIZES) + trades["venue"].to_physical().to_numpy()):
        place = row + level
        sums += [np.bincount(place, weights, sums.shape[1]) for weights in (None, trades["influence"].to_numpy())]
    return dict(enumerate(sums.reshape(2, count, -1).swapaxes(0, 1), first))


def _over_time(by_half_hour: dict[int, np.ndarray], trades: pl.DataFrame) -> pl.DataFrame:
    """Any of the scored `trades` tell the market's venues and time zone."""
    levels = [*(("size", size) for size in SIZES), *(("venue", venue) for venue in venue_labels(venues_of(trades)))]
    half_hours = np.array(sorted(by_half_hour))
    counts, totals = np.stack([by_half_hour[half_hour] for half_hour in half_hours], axis=1)
    when, level = counts.nonzero()
    group, attribute = np.array(levels)[level].T
    return InfluenceOverTime.build(
        {
            "start": pl.Series(half_hours[when] * HALF_HOUR_NS).cast(trades["time"].dtype),
            "group": group,
            "attribute": attribute,
        }
        | {"trades": counts[when, level], "influence": totals[when, level] / counts[when, level]}
    )
