"""A recognised table, and the pieces in which it is read."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from tapelab.readers.layout import Layout


class Block(NamedTuple):
    cells: pl.DataFrame  # a column for each role asked for, as text or as the file types it
    ragged: Sequence[str] = ()  # the lines with too many or too few fields
    declared_rows: int | None = None  # what a trailer line says the whole table holds
    coded: Collection[str] = ()  # the roles that may be an Enum, each of whose categories some row has


# From each role's position. A block is parsed when it is called, so that several threads can do it.
Blocks = Callable[[Mapping[str, int]], Iterator[Callable[[], Block]]]


@dataclass(frozen=True)
class Table:
    name: str
    layout: Layout
    header: Sequence[str]
    blocks: Blocks
    separator: str = ""
    height: int = 0  # the rows that the format declares before any is read

    @property
    def named(self) -> dict[str, str]:
        """The values that the file's name gives, by role."""
        found = re.search(self.layout.file_name, self.name)
        return {role: value for role, value in found.groupdict().items() if value} if found else {}

    def unused(self, mapping: Mapping[str, str]) -> list[str]:
        """The names of the columns that are not read; with no header, their numbers."""
        used = set(self.layout.positions(self.header, mapping).values())
        numbered = self.layout.headerless or any(map(str.isdecimal, mapping.values()))
        unread = [(at, name.strip()) for at, name in enumerate(self.header) if at not in used]
        return [f"column {at + 1}" if numbered or not name else name for at, name in unread if name or at < max(used)]
