"""The byte streams inside a file, whatever packs them. Content decides, never the file's extension."""

import bz2
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import PurePosixPath
from typing import IO, Any

import pyarrow as pa
from isal import igzip

from tapelab.errors import InputError
from tapelab.readers import limits

HEAD_BYTES = 2**16
UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": igzip.open,
    # Arrow's reader raises on a cut-off frame, where zstandard's ends quietly.
    b"\x28\xb5\x2f\xfd": partial(pa.CompressedInputStream, compression="zstd"),
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}
# What downloads, exports and desktops leave beside the data: manifests, checksums, notes and markers.
SIDECAR = re.compile(
    r"(manifest|metadata|condition|symbology|symbol[_-]map)\.(json|csv)|.*\.(checksum|sha\d+(sum)?|md5|crc|sig|md|pdf)"
    r"|((lobster\w*_)?readme|licen[cs]e|checksums?|(sha\d+|md5)sums)(\.txt)?|_success|_(common_)?metadata|thumbs\.db|desktop\.ini",
    re.I,
)


@dataclass(frozen=True)
class Member:
    """A stream that can be opened any number of times."""

    name: str  # `folder/file`, then `/member` within a zip: some layouts keep the symbol or date only here
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    workbook: bool = False

    @property
    def sidecar(self) -> bool:
        return bool(SIDECAR.fullmatch(self.name.rpartition("/")[2]))

    @cached_property
    def head(self) -> bytes:
        with self.open() as stream:
            return stream.read(HEAD_BYTES)


def members(outer: Member, depth: int = 0) -> Iterator[Member]:
    if depth > limits.ARCHIVE_DEPTH:
        raise InputError(f"archives are nested more than {limits.ARCHIVE_DEPTH} deep")
    unpack = next((unpack for magic, unpack in UNPACKERS.items() if outer.head.startswith(magic)), None)
    if unpack:
        yield from members(Member(outer.name, partial(_unpacked, outer, unpack)), depth + 1)
    elif outer.head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        yield from _zipped(outer, depth)
    else:
        yield outer


@contextmanager
def _unpacked(outer: Member, unpack: Callable[[IO[bytes]], Any]) -> Iterator[IO[bytes]]:
    with outer.open() as packed, unpack(packed) as stream:
        yield stream


def _zipped(outer: Member, depth: int) -> Iterator[Member]:
    with outer.open() as stream, zipfile.ZipFile(stream) as archive:
        entries = sorted(archive.infolist(), key=lambda entry: entry.filename)
        if "xl/workbook.xml" in archive.namelist():
            if sum(entry.file_size for entry in entries) > limits.DOCUMENT_BYTES:
                raise InputError(
                    f"the workbook unpacks to over {limits.DOCUMENT_BYTES // limits.MIB} MiB; save it as CSV"
                )
            yield Member(outer.name, outer.open, workbook=True)
            return
        for entry in entries:
            if entry.is_dir() or PurePosixPath(entry.filename).name.startswith("."):  # macOS adds `._name` files
                continue
            if entry.flag_bits & 1:
                raise InputError("the archive is protected by a password; unpack it first")
            yield from members(Member(f"{outer.name}/{entry.filename}", partial(archive.open, entry)), depth + 1)
