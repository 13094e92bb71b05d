"""What is known of a file besides its rows."""

from datetime import date

from pydantic import BaseModel

NOTE, UNUSED = "note", "columns not used"  # the figures that count no rows


class Contents(BaseModel):
    """What a file holds, found without reading its rows in full."""

    kind: str | None  # None for an empty file, or one that only accompanies a download
    blocks_dated: list[tuple[int, int]] = []  # the first and last of each run of blocks whose times it gives
    blocks_undated: list[tuple[int, int]] = []  # and of those whose transactions it gives with no time
    days: list[date] = []  # of all its rows, in a layout that has the date only in the name

    def outside(self, start: date | None, end: date | None) -> bool:
        return bool(self.days) and not any((start or day) <= day <= (end or day) for day in self.days)

    def dates_rows_of(self, other: "Contents") -> bool:
        return any(a <= last and first <= b for a, b in self.blocks_dated for first, last in other.blocks_undated)


class Opening(BaseModel):
    """How a file of stock quotes begins."""

    symbol: str
    day: date
    alone: bool  # its first block of rows has no other symbol


class Figure(BaseModel):
    """A check of a file, with the `rows` that it found `of` those that it judged; or a note, which has neither."""

    check: str
    rows: int | None = None
    of: int | None = None
    detail: str = ""

    def __str__(self) -> str:
        if self.rows is None:
            return self.detail
        return f"{self.check}: {self.rows:,} of {self.of:,}{self.detail and f' ({self.detail})'}"


class FileCounts(BaseModel):
    """Where a file's rows went. Those kept and those left out add up to those read."""

    layout: str = "empty"
    kind: str | None = None  # of its partitions, which for ticks may be orders
    kept: dict[str, int] = {}  # by partition
    passed_over: list[str] = []  # the partitions of `kept` that were not chosen, and so only counted
    left_out: dict[str, int] = {}  # by reason
    series: list[str] = []  # up to two of its tickers of prices, or tokens of transfers
    figures: list[Figure] = []
    venues: list[str] = []  # of stock trades
    unmatched: list[str] | None = None  # those of `--symbols` that none of its rows has; None if they do not apply
