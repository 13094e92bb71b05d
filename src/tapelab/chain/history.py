"""When each address or pair was seen before, exactly, with one block of days in memory at a time."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from numba import njit

from tapelab.schemas.chain import Recurrences, Sightings

NEVER = np.iinfo(np.int32).min  # in place of a day's number


class Traced(NamedTuple):
    sightings: pl.DataFrame
    recurrences: pl.DataFrame


def trace(days: Mapping[str, pl.DataFrame], earlier: Mapping[str, pl.DataFrame], first_only: bool) -> Traced:
    """Look up a block's keys in itself and in the `earlier` blocks' sightings. Both are named by date.

    With `first_only` the history keeps each key's first sighting, which is all that counting new keys needs.
    Otherwise it keeps the last in each block.
    """
    key, day = _by_key_then_day(days)
    opens = np.ones(len(key), bool)
    opens[1:] = key[1:] != key[:-1]
    distinct = key[opens]
    seen = np.full(len(distinct), NEVER, np.int32)
    for name in sorted(earlier):
        block = earlier[name]
        _overlay(distinct, seen, block["key"].to_numpy(), block["date"].to_physical().to_numpy())
    previous = np.roll(day, 1)
    previous[opens] = seen
    kept = previous == NEVER if first_only else np.roll(opens, -1)
    return Traced(Sightings.build({"key": key[kept], "date": day[kept]}), _count(day, previous))


def _by_key_then_day(days: Mapping[str, pl.DataFrame]) -> tuple[np.ndarray, np.ndarray]:
    names = sorted(days)
    keys = [days[name]["key"].to_numpy() for name in names]
    day = np.repeat(np.array(names, "datetime64[D]").astype(np.int32), [len(one) for one in keys])
    key = np.concatenate(keys)
    order = np.argsort(key, kind="stable")  # a merge, since each day is sorted
    return key[order], day[order]


def _count(day: np.ndarray, previous: np.ndarray) -> pl.DataFrame:
    both, keys = np.unique((day.astype(np.int64) << 32) | previous.view(np.uint32), return_counts=True)
    counts = pl.DataFrame({"date": (both >> 32).astype(np.int32), "previous": both.astype(np.int32), "keys": keys})
    return Recurrences.build(counts.with_columns(pl.col("previous").replace(NEVER, None)))


@njit(cache=True, nogil=True)
def _overlay(keys: np.ndarray, seen: np.ndarray, earlier_keys: np.ndarray, earlier_days: np.ndarray) -> None:
    """Merge two ascending lists, and note in `seen` the day of each key that both hold."""
    i = j = 0
    while i < len(keys) and j < len(earlier_keys):
        ours, theirs = keys[i], earlier_keys[j]
        if ours == theirs:
            seen[i] = earlier_days[j]
        i += ours <= theirs
        j += theirs <= ours
