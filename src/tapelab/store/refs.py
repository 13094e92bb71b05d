"""What tasks hand to each other in place of data, and its form as JSON."""

import json
from dataclasses import dataclass
from typing import Any

from tapelab.sources import SourceFile


@dataclass(frozen=True, slots=True)  # a flow holds millions
class Ref:
    """A file in the store."""

    path: str  # within the store
    digest: str
    size: int  # bytes
    rows: int | None = None  # of a table


@dataclass(frozen=True, slots=True)
class Fields:
    """A named tuple of outputs."""

    by_name: dict[str, Any]


Output = Ref | Fields | dict[str, Any]  # the last is a table's partitions, by name


def to_json(value: Any) -> bytes:
    """Plain values, with any references and users' files among them."""
    return json.dumps(value, default=_tagged).encode()


def from_json(text: bytes) -> Any:
    return json.loads(text, object_hook=_untagged)


def _tagged(value: Ref | Fields | SourceFile) -> dict[str, Any]:
    if isinstance(value, Ref):
        return {"$ref": [value.path, value.digest, value.size, value.rows]}
    return {"$fields": value.by_name} if isinstance(value, Fields) else {"$file": value.model_dump()}


def _untagged(value: dict[str, Any]) -> Any:
    match value:
        case {"$ref": ref}:
            return Ref(*ref)
        case {"$fields": by_name}:
            return Fields(by_name)
        case {"$file": file}:
            return SourceFile(**file)
    return value
