"""When each address or pair was last seen before, exactly, in flat memory and in time that grows as the keys do.

Days are taken in blocks, and a block's keys in ranges that are named by the keys' leading bits. Keys are hashes, so
the ranges are even. `index_block` finds the recurrences within a block, and `look_back` those from earlier blocks.
"""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tapelab.schemas.chain import Keys, Pairs, Recurrences, Sightings
from tapelab.schemas.table import DataFrame, Partitions

RANGE_KEYS = 1_000_000  # bounds the memory


class Indexed(NamedTuple):
    sightings: Partitions[DataFrame[Sightings]]
    recurrences: Callable[[], DataFrame[Recurrences]]  # known once the sightings are all taken


def index_block(days: Mapping[str, DataFrame[Keys] | DataFrame[Pairs]], keys: int) -> Indexed:
    """`days` are named by date, and hold this many `keys` in all."""
    counted = Recurrences.build([])

    def sightings() -> Iterator[tuple[str, DataFrame[Sightings]]]:
        nonlocal counted
        for name, key, day in _ranges(days, bits=(keys // RANGE_KEYS).bit_length()):
            opens = np.ones(len(key), bool)
            opens[1:] = key[1:] != key[:-1]
            again = np.flatnonzero(~opens)
            counted = _add(counted, pl.DataFrame({"date": day[again], "previous": day[again - 1]}))
            yield name, Sightings.build({"key": key[opens], "first": day[opens], "last": day[np.roll(opens, -1)]})

    return Indexed(Partitions(sightings()), lambda: counted)


def look_back(
    block: Mapping[str, DataFrame[Sightings]], earlier: Sequence[Mapping[str, DataFrame[Sightings]]]
) -> DataFrame[Recurrences]:
    """The recurrences of each key's first day in `block`. It and the `earlier` ones, oldest first, are sightings."""
    counted = Recurrences.build([])
    for name, ours in block.items():
        key, previous = ours["key"].to_numpy(), np.full(len(ours), np.nan)
        for ranges in earlier:
            for other in ranges:
                if other.startswith(name) or name.startswith(other):
                    _note_last_days(key, ranges[other], previous)
        days = pl.Series(previous, nan_to_null=True).cast(pl.Int32)
        counted = _add(counted, ours.select(date="first", previous=days))
    return counted


def _ranges(days: Mapping[str, pl.DataFrame], bits: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each range's keys and their days' numbers, by key and then day. The days wait in a file that has no name."""
    names = sorted(days)
    numbers = np.array(names, "datetime64[D]").astype(np.int32)
    lowest = np.array([prefix << (64 - bits) for prefix in range(2**bits)], np.uint64)
    with tempfile.TemporaryFile() as file:
        edges = np.empty((len(names), len(lowest) + 1), np.int64)  # of each day's ranges, in bytes
        for row, name in zip(edges, names, strict=True):
            key = days[name]["key"].to_numpy()
            row[:] = file.tell() + key.itemsize * np.append(np.searchsorted(key, lowest), len(key))
            file.write(key.data)
        for prefix in range(len(lowest)):
            pieces = []
            for start, end in edges[:, prefix : prefix + 2].tolist():
                file.seek(start)
                pieces.append(np.frombuffer(file.read(end - start), np.uint64))
            key, day = np.concatenate(pieces), np.repeat(numbers, [len(piece) for piece in pieces])
            order = np.argsort(key, kind="stable")  # a merge, since each day is sorted
            yield f"{2**bits + prefix:b}", key[order], day[order]  # the name opens with a 1, so that none is empty


def _note_last_days(key: np.ndarray, sightings: pl.DataFrame, previous: np.ndarray) -> None:
    theirs = sightings["key"].to_numpy()
    if len(theirs):
        among = slice(np.searchsorted(key, theirs[0]), np.searchsorted(key, theirs[-1], "right"))
        place = np.searchsorted(theirs, key[among])
        found = theirs[place] == key[among]
        previous[among][found] = sightings["last"].to_physical().to_numpy()[place[found]]


def _add(counted: pl.DataFrame, keys: pl.DataFrame) -> DataFrame[Recurrences]:
    """`keys` has a row for each: its `date` and `previous`."""
    both = pl.concat([counted, Recurrences.build(keys.group_by("date", "previous").len("keys"))])
    return Recurrences.typed(both.group_by("date", "previous").sum().sort("date", "previous"))
