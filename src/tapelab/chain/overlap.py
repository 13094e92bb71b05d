"""The Jaccard index of the events in two adjacent spans of days, [first, middle) and [middle, end).

Days are numbered from `origin`. Where a span has no event, the index is None.
"""

from collections.abc import Mapping
from datetime import date, timedelta
from functools import lru_cache

import numpy as np
import polars as pl

CACHED_PAIRS = 2_000_000


class PlainOverlap:
    """Any index in constant time, with no set in memory.

    A span's distinct pairs are those of its (day, pair) entries whose pair was last seen before the span;
    and it shares with the span before it those that were last seen in that one.
    """

    def __init__(self, recurrences: pl.DataFrame, origin: date, days: int) -> None:
        day, previous = (
            (recurrences[name] - origin).dt.total_days().fill_null(-1).to_numpy() for name in ("date", "previous")
        )
        # Only days with events get a row and a column: one stray date of 1970 would otherwise cost gigabytes.
        active = np.unique(day)
        self._before = np.searchsorted(active, np.arange(days + 2))
        counts = np.zeros((len(active) + 1, len(active) + 1), np.int64)
        counts[self._before[day + 1], self._before[previous + 1]] = recurrences["keys"].to_numpy()
        self._totals = counts.cumsum(axis=0, out=counts).cumsum(axis=1, out=counts)

    def _last_seen_before(self, cutoff: int, first: int, end: int) -> int:
        cutoff, first, end = self._before[cutoff], self._before[first], self._before[end]
        return int(self._totals[end, cutoff] - self._totals[first, cutoff])

    def __call__(self, first: int, middle: int, end: int) -> float | None:
        earlier, later = self._last_seen_before(first, first, middle), self._last_seen_before(middle, middle, end)
        shared = later - self._last_seen_before(first, middle, end)
        return shared / (earlier + later - shared) if earlier and later else None


class WeightedOverlap:
    """Σ min / Σ max of the pairs' transaction counts. It holds the earlier span, and streams the later past it."""

    def __init__(self, pairs: Mapping[str, pl.DataFrame], origin: date, largest_day: int) -> None:
        self._pairs, self._origin = pairs, origin
        self._day = lru_cache(maxsize=CACHED_PAIRS // max(largest_day, 1))(self._read)
        self._hold(0, 0)

    def _read(self, day: int) -> tuple[np.ndarray, np.ndarray]:
        pairs = self._pairs.get((self._origin + timedelta(day)).isoformat())
        if pairs is None:
            return np.empty(0, np.uint64), np.empty(0, np.uint32)
        return pairs["key"].to_numpy(), pairs["transactions"].to_numpy()

    def _hold(self, first: int, middle: int) -> None:
        days = [self._day(day) for day in range(first, middle)] or [self._day(-1)]
        keys, counts = (np.concatenate(column) for column in zip(*days, strict=True))
        self._keys, place = np.unique(keys, return_inverse=True)
        self._unmatched = np.bincount(place, counts)
        self._span, self._reached = (first, middle), middle
        self._earlier, self._later, self._shared = float(counts.sum()), 0.0, 0.0

    def _match(self, keys: np.ndarray, counts: np.ndarray) -> None:
        place = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        found = self._keys[place] == keys
        matched = np.minimum(self._unmatched[place[found]], counts[found])
        self._unmatched[place[found]] -= matched
        self._shared += float(matched.sum())
        self._later += float(counts.sum())

    def __call__(self, first: int, middle: int, end: int) -> float | None:
        if self._span != (first, middle) or end < self._reached:
            self._hold(first, middle)
        if not self._earlier:
            return None
        for day in range(self._reached, end):
            self._match(*self._day(day))
        self._reached = end
        return self._shared / (self._earlier + self._later - self._shared) if self._later else None
