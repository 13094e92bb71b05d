"""Rows sorted into partitions in bounded memory, whatever their order in the file."""

import io
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import IO

import polars as pl

from tapelab.errors import InputError
from tapelab.readers import limits

HELD_BYTES = 64 * limits.MIB
SHORTEST_RUN = 200  # rows, on average, for slicing to be faster than gathering
WHOLE = "all"  # the one partition of a kind that is not split


class Spill:
    """Holds rows in memory up to a bound, and beyond it in a temporary file that has no name and so cannot be left."""

    def __init__(self) -> None:
        self._mixed: list[pl.DataFrame] = []  # not yet split, which is cheaper done for many rows at once
        self._held: defaultdict[str, list[pl.DataFrame]] = defaultdict(list)
        self._held_bytes = 0
        self._file: IO[bytes] | None = None
        self._places: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        self._sizes: Counter[str] = Counter()

    def add(self, rows: pl.DataFrame) -> None:
        if not rows.height:
            return
        runs = None if self._mixed else _runs(rows)
        if runs is None:
            self._mixed.append(rows)
        else:
            self._hold(runs)
        self._held_bytes += _bytes(rows)
        if self._held_bytes > HELD_BYTES:
            self._write()

    def partitions(self) -> Iterator[tuple[str, pl.DataFrame]]:
        """By name, each with its rows in the order in which they were added."""
        self._split()
        for name in sorted(self._sizes):
            yield name, pl.concat([*map(self._read, self._places[name]), *self._held.pop(name, [])], rechunk=True)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _hold(self, pieces: list[pl.DataFrame]) -> None:
        for piece in pieces:
            name = "/".join(str(piece[key][0]) for key in _keys(piece)) or WHOLE
            self._held[name].append(piece.drop(_keys(piece)))
            self._sizes[name] += _bytes(self._held[name][-1])
            if self._sizes[name] > limits.PARTITION_BYTES:
                raise InputError(f"the partition {name} is over the limit of {limits.PARTITION_BYTES / 2**30:g} GiB")

    def _split(self) -> None:
        if self._mixed:
            rows, self._mixed = pl.concat(self._mixed, rechunk=True), []
            self._hold(rows.partition_by(_keys(rows)))

    def _write(self) -> None:
        self._split()
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        for name, pieces in self._held.items():
            data = io.BytesIO()
            pl.concat(pieces).write_parquet(data, compression="lz4", statistics=False)  # faster than IPC, and smaller
            self._places[name].append((self._file.tell(), self._file.write(data.getbuffer())))
        self._held.clear()
        self._held_bytes = 0

    def _read(self, place: tuple[int, int]) -> pl.DataFrame:
        assert self._file
        self._file.seek(place[0])
        return pl.read_parquet(self._file.read(place[1]))


def _keys(rows: pl.DataFrame) -> list[str]:
    return [key for key in ("group", "day") if key in rows.columns]


def _bytes(rows: pl.DataFrame) -> int:
    """Polars' estimate leaves out the 16 bytes that each string takes besides its characters."""
    return int(rows.estimated_size()) + 16 * rows.height * rows.dtypes.count(pl.String())


def _runs(rows: pl.DataFrame) -> list[pl.DataFrame] | None:
    """Slices of one partition each, which copy nothing; None if the partitions' rows are interleaved."""
    changes = pl.repeat(False, rows.height - 1, eager=True)
    for key in _keys(rows):
        changes |= rows[key][1:] != rows[key][:-1]
    if changes.sum() > rows.height / SHORTEST_RUN:
        return None
    return [rows[start:end] for start, end in pairwise([0, *(changes.arg_true() + 1), rows.height])]
