"""The lasting part of the store: journals that only grow. An entry is written once, whole or not at all."""

import time
import uuid
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from pydantic import BaseModel, TypeAdapter

from tapelab.formats import require_known_format
from tapelab.store.files import Store
from tapelab.store.refs import Ref

FORMAT = 1


class Entry(BaseModel):
    format: int = FORMAT
    facts: dict[str, Any] = {}
    files: dict[str, Ref] = {}


_ENTRY = TypeAdapter(Entry)


class Journal:
    def __init__(self, store: Store, name: str) -> None:
        self.store, self.folder = store, f"state/{name}"

    def __iter__(self) -> Iterator[Entry]:
        """Oldest first."""
        for name in self.store.names(self.folder, "*.entry"):
            if entry := self.store.committed(name, _ENTRY):
                require_known_format(entry.format, FORMAT, f"{self.store.root}/{name}")
                yield entry

    def add(self, facts: Mapping[str, Any] | None = None, files: Mapping[str, Ref] | None = None) -> None:
        """Files that lie in the cache are copied, so that the entry outlives it."""
        kept = {name: self._keep(ref) for name, ref in (files or {}).items()}
        # A worker whose clock is behind still writes after what it has seen.
        seen = [int(name.rpartition("/")[2].partition("-")[0]) for name in self.store.names(self.folder, "*.entry")]
        name = f"{max(time.time_ns(), max(seen, default=0) + 1):020}-{uuid.uuid4().hex}.entry"
        self.store.commit(f"{self.folder}/{name}", _ENTRY, Entry(facts=dict(facts or {}), files=kept))

    def latest_files(self) -> dict[str, Ref]:
        return {name: ref for entry in self for name, ref in entry.files.items()}

    def _keep(self, ref: Ref) -> Ref:
        return self.store.put(self.folder, PurePosixPath(ref.path).suffix, self.store.read(ref), ref.rows)
