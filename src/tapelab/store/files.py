"""The store: a folder or URL with a disposable `cache/` and a lasting `state/`.

Data goes under a unique name and the small file that names it goes last. Nothing is renamed or locked,
so object stores, killed workers and two runs at once are all safe.
"""

import hashlib
import io
import os
import tempfile
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
from pydantic import TypeAdapter, ValidationError
from upath import UPath

from tapelab.errors import InputError
from tapelab.sources import SourceFile, describe, locate, stamp_of
from tapelab.store.refs import Ref

T = TypeVar("T")
Item = TypeVar("Item")
DEFAULT_ROOT = "~/.tapelab"
REMOTE_REQUESTS = 10  # as many connections as botocore keeps open


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@cache
def shape_of(kind: Any) -> TypeAdapter[Any]:
    """Building one takes longer than a small partition's JSON."""
    return TypeAdapter(kind)


class Store:
    def __init__(self, root: str | None = None) -> None:
        self._root = locate(root or os.environ.get("TAPELAB_HOME") or DEFAULT_ROOT)
        self.root = str(self._root)

    def open(self) -> None:
        """Fail now, and not after the first long step, if the store cannot be written."""
        try:
            self.write("cache/.writable", b"")
        except OSError as error:
            raise InputError(f"the store {self.root} cannot be written: {error.strerror or error}") from error

    def put(self, folder: str, suffix: str, data: bytes, rows: int | None = None) -> Ref:
        path = f"{folder}/{uuid.uuid4().hex}{suffix}"
        self.write(path, data)
        return Ref(path=path, digest=digest_of(data), size=len(data), rows=rows)

    def put_table(self, folder: str, frame: pl.DataFrame) -> Ref:
        buffer = io.BytesIO()
        frame.rechunk().write_parquet(buffer, compression_level=1)  # the bytes would follow the chunks
        return self.put(folder, ".parquet", buffer.getvalue(), frame.height)

    def holds(self, ref: Ref) -> bool:
        try:
            return (self._root / ref.path).stat().st_size == ref.size
        except FileNotFoundError:
            return False

    def read(self, ref: Ref) -> bytes:
        return self.read_path(ref.path)

    def load(self, ref: Ref, kind: Any = Any) -> Any:
        """A table, a JSON value as `kind`, or bytes."""
        data = self.read(ref)
        if kind is bytes or not ref.path.endswith((".parquet", ".json")):
            return data
        return pl.read_parquet(data) if ref.path.endswith(".parquet") else shape_of(kind).validate_json(data)

    def for_each(self, work: Callable[[Item], T], items: Iterable[Item]) -> list[T]:
        """For work that waits on the store: a remote one answers many requests at once."""
        if not self._root.protocol:
            return list(map(work, items))
        with ThreadPoolExecutor(REMOTE_REQUESTS) as threads:
            return list(threads.map(work, items))

    def commit(self, path: str, shape: TypeAdapter[T], manifest: T) -> None:
        self.write(path, shape.dump_json(manifest))

    def committed(self, path: str, shape: TypeAdapter[T]) -> T | None:
        """None if the manifest is missing, or its writer was stopped halfway."""
        try:
            return shape.validate_json(self.read_path(path))
        except (FileNotFoundError, ValidationError):
            return None

    def names(self, folder: str, pattern: str) -> list[str]:
        self._root.fs.invalidate_cache()
        return sorted(f"{folder}/{path.name}" for path in (self._root / folder).glob(pattern))

    def sizes(self, folder: str) -> dict[str, int]:
        """The bytes of every file below `folder`, by its path within the store."""
        found = self._root.fs.find((self._root / folder).path, detail=True)
        return {name.removeprefix(self._root.path).lstrip("/"): about["size"] for name, about in found.items()}

    def remove(self, path: str) -> None:
        self._root.fs.rm((self._root / path).path, recursive=True)

    def read_path(self, path: str) -> bytes:
        return (self._root / path).read_bytes()

    @property
    def runs_folder(self) -> Path:
        """Where deployed runs leave their results by default. A run folder is always local."""
        return Path(DEFAULT_ROOT if self._root.protocol else self.root).expanduser() / "runs"

    def workspace(self, folder: str) -> Path:
        """A local folder that outlives a killed step: in the store, or on this machine if the store is remote."""
        base = Path(tempfile.gettempdir(), f"tapelab-{os.getuid()}") if self._root.protocol else Path(self.root)
        base.mkdir(mode=0o700, exist_ok=True)
        (base / folder / "workspace").mkdir(parents=True, exist_ok=True)
        return base / folder / "workspace"

    def source(self, path: UPath) -> SourceFile:
        """A user's file, read for its digest only if its size or times are new."""
        memo = f"cache/sources/{digest_of(str(path).encode())}.json"
        known = self.committed(memo, _SOURCE)
        if known is None or known.stamp != stamp_of(path):
            known = describe(path)
            self.commit(memo, _SOURCE, known)
        return known

    def write(self, path: str, data: bytes) -> None:
        target = self._root / path
        if not self._root.protocol:
            target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)


_SOURCE = TypeAdapter(SourceFile)
