"""What is counted while a file's rows are parsed, and the remarks that come of it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from tapelab.readers.options import ReadOptions
from tapelab.readers.summaries import NOTE, UNUSED, Figure
from tapelab.readers.symbols import wanted
from tapelab.readers.table import Table

NOT_UNDERSTOOD = "value that is not understood, taken as missing"
NAMES_SHOWN = 12


@dataclass
class Tally:
    read: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    unreadable: int = 0
    example: tuple[int, str] | None = None  # the first unreadable row's number, and what is wrong with it
    not_understood: Counter[str] = field(default_factory=Counter)  # values of optional columns, by the column's name
    matched: set[str] | None = None  # those of `--symbols` that some row has; None if the option did not apply
    series: set[str] = field(default_factory=set)  # the tickers of prices, or the tokens of transfers, that were kept
    venues: set[str] = field(default_factory=set)  # of the stock trades that were kept
    notes: set[str] = field(default_factory=set)

    def add(self, later: "Tally") -> None:
        if later.example and not self.example:
            self.example = (self.read + later.example[0], later.example[1])
        self.read += later.read
        self.left_out += later.left_out
        self.unreadable += later.unreadable
        self.not_understood += later.not_understood
        if later.matched is not None:
            self.matched = (self.matched or set()) | later.matched
        self.series |= later.series
        self.venues |= later.venues
        self.notes |= later.notes


def remarks(tally: Tally, tables: list[Table], options: ReadOptions) -> Iterator[Figure]:
    for column, count in (+tally.not_understood).items():
        yield Figure(check=NOT_UNDERSTOOD, rows=count, of=tally.read, detail=column)
    if len(tally.series) > 1 and not wanted(options.symbols, "transactions"):
        every = f"The transfers of all its {len(tally.series):,} tokens make one graph"
        yield Figure(check=NOTE, detail=f"{every}. To study one, give its address with --symbols")
    yield from (Figure(check=NOTE, detail=note) for note in sorted(tally.notes))
    if unused := list(dict.fromkeys(name for table in tables for name in table.unused(options.columns))):
        yield Figure(check=UNUSED, detail=", ".join(unused))


def listed(names: set[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(sorted(names)[:NAMES_SHOWN]) + more
