"""A step's results on their way into the store."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from tapelab.schemas.table import Table
from tapelab.store.files import Store
from tapelab.store.refs import Output

MANIFEST = TypeAdapter(dict[str, Output])


@dataclass(frozen=True)
class Partitioned:
    """A table that comes as `(name, frame)` pairs or a mapping, and is checked and written a partition at a time."""

    schema: Any


def write(store: Store, folder: str, kind: Any, value: Any) -> Output:
    if isinstance(kind, Partitioned):
        parts: dict[str, Any] = {}
        for name, frame in value.items() if isinstance(value, Mapping) else value:
            if name in parts:
                raise ValueError(f"the partition {name!r} was given twice")
            parts[name] = write(store, folder, kind.schema, frame)
        return parts
    if isinstance(kind, type) and issubclass(kind, Table):
        return store.put_table(folder, kind.validate(value))
    if kind is bytes:
        return store.put(folder, ".bin", value)
    shape = TypeAdapter(kind)
    return store.put(folder, ".json", shape.dump_json(shape.validate_python(value)))


def look_up(store: Store, folder: str) -> dict[str, Output] | None:
    """A finished step's outputs, if every file of them is still there."""
    outputs = store.committed(f"{folder}/manifest.json", MANIFEST) or {}
    refs = (ref for output in outputs.values() for ref in (output.values() if isinstance(output, dict) else [output]))
    return outputs if outputs and all(map(store.holds, refs)) else None


def commit(store: Store, folder: str, outputs: dict[str, Output]) -> None:
    """Unless another run got there first: others may be reading its manifest."""
    if look_up(store, folder) is None:
        store.commit(f"{folder}/manifest.json", MANIFEST, outputs)
