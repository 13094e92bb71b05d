"""A step's result on its way into the store. The function's return annotation says how each part of it is kept."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, get_args, get_origin, get_type_hints

import polars as pl

from tapelab.engine.arguments import alternatives
from tapelab.schemas.table import DataFrame, Partitions, Table
from tapelab.store.files import Store, shape_of
from tapelab.store.refs import Fields, Output, Ref, from_json, to_json

SECONDS_BETWEEN_COMMITS = 1.0  # the most finished work that a kill can lose
WAITING_BYTES = 16 * 2**20
FRAME_OVERHEAD_BYTES = 8192


class Writer:
    """Writes outputs at once, and commits them once they have been validated.

    pandera takes about 10 ms however small the frame, so small partitions wait and are validated together.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._unchecked: dict[tuple[type[Table], tuple], list[pl.DataFrame]] = defaultdict(list)
        self._unchecked_bytes = 0.0
        self._finished: dict[str, Output] = {}
        self._committed_at = time.monotonic()

    def write(self, folder: str, hint: Any, value: Any) -> Output:
        kinds = alternatives(hint)
        origin, inner = get_origin(kinds[0]), get_args(kinds[0])
        if value is None and type(None) in get_args(hint):
            return self._store.put(folder, ".json", b"null")
        if hasattr(kinds[0], "_fields"):
            hints = get_type_hints(kinds[0])
            return Fields({name: self.write(folder, hints[name], getattr(value, name)) for name in hints})
        if origin is Callable:
            return self.write(folder, inner[-1], value())
        if origin in (Mapping, Partitions):
            parts: dict[str, Output] = {}
            for name, part in value.pairs if isinstance(value, Partitions) else value.items():
                parts[name] = self.write(folder, inner[-1], part)  # as in a dict, one that is given again is replaced
            return parts
        if origin is DataFrame:
            schemas = [get_args(kind)[0] for kind in kinds]  # of several, the table's columns tell which it is
            fitting = (one for one in schemas[1:] if one.column_names() == set(value.columns))
            self._validate_soon(next(fitting, schemas[0]), value)
            return self._store.put_table(folder, value)
        if kinds == [bytes]:
            return self._store.put(folder, ".bin", value)
        return self._store.put(folder, ".json", shape_of(hint).dump_json(shape_of(hint).validate_python(value)))

    def finish(self, folder: str, output: Output) -> None:
        self._finished[folder] = output
        if time.monotonic() - self._committed_at > SECONDS_BETWEEN_COMMITS:
            self.commit()

    def commit(self) -> None:
        self._validate()
        for folder, output in self._finished.items():
            if look_up(self._store, folder) is None:  # else another run got there first, and it may have readers
                self._store.seal(f"{folder}/manifest.json", to_json(output))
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


def look_up(store: Store, folder: str, verify: bool = False) -> Output | None:
    """A finished step's output, if all of its files are there. With `verify`, each is read for its digest too."""
    if (manifest := store.unseal(f"{folder}/manifest.json")) is None:
        return None
    output = from_json(manifest)
    return output if all(map(store.is_intact if verify else store.holds, _refs(output))) else None


def _refs(output: Output) -> Iterator[Ref]:
    if isinstance(output, Ref):
        yield output
    else:
        for part in (output.by_name if isinstance(output, Fields) else output).values():
            yield from _refs(part)
