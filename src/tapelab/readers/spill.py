"""Rows sorted into partitions in bounded memory, whatever their order in the file."""

import io
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO

import numpy as np
import polars as pl

from tapelab.errors import InputError
from tapelab.readers import limits
from tapelab.readers.choice import Choice

HELD_BYTES = 64 * limits.MIB
GROWING_BYTES = 512 * limits.MIB  # a partition up to this size stays in memory for as long as it grows
SHORTEST_RUN = 200  # rows, on average, for slicing to be faster than gathering, where partitions have several runs
SHORTEST_PARTITION = 5  # the same, where each has one
PARQUET_ROWS = 16_000  # from here on Parquet is faster than IPC, and smaller; below, its 1 ms a call tells
KEYS = ("group", "day")  # the columns that name a partition
WHOLE = "all"  # the one partition of a kind that is not split

Run = tuple[str, int, int]  # a partition's name, and the first and the end of some rows of it that follow each other


class NotGroupedError(Exception):
    """More rows have come of a partition that was taken to be finished."""


class Spill:
    """Holds rows in memory up to a bound, and beyond it in a temporary file that has no name and so cannot be left.

    If it is `eager`, then while the rows come in runs, it takes a partition to be finished when the next begins.
    """

    def __init__(self, choice: Choice, eager: bool) -> None:
        self._names, self._least_rows = None if choice.names is None else set(choice.names), choice.least_rows
        self._eager = eager
        self._growing: str | None = None  # the partition of the latest run
        self._given: set[str] = set()
        self._mixed: list[pl.DataFrame] = []  # not yet split, which is cheaper done for many rows at once
        self._held: defaultdict[str, list[Callable[[], pl.DataFrame]]] = defaultdict(list)  # sliced only if needed
        self._held_bytes = 0
        self._file: IO[bytes] | None = None
        self._places: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        self._sizes: Counter[str] = Counter()  # of the partitions that have not been given yet
        self._table = 0
        self.heights: defaultdict[str, Counter[int]] = defaultdict(Counter)  # a partition's rows from each table

    def add(self, rows: pl.DataFrame) -> None:
        runs, size = None if self._mixed else _runs(rows), _bytes(rows)
        self._growing = runs[-1][0] if runs else None
        if runs is None:
            self._mixed.append(rows)
            self._eager = False
        else:
            values = pl.DataFrame([column for column in rows if column.name not in KEYS])
            for name, first, end in runs:
                self._hold(name, partial(values.slice, first, end - first), end - first, size / rows.height)
        self._held_bytes += size
        if self._eager and len(self._sizes) > 1:  # all but one are about to be given
            self._held_bytes = 0
        elif self._held_bytes > HELD_BYTES:
            self._write(but=self._growing)

    def end_table(self) -> None:
        """The rows that are added from now on are another table's."""
        self._split()
        self._table += 1

    def finished(self) -> Iterator[tuple[str, pl.DataFrame]]:
        """The chosen partitions that need not wait for the end of the file."""
        return self._give([name for name in self._sizes if name != self._growing] if self._eager else [])

    def partitions(self) -> Iterator[tuple[str, pl.DataFrame]]:
        """The other chosen partitions, by name. Each has its rows in the order in which they were added."""
        self._split()
        return self._give(sorted(self._sizes))

    def passed_over(self) -> dict[str, int]:
        """The rows of each partition that is not chosen."""
        return {name: heights.total() for name, heights in self.heights.items() if not self._is_chosen(name)}

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _is_chosen(self, name: str) -> bool:
        return (self._names is None or name in self._names) and self.heights[name].total() >= self._least_rows

    def _give(self, names: list[str]) -> Iterator[tuple[str, pl.DataFrame]]:
        for name in names:
            self._given.add(name)
            del self._sizes[name]
            if not self._is_chosen(name):
                self._held.pop(name, None)
                continue
            columns = _stacked([*map(self._read, self._places[name]), *self._take(name)]).get_columns()
            for at in range(len(columns)):  # one at a time, so that the partition is never held twice
                columns[at] = columns[at].rechunk()
            yield name, pl.DataFrame(columns)

    def _take(self, name: str) -> list[pl.DataFrame]:
        return [piece() for piece in self._held.pop(name, [])]

    def _hold(self, name: str, piece: Callable[[], pl.DataFrame], height: int, row_bytes: float) -> None:
        if name in self._given:
            raise NotGroupedError(name)
        self.heights[name][self._table] += height
        if self._names is None or name in self._names:
            self._held[name].append(piece)
            self._sizes[name] += int(height * row_bytes)
            if self._sizes[name] > limits.PARTITION_BYTES:
                raise InputError(f"the partition {name} is over the limit of {limits.PARTITION_BYTES / 2**30:g} GiB")

    def _split(self) -> None:
        if self._mixed:
            rows, self._mixed = pl.concat(self._mixed, rechunk=True), []
            row_bytes = _bytes(rows) / rows.height
            for key, piece in rows.partition_by(_keys(rows), as_dict=True, include_key=False).items():
                self._hold(_name(key), piece.clone, piece.height, row_bytes)

    def _write(self, but: str | None) -> None:
        """`but` is the partition that is still growing. It will have to fit in memory anyway, so it stays."""
        self._split()
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        for name in [name for name in self._held if name != but or self._sizes[name] > GROWING_BYTES]:
            rows, data = _stacked(self._take(name)), io.BytesIO()
            if rows.height < PARQUET_ROWS:
                rows.write_ipc_stream(data, compression="lz4")
            else:
                rows.write_parquet(data, compression="lz4", statistics=False)
            self._places[name].append((self._file.tell(), self._file.write(data.getbuffer())))
        self._held_bytes = 0

    def _read(self, place: tuple[int, int]) -> pl.DataFrame:
        assert self._file
        self._file.seek(place[0])
        data = self._file.read(place[1])
        return pl.read_parquet(data) if data.startswith(b"PAR1") else pl.read_ipc_stream(data)


def _stacked(pieces: list[pl.DataFrame]) -> pl.DataFrame:
    """Only some of an archive's tables may have ids."""
    return pl.concat(pieces, how="vertical" if len({piece.width for piece in pieces}) == 1 else "diagonal")


def _name(key: tuple[object, ...]) -> str:
    return "/".join(map(str, key)) or WHOLE


def _keys(rows: pl.DataFrame) -> list[str]:
    return [key for key in KEYS if key in rows.columns]


def _bytes(rows: pl.DataFrame) -> int:
    """Polars' estimate leaves out the 16 bytes that each string takes besides its characters."""
    return int(rows.estimated_size()) + 16 * rows.height * rows.dtypes.count(pl.String())


def _runs(rows: pl.DataFrame) -> list[Run] | None:
    """None if the partitions' rows are interleaved."""
    keys = [rows[key] for key in _keys(rows)]
    changes = np.zeros(rows.height - 1, bool)
    for key in keys:
        changes |= (key[1:] != key[:-1]).to_numpy()
    if np.count_nonzero(changes) > rows.height / SHORTEST_PARTITION:
        return None
    starts = [0, *(np.flatnonzero(changes) + 1).tolist()]
    names = [_name(key) for key in zip(*(key[starts].to_list() for key in keys), strict=True)] or [WHOLE]
    if len(names) > max(len(set(names)), 1 + rows.height / SHORTEST_RUN):
        return None
    return list(zip(names, starts, [*starts[1:], rows.height], strict=True))
