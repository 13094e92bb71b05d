"""What is known of a file besides its rows."""

from datetime import date

from pydantic import BaseModel


class Contents(BaseModel):
    """What the start of a file says that it holds."""

    kind: str | None  # None for an empty file
    needs_blocks: bool = False  # its transactions have block numbers and no time
    days: list[date] = []  # of all its rows, in a layout that has the date only in the name

    def outside(self, start: date | None, end: date | None) -> bool:
        return bool(self.days) and not any((start or day) <= day <= (end or day) for day in self.days)


class FileCounts(BaseModel):
    """Where a file's rows went. Those kept and those left out add up to those read."""

    layout: str = "empty"
    kept: dict[str, int] = {}  # by partition
    left_out: dict[str, int] = {}  # by reason
