"""A recognised table, and the pieces in which it is read."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from tapelab.errors import InputError
from tapelab.readers.layout import Layout, mapping_advice
from tapelab.readers.layouts import nearest, recognise


class Block(NamedTuple):
    cells: pl.DataFrame  # a column for each role asked for, as text or as the file types it
    ragged: Sequence[str] = ()  # the lines with too many or too few fields
    declared_rows: int | None = None  # what a trailer line says the whole table holds


# From each role's position. A block is parsed when it is called, so that several threads can do it.
Blocks = Callable[[Mapping[str, int]], Iterator[Callable[[], Block]]]


@dataclass(frozen=True)
class Table:
    name: str
    layout: Layout
    header: Sequence[str]
    blocks: Blocks
    separator: str = ""

    @property
    def named(self) -> dict[str, str]:
        """The values that the file's name gives, by role."""
        found = re.search(self.layout.file_name, self.name)
        return {role: value for role, value in found.groupdict().items() if value} if found else {}


def layout_of(header: Sequence[str], kind: str | None, mapping: Mapping[str, str]) -> Layout:
    layout = recognise(header, kind, mapping)
    if layout is None:
        raise InputError(mapping_advice(nearest(header, kind, mapping), header, mapping))
    return layout
