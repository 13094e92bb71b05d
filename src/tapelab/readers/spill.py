"""Rows sorted into partitions in bounded memory, whatever their order in the file."""

import io
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import IO

import numpy as np
import polars as pl

from tapelab.errors import InputError
from tapelab.readers import limits

HELD_BYTES = 64 * limits.MIB
GROWING_BYTES = 512 * limits.MIB  # a partition up to this size stays in memory for as long as it grows
SHORTEST_RUN = 200  # rows, on average, for slicing to be faster than gathering
PARQUET_ROWS = 16_000  # from here on Parquet is faster than IPC, and smaller; below, its 1 ms a call tells
WHOLE = "all"  # the one partition of a kind that is not split

Piece = tuple[tuple[object, ...], pl.DataFrame]  # with the values that name its partition


class Spill:
    """Holds rows in memory up to a bound, and beyond it in a temporary file that has no name and so cannot be left."""

    def __init__(self) -> None:
        self._mixed: list[pl.DataFrame] = []  # not yet split, which is cheaper done for many rows at once
        self._held: defaultdict[str, list[pl.DataFrame]] = defaultdict(list)
        self._held_bytes = 0
        self._file: IO[bytes] | None = None
        self._places: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        self._sizes: Counter[str] = Counter()
        self._table = 0
        self.heights: defaultdict[str, Counter[int]] = defaultdict(Counter)  # a partition's rows from each table

    def add(self, rows: pl.DataFrame) -> None:
        runs = None if self._mixed else _runs(rows)
        if runs is None:
            self._mixed.append(rows)
        else:
            self._hold(runs, _bytes(rows) / rows.height)
        self._held_bytes += _bytes(rows)
        if self._held_bytes > HELD_BYTES:
            self._write(but=_name(runs[-1][0]) if runs else None)

    def end_table(self) -> None:
        """The rows that are added from now on are another table's."""
        self._split()
        self._table += 1

    def partitions(self) -> Iterator[tuple[str, pl.DataFrame]]:
        """By name, each with its rows in the order in which they were added."""
        self._split()
        for name in sorted(self._sizes):
            columns = _stacked([*map(self._read, self._places[name]), *self._held.pop(name, [])]).get_columns()
            for at in range(len(columns)):  # one at a time, so that the partition is never held twice
                columns[at] = columns[at].rechunk()
            yield name, pl.DataFrame(columns)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _hold(self, pieces: Iterable[Piece], row_bytes: float) -> None:
        for key, piece in pieces:
            name = _name(key)
            self._held[name].append(piece)
            self.heights[name][self._table] += piece.height
            self._sizes[name] += int(piece.height * row_bytes)
            if self._sizes[name] > limits.PARTITION_BYTES:
                raise InputError(f"the partition {name} is over the limit of {limits.PARTITION_BYTES / 2**30:g} GiB")

    def _split(self) -> None:
        if self._mixed:
            rows, self._mixed = pl.concat(self._mixed, rechunk=True), []
            pieces = rows.partition_by(_keys(rows), as_dict=True, include_key=False)
            self._hold(pieces.items(), _bytes(rows) / rows.height)

    def _write(self, but: str | None) -> None:
        """`but` is the partition that is still growing. It will have to fit in memory anyway, so it stays."""
        self._split()
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        for name in [name for name in self._held if name != but or self._sizes[name] > GROWING_BYTES]:
            rows, data = _stacked(self._held.pop(name)), io.BytesIO()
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
    return [key for key in ("group", "day") if key in rows.columns]


def _bytes(rows: pl.DataFrame) -> int:
    """Polars' estimate leaves out the 16 bytes that each string takes besides its characters."""
    return int(rows.estimated_size()) + 16 * rows.height * rows.dtypes.count(pl.String())


def _runs(rows: pl.DataFrame) -> list[Piece] | None:
    """Slices of one partition each, which copy nothing; None if the partitions' rows are interleaved."""
    values = rows.clone()
    keys = [values.drop_in_place(key) for key in _keys(rows)]
    changes = np.zeros(rows.height - 1, bool)
    for key in keys:
        changes |= (key[1:] != key[:-1]).to_numpy()
    if np.count_nonzero(changes) > rows.height / SHORTEST_RUN:
        return None
    spans = pairwise([0, *(np.flatnonzero(changes) + 1).tolist(), rows.height])
    return [(tuple(key[start] for key in keys), values[start:end]) for start, end in spans]
