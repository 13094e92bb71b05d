"""The users' files: finding them, and knowing them by their content."""

import hashlib
import re
from collections.abc import Iterable
from glob import has_magic

from pydantic import BaseModel, ConfigDict
from upath import UPath

from tapelab import folders
from tapelab.errors import InputError, is_transient

SECRET_IN_URL = re.compile(r"://[^/\s]*@|://\S*\?\S*=")
NO_SECRETS = "a URL may hold no password or token, since it goes into logs and reports; use the environment"


class SourceFile(BaseModel):
    model_config = ConfigDict(frozen=True)

    location: str
    digest: str
    stamp: str  # of the size and times when the digest was taken

    @property
    def path(self) -> UPath:
        return UPath(self.location)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def identity(self) -> tuple[str, str, str]:
        """All that a reader may use: some layouts keep the date in the name and the symbol in the folder."""
        return self.path.parent.name, self.name, self.digest

    def require_unchanged(self) -> None:
        if stamp_of(self.path) != self.stamp:
            raise InputError(f"{self.location} changed while it was being read; run again when it is complete")


def locate(location: str) -> UPath:
    """An absolute path, or a URL whose file system is installed."""
    if SECRET_IN_URL.search(location):
        raise InputError(NO_SECRETS)
    if location.startswith(("http://", "https://")):
        raise InputError(f"{location}: a web server need not say when a file changes, so download it first")
    try:
        path = UPath(location.removeprefix("file://"))
        path.fs  # noqa: B018
    except (ImportError, ValueError) as error:
        raise InputError(f"{location} cannot be opened: {error}") from error
    return path if path.protocol else path.expanduser().absolute()


def stamp_of(path: UPath) -> str:
    path.fs.invalidate_cache(path.path)
    return path.fs.ukey(path.path)


def describe(path: UPath) -> SourceFile:
    """Read the file once, for its digest."""
    try:
        stamp = stamp_of(path)
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    except OSError as error:
        if is_transient(error):
            raise
        raise InputError(f"{path} cannot be read: {error.strerror or error}") from error
    return SourceFile(location=str(path), digest=digest, stamp=stamp)


def find(patterns: Iterable[str]) -> list[UPath]:
    """The files that these files, folders and globs name, each once, in order of name.

    The results of earlier runs are no input, unless the path leads into their folder.
    """
    found: dict[str, UPath] = {}
    for pattern in patterns:
        named = locate(pattern)
        files = _files(named)
        if not named.protocol:
            files = folders.without_results(files, named)
        if not files:
            raise InputError(f"{pattern}: no such file, and no file is in or matches it")
        found |= {str(file): file for file in files}
    return sorted(found.values(), key=lambda file: (file.name, str(file)))


def expand(patterns: Iterable[str]) -> list[SourceFile]:
    return [describe(path) for path in find(patterns)]


def _files(path: UPath) -> list[UPath]:
    path.fs.invalidate_cache()
    if path.is_file():
        return [path]
    if path.is_dir():
        return [file for child in path.iterdir() if not child.name.startswith(".") for file in _files(child)]
    if not has_magic(path.path):
        return []
    matches = [UPath(match, protocol=path.protocol) for match in path.fs.glob(path.path)]
    return [file for match in matches if not match.name.startswith(".") and match.exists() for file in _files(match)]
