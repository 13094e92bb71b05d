"""The store: a folder or URL with a disposable `cache/` and a lasting `state/`.

Data goes under a unique name and the small file that names it goes last. No data is changed or locked,
so object stores, killed workers and two runs at once are all safe.
"""

import fcntl
import hashlib
import io
import os
import shlex
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
from pydantic import TypeAdapter
from upath import UPath

from tapelab.errors import CacheLostError, InputError
from tapelab.retries import retrying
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
        self.root, self.remote = str(self._root), bool(self._root.protocol)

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
            return self._request((self._root / ref.path).stat).st_size == ref.size
        except FileNotFoundError:
            return False

    def is_intact(self, ref: Ref) -> bool:
        with suppress(CacheLostError):
            self.read(ref)
            return True
        return False

    def read(self, ref: Ref) -> bytes:
        """The file, once it is known to be as it was written. A damaged one is removed from the cache."""
        with suppress(FileNotFoundError):
            if digest_of(data := self.read_path(ref.path)) == ref.digest:
                return data
        if not ref.path.startswith("cache/"):
            raise self.damaged(ref.path)
        with suppress(FileNotFoundError):
            self.remove(ref.path)
        raise CacheLostError(f"{self.root}/{ref.path} is missing or damaged")

    def damaged(self, path: str) -> InputError:
        """The error for a file of state/, which nothing can make again."""
        return InputError(
            f"{self.root}/{path} is missing or damaged. Restore it from a backup. Without one, run "
            f"`tapelab store forget {shlex.quote(path)} --store {shlex.quote(self.root)}` to go on without what was "
            "saved with it, and then score those days or promote that model again."
        )

    def load(self, ref: Ref, kind: Any = Any) -> Any:
        """A table, a JSON value as `kind`, or bytes."""
        data = self.read(ref)
        if ref.path.endswith(".parquet"):
            return pl.read_parquet(data)
        if ref.path.endswith(".json"):
            return None if data == b"null" else shape_of(kind).validate_json(data)
        return data

    def for_each(self, work: Callable[[Item], T], items: Iterable[Item]) -> list[T]:
        """For work that waits on the store: a remote one answers many requests at once."""
        if not self.remote:
            return list(map(work, items))
        with ThreadPoolExecutor(REMOTE_REQUESTS) as threads:
            return list(threads.map(work, items))

    def seal(self, path: str, data: bytes) -> None:
        """Write a small file of the cache, with its digest on a last line."""
        self.write(path, data + b"\n" + digest_of(data).encode())

    def unseal(self, path: str) -> bytes | None:
        """None if the file is missing or damaged, or its writer was stopped halfway."""
        with suppress(FileNotFoundError):
            data, _, digest = self.read_path(path).rpartition(b"\n")
            if digest_of(data).encode() == digest:
                return data
        return None

    def write_whole(self, path: str, data: bytes) -> None:
        """The file appears whole or not at all, as any does in an object store."""
        if self.remote:
            return self.write(path, data)
        self.write(f"{path}.partial", data)
        Path(self.root, f"{path}.partial").replace(Path(self.root, path))

    def listing(self, folder: str, sized: bool = True) -> dict[str, int]:
        """The files and folders in `folder`, by their paths within the store, and with `sized` their bytes."""
        if not self.remote:  # fsspec takes ten times as long, which a journal of years would feel
            with suppress(FileNotFoundError), os.scandir(Path(self.root, folder)) as entries:
                shown = (entry for entry in entries if not entry.name.endswith(".partial"))
                return {f"{folder}/{entry.name}": entry.stat().st_size if sized else 0 for entry in shown}
            return {}
        self._root.fs.invalidate_cache()
        with suppress(FileNotFoundError):
            listed = self._request(lambda: self._root.fs.ls((self._root / folder).path, detail=True))
            return {f"{folder}/{about['name'].rpartition('/')[2]}": about["size"] for about in listed}
        return {}

    def names(self, folder: str, pattern: str) -> list[str]:
        self._root.fs.invalidate_cache()
        return self._request(lambda: sorted(f"{folder}/{path.name}" for path in (self._root / folder).glob(pattern)))

    def sizes(self, folder: str) -> dict[str, int]:
        """The bytes of every file below `folder`, by its path within the store."""
        found = self._root.fs.find((self._root / folder).path, detail=True)
        return {name.removeprefix(self._root.path).lstrip("/"): about["size"] for name, about in found.items()}

    def remove(self, path: str) -> None:
        self._request(lambda: self._root.fs.rm((self._root / path).path, recursive=True))

    def read_path(self, path: str) -> bytes:
        if self.remote:
            return retrying((self._root / path).read_bytes)
        with open(f"{self.root}/{path}", "rb") as file:  # noqa: PTH123  making a path costs more than a small read
            return file.read()

    @property
    def runs_folder(self) -> Path:
        """Where deployed runs leave their results by default. A run folder is always local."""
        return Path(DEFAULT_ROOT if self.remote else self.root).expanduser() / "runs"

    def workspace(self, folder: str) -> Path:
        """A local folder that outlives a killed step: in the store, or on this machine if the store is remote."""
        workspace = self._local_root() / folder / "workspace"
        workspace.mkdir(parents=True, exist_ok=True)
        return workspace

    @contextmanager
    def in_use(self, alone: bool = False) -> Iterator[None]:
        """Runs share this lock, and cleaning needs it `alone`. It ends with its process, however that ends."""
        with (self._local_root() / ".in-use").open("a+") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
            except BlockingIOError:
                raise InputError(f"a run is using the store {self.root}; try again when it has ended") from None
            except OSError:  # a file system with no locks, where a run that loses its files makes them again
                pass
            yield

    @contextmanager
    def turn_at(self, name: str) -> Iterator[None]:
        """Wait until no other run on this machine, or on one that shares the store's folder, has its turn at `name`."""
        (locks := self._local_root() / ".locks").mkdir(exist_ok=True)
        with (locks / digest_of(f"{self.root}/{name}".encode())).open("a") as file:
            with suppress(OSError):  # a file system with no locks
                fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def _local_root(self) -> Path:
        if not self.remote:
            Path(self.root).mkdir(parents=True, exist_ok=True)
            return Path(self.root)
        private = Path(tempfile.gettempdir(), f"tapelab-{os.getuid()}")
        private.mkdir(mode=0o700, exist_ok=True)
        return private

    def source(self, path: UPath) -> SourceFile:
        """A user's file, read for its digest only if its size or times are new."""
        memo = f"cache/sources/{digest_of(str(path).encode())}.json"
        known = SourceFile.model_validate_json(sealed) if (sealed := self.unseal(memo)) else None
        if known is None or known.stamp != stamp_of(path):
            known = describe(path)
            self.seal(memo, known.model_dump_json().encode())
        return known

    def write(self, path: str, data: bytes) -> None:
        target = self._root / path
        if not self.remote:
            target.parent.mkdir(parents=True, exist_ok=True)
        self._request(lambda: target.write_bytes(data))

    def _request(self, send: Callable[[], T]) -> T:
        return retrying(send) if self.remote else send()
