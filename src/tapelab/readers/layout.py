"""What a layout is, and how a header is matched against one."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from tapelab.readers.options import REQUIRED, roles

Clock = Literal["text", "seconds", "milliseconds", "digits", "unpadded"]
UNREAD = "none"  # in a mapping, in place of a column's name


@lru_cache(4096)
def plain(name: str) -> str:
    """A column's name without regard to case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name)).casefold()


@dataclass(frozen=True)
class Layout:
    name: str
    kind: str
    columns: Mapping[str, str] = field(default_factory=dict)  # role: the names it goes by, best first
    alike: Mapping[str, str] = field(default_factory=dict)  # role: a pattern of its name, if it has none of those
    unless: Mapping[str, str] = field(default_factory=dict)  # role: the role that makes it needless
    marks: str = ""  # the names that tell this vendor's header from any other
    pattern: str = ""  # or what its first line looks like, with a tab between fields
    first_row: str = ""  # what the line below must look like, where the header alone is too little evidence
    fields: str = ""  # with no header: the role of each field, `-` for one that is not read
    spans: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # fixed width: first and last position
    file_name: str = ""  # a pattern whose named groups stand in for columns
    zone: str | None = None
    local_counts: bool = False  # its Unix times count from 1970 on the clock of `--timezone`, if that is given
    clock: Clock = "text"  # how a time of day is written, if not as `09:30:00.5`
    price_unit: float = 1.0
    # Whether quote sizes were round lots before the tapes changed to shares. Some vendors have rewritten their history.
    round_lots: Literal["no", "yes", "unless rewritten"] = "no"
    best: Literal["no", "yes", "in part"] = "no"  # the quotes are the market's best, whatever other columns say
    one_sided: bool = False  # a row changes one side of the best quote
    codes: Literal["taq", "lean", "polygon", "alpaca", "databento", "lobster"] = "taq"  # of venues, conditions and more
    shared_sequence: bool = False  # one number covers a packet of events, so it does not mark a repeat
    stamped_at_close: bool = False  # a price at 00:00 closes the day before
    volume_lags: bool = False  # a row has the volume of the day before
    trailer: bool = False  # the last line is `END|date|count`
    sides: Mapping[str, int] = field(default_factory=dict)
    refusal: str = ""  # why a layout that is known cannot be read

    @property
    def vendor(self) -> bool:
        return bool(self.marks or self.pattern)

    @property
    def headerless(self) -> bool:
        return bool(self.fields or self.spans)

    def serves(self, kind: str | None) -> bool:
        """Whether it can be read for an input of this kind. Ticks are rebuilt from orders."""
        return kind in (None, self.kind) or (kind, self.kind) == ("ticks", "orders")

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
        places = {role: first_of(names, aliases.split()) for role, aliases in self.columns.items()}
        places |= {role: some[0] for role, some in self.candidates(cells, mapping).items()}
        for role in mapping.keys() & roles(self.kind):
            if (at := first_of(names, mapping[role].split("|"))) is not None or mapping[role].lower() == UNREAD:
                places[role] = at
        needless = {role for role, other in self.unless.items() if places.get(other) is not None}
        return {role: at for role, at in places.items() if at is not None and role not in needless}

    def candidates(self, cells: Sequence[str], mapping: Mapping[str, str]) -> dict[str, list[int]]:
        """For each role that no name settles, the columns that look like it."""
        names, candidates = [plain(cell) for cell in cells], {}
        for role, pattern in self.alike.items():
            aliases = [*mapping.get(role, "").split("|"), *self.columns.get(role, "").split()]
            if first_of(names, aliases) is None and mapping.get(role, "").lower() != UNREAD:
                candidates[role] = [at for at, cell in enumerate(cells) if re.fullmatch(pattern, cell.strip(), re.I)]
        return {role: some for role, some in candidates.items() if some}

    def missing(self, cells: Sequence[str], mapping: Mapping[str, str]) -> list[str]:
        present = self.positions(cells, mapping).keys() | re.compile(self.file_name).groupindex.keys()
        needs = REQUIRED.get(self.kind, "").split()
        if self.headerless:  # it has its fields, unless the user has numbered the columns
            return needs if any(mapping[role].isdecimal() for role in mapping.keys() & roles(self.kind)) else []
        return [need for need in needs if present.isdisjoint(need.split("|"))]


def first_of(names: list[str], aliases: Sequence[str]) -> int | None:
    """The position of the first alias among plain `names`. A number is a position, counted from 1."""
    for alias in aliases:
        if alias.isdecimal() and 0 < int(alias) <= len(names):
            return int(alias) - 1
        if (name := plain(alias)) and name in names:
            return names.index(name)
    return None
