"""The lasting part of the store: journals that only grow, and in which no loss goes unnoticed.

An entry is written once, whole or not at all, and its name holds its digest. Two other names show that it existed: an
empty receipt beside it, and the next entry's `follows`. Format 1 has none of these three.
"""

import time
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from pydantic import BaseModel, ValidationError

from tapelab.errors import InputError
from tapelab.formats import require_known_format
from tapelab.store.files import Store, digest_of
from tapelab.store.refs import Ref

FORMAT = 2
ENTRY, RECEIPT, FORGOTTEN = ".entry", ".receipt", ".forgotten"  # the last two follow another file's name


class _Versioned(BaseModel):
    format: int


class Entry(_Versioned):
    follows: str | None = None
    facts: dict[str, Any] = {}
    files: dict[str, Ref] = {}


class Journal:
    def __init__(self, store: Store, name: str) -> None:
        self.store, self.folder = store, f"state/{name}"

    def __iter__(self) -> Iterator[Entry]:
        """Oldest first. An entry or file that is missing or cut raises an error, unless the user has given it up."""
        sizes = self.store.listing(self.folder)
        forgotten = {path.removesuffix(FORGOTTEN) for path in sizes if path.endswith(FORGOTTEN)}
        written = {path.removesuffix(RECEIPT) for path in sizes if path.endswith((ENTRY, RECEIPT))}
        for entry in self.store.for_each(self._read, sorted(written - forgotten)):
            if (
                entry.follows
                and (before := f"{self.folder}/{entry.follows}") not in written
                and before not in forgotten
            ):
                raise self.store.damaged(before)
            if forgotten.isdisjoint(ref.path for ref in entry.files.values()):
                for ref in entry.files.values():
                    if sizes.get(ref.path) != ref.size:
                        raise self.store.damaged(ref.path)
                yield entry

    def add(self, facts: Mapping[str, Any] | None = None, files: Mapping[str, Ref] | None = None) -> Entry:
        """Files that lie elsewhere are copied, so that the entry outlives the cache."""
        kept = {name: self._keep(ref) for name, ref in (files or {}).items()}
        entries = (path for path in self.store.listing(self.folder, sized=False) if path.endswith(ENTRY))
        last = max(entries, default="").rpartition("/")[2] or None
        entry = Entry(format=FORMAT, follows=last, facts=dict(facts or {}), files=kept)
        # A worker whose clock is behind still writes after what it has seen.
        moment = max(time.time_ns(), int(last.partition("-")[0]) + 1 if last else 0)
        text = entry.model_dump_json().encode()
        path = f"{self.folder}/{moment:020}-{digest_of(text)[:32]}{ENTRY}"
        self.store.write_whole(path, text)
        self.store.write(path + RECEIPT, b"")
        return entry

    def _read(self, path: str) -> Entry:
        try:
            text = self.store.read_path(path)
            require_known_format(_Versioned.model_validate_json(text).format, FORMAT, f"{self.store.root}/{path}")
            entry = Entry.model_validate_json(text)
        except (FileNotFoundError, ValidationError):
            raise self.store.damaged(path) from None
        if entry.format > 1 and digest_of(text)[:32] not in path:
            raise self.store.damaged(path)
        return entry

    def _keep(self, ref: Ref) -> Ref:
        if str(PurePosixPath(ref.path).parent) == self.folder:
            return ref
        return self.store.put(self.folder, PurePosixPath(ref.path).suffix, self.store.read(ref), ref.rows)


def forget(store: Store, file: str) -> None:
    """Go on without a damaged file of state/, and without the rest of its entry. Nothing is deleted."""
    path = file.removeprefix(f"{store.root}/")
    folder, _, name = path.rpartition("/")
    if not path.startswith("state/") or ".." in path.split("/") or not (name and store.listing(folder, sized=False)):
        raise InputError(f"{file} is not in {store.root}/state; give the name that the error gave")
    store.write(path + FORGOTTEN, b"")
