"""What tasks hand to each other in place of data."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)  # a flow holds millions
class Ref:
    """A file in the store."""

    path: str  # within the store
    digest: str
    size: int  # bytes
    rows: int | None = None  # of a table


Output = Ref | dict[str, Ref]  # one file, or a table's partitions by name
