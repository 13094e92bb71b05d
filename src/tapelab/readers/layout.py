"""What a layout is, and how a header is matched against one."""

import re
import shlex
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from tapelab.readers.options import OPTIONAL, REQUIRED, roles

Clock = Literal["text", "seconds", "milliseconds", "digits", "unpadded"]


@lru_cache(4096)
def plain(name: str) -> str:
    """A column's name without regard to case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name)).casefold()


@dataclass(frozen=True)
class Layout:
    name: str
    kind: str
    columns: Mapping[str, str] = field(default_factory=dict)  # role: the names it goes by, best first
    marks: str = ""  # the names that tell this vendor's header from any other
    pattern: str = ""  # or what its first line looks like, with a tab between fields
    fields: str = ""  # with no header: the role of each field, `-` for one that is not read
    spans: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # fixed width: first and last position
    file_name: str = ""  # a pattern whose named groups stand in for columns
    zone: str | None = None
    clock: Clock = "text"  # how a time of day is written, if not as `09:30:00.5`
    price_unit: float = 1.0
    round_lots: bool = False  # quote sizes are in lots of 100 until TAQ changed to shares
    one_sided: bool = False  # a row changes one side of the best quote
    hex_conditions: bool = False
    shared_sequence: bool = False  # one number covers a packet of events, so it does not mark a repeat
    stamped_at_close: bool = False  # a price at 00:00 closes the day before
    trailer: bool = False  # the last line is `END|date|count`
    sides: Mapping[str, int] = field(default_factory=dict)

    @property
    def vendor(self) -> bool:
        return bool(self.marks or self.pattern)

    @property
    def headerless(self) -> bool:
        return bool(self.fields or self.spans)

    def claims(self, cells: Sequence[str]) -> bool:
        """Whether a first line bears this layout's marks."""
        if self.pattern:
            line = unicodedata.normalize("NFKC", "\t".join(cell.strip() for cell in cells)).rstrip("\t")
            return bool(re.fullmatch(self.pattern, line, re.I))
        return {plain(mark) for mark in self.marks.split()} <= {plain(cell) for cell in cells}

    def positions(self, cells: Sequence[str], mapping: Mapping[str, str]) -> dict[str, int]:
        """The position of each role's column. The user's mapping goes before the layout's own names."""
        if self.headerless:
            order = self.fields.split()[: len(cells)] or list(self.spans)
            return {role: at for at, role in enumerate(order) if role != "-"}
        names = [plain(cell) for cell in cells]
        found = {role: first_of(names, aliases.split()) for role, aliases in self.columns.items()}
        for role in mapping.keys() & roles(self.kind):
            if (at := first_of(names, mapping[role].split("|"))) is not None:
                found[role] = at
        return {role: at for role, at in found.items() if at is not None}

    def missing(self, cells: Sequence[str], mapping: Mapping[str, str]) -> list[str]:
        given = self.positions(cells, mapping).keys() | re.compile(self.file_name).groupindex.keys()
        if self.headerless and any(mapping[role].isdecimal() for role in mapping.keys() & roles(self.kind)):
            given = set()  # the user has numbered the columns
        needs = REQUIRED.get(self.kind, "").split()
        return [need for need in needs if given.isdisjoint(need.split("|"))]


def first_of(names: list[str], aliases: Sequence[str]) -> int | None:
    """The position of the first alias among plain `names`. A number is a position, counted from 1."""
    for alias in aliases:
        if alias.isdecimal() and 0 < int(alias) <= len(names):
            return int(alias) - 1
        if (name := plain(alias)) and name in names:
            return names.index(name)
    return None


def mapping_advice(layout: Layout, cells: Sequence[str], mapping: Mapping[str, str]) -> str:
    """What a header lacks, and how to write the mapping that mends it."""
    needs = layout.missing(cells, mapping)
    missing = [need.split("|")[0] for need in needs]
    shown = ", ".join(shlex.quote(cell.strip()[:40]) for cell in cells[:30]) + (", ..." if len(cells) > 30 else "")
    flags = " ".join(f"--columns.{role} NAME" for role in missing)
    optional = f" Optional: {', '.join(OPTIONAL[layout.kind].split())}." if OPTIONAL[layout.kind] else ""
    return (
        f"read as {layout.name}, it has no column for {', '.join(needs).replace('|', ' or ')}. "
        f"Its columns are: {shown}. "
        f'Say which holds what with {flags} (in a TOML file: columns = {{ {missing[0]} = "NAME" }}); '
        f"with no header, give each column's number, from 1.{optional}"
    )
