"""The folder that is fetched into. A file has its name only once it is whole; until then it is hidden."""

import hashlib
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import date, timedelta
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from tapelab.errors import InputError
from tapelab.fetch.client import Client, Passing, Refused
from tapelab.fetch.params import DatedFetch, Fetch, today
from tapelab.progress import log

LATE = timedelta(3)  # how long a day may take to be published


class Fetched(BaseModel):
    new: list[Path] = []
    present: list[Path] = []  # from an earlier fetch
    pending: list[date] = []  # days that are not over, or not yet published in full


class Incomplete(Exception):
    """The service does not have all of a day."""


@contextmanager
def session(url: str, params: Fetch) -> Iterator[Client]:
    """Fetches into one folder take turns, since they would share their unfinished files."""
    if params.out.exists() and not params.out.is_dir():
        raise InputError(f"{params.out} is a file; --out must be a folder")
    params.out.mkdir(parents=True, exist_ok=True)
    with FileLock(params.out / ".fetch.lock"), closing(Client(url, params)) as client:
        yield client


def unfinished(target: Path) -> Path:
    return target.with_name(f".{target.name}.part")


def by_day(params: DatedFetch, name: Callable[[date], str], write: Callable[[date, Path], None]) -> Fetched:
    """A file a day. A gap does not stop the later days, but an old one is an error in the end."""
    fetched, gaps = Fetched(), []
    for day in params.days():
        target = params.out / name(day)
        if target.exists():
            fetched.present.append(target)
            continue
        try:
            if day >= today():
                raise Incomplete("it is not over")
            write(day, unfinished(target))
        except Incomplete as cause:
            log.info("%s is left out: %s", day, cause)
            if day >= today() - LATE:
                fetched.pending.append(day)
            else:
                gaps.append(f"{day} ({cause})")
        else:
            fetched.new.append(unfinished(target).replace(target))
            log.info("fetched %s", target)
    if gaps:
        more = f" and {len(gaps) - 3} more days" if len(gaps) > 3 else ""
        held = len(fetched.new) + len(fetched.present)
        raise InputError(f"not available: {', '.join(gaps[:3])}{more}. The other {held} days are in {params.out}")
    return fetched


def download_zip(client: Client, path: str, part: Path, sha256: str | None = None) -> None:
    """Go on from what `part` holds. If the whole then fails its checks, the next attempt starts afresh."""

    def attempt() -> None:
        held = part.stat().st_size if part.exists() else 0
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={held}-"} if held else {})
        try:
            with (
                client.stream(path, headers=headers) as reply,
                part.open("ab" if reply.status_code == 206 else "wb") as file,
            ):
                file.writelines(reply.iter_bytes())
        except Refused as refusal:
            if refusal.status != 416:  # nothing lies beyond what is held
                raise
        if not _sound(part, sha256):
            part.unlink()
            raise Passing(f"{path} does not match its checksum")

    client.persist(attempt)


def _sound(archive: Path, sha256: str | None) -> bool:
    """By the publisher's digest, or else by the archive's own CRCs."""
    with archive.open("rb") as file:
        if sha256 is not None:
            return hashlib.file_digest(file, "sha256").hexdigest() == sha256
        try:
            return zipfile.ZipFile(file).testzip() is None
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError):
            return False
