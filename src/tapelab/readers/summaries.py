"""What is known of a file besides its rows."""

from pydantic import BaseModel


class Contents(BaseModel):
    """What the start of a file says that it holds."""

    kind: str | None  # None for an empty file
    needs_blocks: bool = False  # its transactions have block numbers and no time


class FileCounts(BaseModel):
    """Where a file's rows went. Those kept and those left out add up to those read."""

    layout: str = "empty"
    kept: dict[str, int] = {}  # by partition
    left_out: dict[str, int] = {}  # by reason
