"""Bytes as text, in whole lines and bounded pieces."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import IO

import charset_normalizer

from tapelab.errors import InputError
from tapelab.readers import limits
from tapelab.readers.archives import HEAD_BYTES, Member

BLOCK_CHARACTERS = 4 * limits.MIB  # larger ones are slower, since the allocator maps fresh pages for each
HEAD_CHARACTERS = 2**16
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252"]  # among all that it knows, it can take UTF-8 for Korean


@dataclass(frozen=True)
class Text:
    member: Member

    @cached_property
    def encoding(self) -> str:
        end = self.member.head.rfind(b"\n") + 1 if len(self.member.head) == HEAD_BYTES else 0
        whole_lines = self.member.head[: end + end % 2 or None]  # a line end has two bytes in UTF-16
        match = charset_normalizer.from_bytes(whole_lines, cp_isolation=ENCODINGS, preemptive_behaviour=False).best()
        if match is None:
            raise InputError(
                "it is not text in UTF-8, UTF-16 or Windows-1252 (if it is in another encoding, save it as UTF-8), "
                "nor Parquet, DBN or xlsx, plain or packed with gzip, zip, zstd, bzip2 or xz"
            )
        return "utf_8_sig" if match.encoding == "utf_8" else match.encoding

    @cached_property
    def head(self) -> list[str]:
        """The first lines, whole."""
        with self.open() as stream:
            return (stream.read(HEAD_CHARACTERS) + _line(stream) + _line(stream)).split("\n")

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        with self.member.open() as stream:
            yield io.TextIOWrapper(stream, self.encoding, errors="replace")

    def blocks(self, skip: int = 0, quoted: bool = False) -> Iterator[bytes]:
        """UTF-8 pieces after the first `skip` lines, each ending a line that is outside any `quoted` field."""
        with self.open() as stream:
            for _ in range(skip):
                _line(stream)
            while block := stream.read(BLOCK_CHARACTERS):
                block += _line(stream)
                if quoted and '"' in block and block.count('"') % 2:
                    block += _rest_of_field(stream)
                yield block.encode()


def _line(stream: IO[str]) -> str:
    line = stream.readline(limits.LINE_CHARACTERS)
    if len(line) == limits.LINE_CHARACTERS:
        raise InputError(f"a line is longer than the limit of {limits.LINE_CHARACTERS:,} characters")
    return line


def _rest_of_field(stream: IO[str]) -> str:
    rest = ""
    while len(rest) < HEAD_CHARACTERS and (line := _line(stream)):
        rest += line
        if line.count('"') % 2:
            break
    return rest
