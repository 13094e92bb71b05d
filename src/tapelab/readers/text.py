"""Bytes as text, in whole lines and bounded pieces."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any, AnyStr, cast

from tapelab.errors import InputError
from tapelab.readers import limits
from tapelab.readers.archives import Member

BLOCK_CHARACTERS = 4 * limits.MIB  # larger ones are slower, since the allocator maps fresh pages for each
HEAD_CHARACTERS = 2**16
UNDECODED = "\ufffd"  # stands for bytes that are no character in the encoding
ENCODING_ADVICE = "If it is text in another encoding than UTF-8 or UTF-16, name that, as in --encoding cp1252"


@dataclass(frozen=True)
class Text:
    member: Member
    encoding: str | None = None  # by default Unicode, in the form that the first bytes show

    @cached_property
    def start(self) -> str:
        """The first characters, however long the first line is."""
        with self.open() as stream:
            return stream.read(HEAD_CHARACTERS)

    @cached_property
    def head(self) -> list[str]:
        """The first lines, whole."""
        with self.open() as stream:
            return (stream.read(HEAD_CHARACTERS) + _line(stream) + _line(stream)).split("\n")

    @cached_property
    def codec(self) -> str:
        return self.encoding or json.detect_encoding(self.member.head)

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        with self.member.open() as stream:
            yield io.TextIOWrapper(stream, self.codec, errors="replace")

    def blocks(self, skip: int = 0, quoted: bool = False) -> Iterator[bytes]:
        """UTF-8 pieces after the first `skip` lines, each ending a line that is outside any `quoted` field."""
        if self.codec == "utf-8" and b"\r" not in self.member.head:  # most blocks then need no decoding
            with self.member.open() as packed:
                raw = packed if hasattr(packed, "peek") else io.BufferedReader(cast(Any, packed))
                yield from map(_cleaned, _pieces(raw, skip, b'"' if quoted else None))
        else:
            with self.open() as stream:
                yield from map(str.encode, _pieces(stream, skip, '"' if quoted else None))


def _cleaned(block: bytes) -> bytes:
    """As reading it as text would leave it."""
    if block.isascii() and b"\r" not in block:
        return block
    return io.TextIOWrapper(io.BytesIO(block), "utf-8", errors="replace").read().encode()


def _pieces(stream: IO[AnyStr], skip: int, quote: AnyStr | None) -> Iterator[AnyStr]:
    for _ in range(skip):
        _line(stream)
    while block := stream.read(BLOCK_CHARACTERS):
        block += _line(stream)
        if quote and quote in block and block.count(quote) % 2:
            block += _rest_of_field(stream, quote)
        yield block


def _line(stream: IO[AnyStr]) -> AnyStr:
    line = stream.readline(limits.LINE_CHARACTERS)
    if len(line) == limits.LINE_CHARACTERS:
        raise InputError(f"a line is longer than the limit of {limits.LINE_CHARACTERS:,} characters")
    return line


def _rest_of_field(stream: IO[AnyStr], quote: AnyStr) -> AnyStr:
    rest = quote[:0]
    while len(rest) < HEAD_CHARACTERS and (line := _line(stream)):
        rest += line
        if line.count(quote) % 2:
            break
    return rest
