"""Rows sorted into partitions in bounded memory, whatever their order in the file."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import IO

import polars as pl

from tapelab.errors import InputError
from tapelab.readers import limits

HELD_BYTES = 96 * limits.MIB
WHOLE = "all"  # the one partition of a kind that is not split


class Spill:
    """Holds rows in memory up to a bound, and beyond it in a temporary file that has no name and so cannot be left."""

    def __init__(self) -> None:
        self._held: list[pl.DataFrame] = []
        self._file: IO[bytes] | None = None
        self._places: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        self._sizes: Counter[str] = Counter()

    def add(self, rows: pl.DataFrame) -> None:
        if rows.height:
            self._held.append(rows)
        if sum(frame.estimated_size() for frame in self._held) > HELD_BYTES:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            for name, piece in self._release():
                data = piece.rechunk().write_ipc(None, compression="lz4").getbuffer()
                self._places[name].append((self._file.tell(), self._file.write(data)))

    def partitions(self) -> Iterator[tuple[str, pl.DataFrame]]:
        """By name, each with its rows in the order in which they were added."""
        last = defaultdict(list)
        for name, piece in self._release():
            last[name].append(piece)
        for name in sorted(self._places.keys() | last.keys()):
            yield name, pl.concat([*map(self._stored, self._places[name]), *last.pop(name, [])], rechunk=True)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _stored(self, place: tuple[int, int]) -> pl.DataFrame:
        assert self._file
        self._file.seek(place[0])
        return pl.read_ipc(self._file.read(place[1]))

    def _release(self) -> Iterator[tuple[str, pl.DataFrame]]:
        held, self._held = self._held, []
        for name, piece in _split(pl.concat(held)) if held else ():
            self._sizes[name] += int(piece.estimated_size())
            if self._sizes[name] > limits.PARTITION_BYTES:
                raise InputError(f"the partition {name} is over the limit of {limits.PARTITION_BYTES / 2**30:g} GiB")
            yield name, piece


def _split(rows: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    keys = [key for key in ("group", "day") if key in rows.columns]
    if not keys:
        yield WHOLE, rows
        return
    changes = pl.any_horizontal(pl.col(key).ne_missing(pl.col(key).shift()) for key in keys)
    starts = rows.select(changes).to_series().arg_true()
    if len(starts) == rows[starts].n_unique(keys):  # each partition's rows lie together, so nothing need be copied
        pieces = [rows[start:end] for start, end in zip(starts, [*starts[1:], rows.height], strict=True)]
    else:
        pieces = rows.partition_by(keys)
    for piece in pieces:
        yield "/".join(str(piece[key][0]) for key in keys), piece.drop(keys)
