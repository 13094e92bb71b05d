"""Dynamic time slicing (Darst et al. 2016). The scan looks ahead, so no forecast uses it."""

from collections.abc import Callable, Iterator, Mapping
from datetime import date, timedelta
from typing import NamedTuple

import polars as pl

from tapelab.chain.overlap import PlainOverlap, WeightedOverlap
from tapelab.progress import track
from tapelab.schemas.chain import NetworkDaily, Pairs, Recurrences, Slices
from tapelab.schemas.inputs import Prices
from tapelab.schemas.table import DataFrame

Overlap = Callable[[int, int, int], float | None]

LEAST_WIDTHS = 10  # a scan scores more than these before it may stop
PATIENCE = 25  # and goes this many times the best width past it
PLATEAU = 0.95  # of the best score
LEVEL = 0.01  # relative difference


class Slice(NamedTuple):
    start_day: int
    end_day: int
    jaccard: float
    restart: bool


class Scan(NamedTuple):
    width: int
    best: float
    has_peak: bool


def slice_time(
    events: Mapping[str, DataFrame[Recurrences] | DataFrame[Pairs]],
    weighted: bool,
    network: DataFrame[NetworkDaily],
    prices: DataFrame[Prices],
    last: date | None,
) -> DataFrame[Slices]:
    """`events` are the pairs' `Recurrences` by block or, if `weighted`, `Pairs` by day. The last event is on `last`."""
    if last is None or not events:
        return Slices.build([])
    origin = network["date"][0]
    overlap: Overlap
    if weighted:
        overlap = WeightedOverlap(events, origin, largest_day=network.select(pl.max("transactions")).item())
    else:
        overlap = PlainOverlap(pl.concat(events.values()), origin, days=(last - origin).days)
    rows = []
    for one in track(cut(overlap, (last - origin).days), "time slices"):
        start, end = origin + timedelta(one.start_day), origin + timedelta(one.end_day)
        count = network["transactions"][one.start_day : one.end_day].sum()
        close = prices["close"].filter(prices["date"].is_between(start, end, closed="left")).mean()
        rows.append(one._asdict() | {"start": start, "end": end, "events": count, "close": close})
    return Slices.build(rows)


def cut(overlap: Overlap, last: int) -> Iterator[Slice]:
    """Slices from day 0, none of which takes in day `last`."""
    previous, start = None, 0
    while scan := _scan(overlap, previous, start, last):
        restart = previous is not None and not scan.has_peak
        if restart and not (scan := _scan(overlap, None, start, last)):
            return
        yield Slice(start, start + scan.width, scan.best, restart)
        previous, start = start, start + scan.width


def _scan(overlap: Overlap, previous: int | None, start: int, last: int) -> Scan | None:
    """The best width from `start`: against the slice that began on `previous`, or else against as many days after."""
    previous_width = 0 if previous is None else start - previous
    longest = (last - start) // 2 if previous is None else last - start
    scores: list[float] = []
    best, best_width, stopped_early = 0.0, 0, False
    for width in range(1, longest + 1):
        spans = (start, start + width, start + 2 * width) if previous is None else (previous, start, start + width)
        if (score := overlap(*spans)) is None:
            continue
        scores.append(score)
        if score >= best:
            best, best_width = score, width
        if len(scores) > LEAST_WIDTHS and width > best_width + PATIENCE * max(best_width, previous_width):
            stopped_early = True
            break
    if not scores:
        return None
    level = abs(scores[len(scores) // 2] - scores[-1]) <= LEVEL * scores[-1]
    return Scan(best_width, best, has_peak=not (scores[-1] >= PLATEAU * best and (stopped_early or level)))
