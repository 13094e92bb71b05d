"""A step's results on their way into the store."""

import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl
from pydantic import TypeAdapter

from tapelab.schemas.table import Table
from tapelab.store.files import Store, shape_of
from tapelab.store.refs import Output

MANIFEST = TypeAdapter(dict[str, Output])
SECONDS_BETWEEN_COMMITS = 1.0  # the most finished work that a kill can lose
WAITING_BYTES = 16 * 2**20
FRAME_OVERHEAD_BYTES = 8192


@dataclass(frozen=True)
class Partitioned:
    """A table that comes as `(name, frame)` pairs or a mapping, and is checked and written a partition at a time."""

    schema: Any


class Writer:
    """Writes outputs at once, and commits them once they have been validated.

    pandera takes about 10 ms however small the frame, so small partitions wait and are validated together.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._unchecked: dict[tuple[type[Table], tuple], list[pl.DataFrame]] = defaultdict(list)
        self._unchecked_bytes = 0.0
        self._finished: dict[str, dict[str, Output]] = {}
        self._committed_at = time.monotonic()

    def write(self, folder: str, kind: Any, value: Any) -> Output:
        if isinstance(kind, Partitioned):
            parts: dict[str, Any] = {}
            for name, frame in value.items() if isinstance(value, Mapping) else value:
                if name in parts:
                    raise ValueError(f"the partition {name!r} was given twice")
                parts[name] = self.write(folder, kind.schema, frame)
            return parts
        if isinstance(kind, type) and issubclass(kind, Table):
            self._validate_soon(kind, value)
            return self._store.put_table(folder, value)
        if kind is bytes:
            return self._store.put(folder, ".bin", value)
        shape = shape_of(kind)
        return self._store.put(folder, ".json", shape.dump_json(shape.validate_python(value)))

    def finish(self, folder: str, outputs: dict[str, Output]) -> None:
        self._finished[folder] = outputs
        if time.monotonic() - self._committed_at > SECONDS_BETWEEN_COMMITS:
            self.commit()

    def commit(self) -> None:
        self._validate()
        for folder, outputs in self._finished.items():
            if look_up(self._store, folder) is None:  # else another run got there first, and it may have readers
                self._store.commit(f"{folder}/manifest.json", MANIFEST, outputs)
        self._finished, self._committed_at = {}, time.monotonic()

    def _validate_soon(self, schema: type[Table], frame: pl.DataFrame) -> None:
        size = frame.estimated_size() + FRAME_OVERHEAD_BYTES
        if size > WAITING_BYTES or not schema.judges_rows_alone():
            schema.validate(frame)
            return
        self._unchecked[schema, tuple(frame.schema.items())].append(frame)
        self._unchecked_bytes += size
        if self._unchecked_bytes > WAITING_BYTES:
            self._validate()

    def _validate(self) -> None:
        """Frames that fail stay, so that no later commit can pass them by."""
        for (schema, _), frames in self._unchecked.items():
            schema.validate(pl.concat(frames, rechunk=True))
        self._unchecked.clear()
        self._unchecked_bytes = 0


def look_up(store: Store, folder: str) -> dict[str, Output] | None:
    """A finished step's outputs, if every file of them is still there."""
    outputs = store.committed(f"{folder}/manifest.json", MANIFEST) or {}
    refs = (ref for output in outputs.values() for ref in (output.values() if isinstance(output, dict) else [output]))
    return outputs if outputs and all(map(store.holds, refs)) else None
