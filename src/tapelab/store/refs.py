"""What tasks hand to each other in place of data."""

from pydantic import BaseModel, ConfigDict


class Ref(BaseModel):
    """A file in the store."""

    model_config = ConfigDict(frozen=True)

    path: str  # within the store
    digest: str
    size: int  # bytes
    rows: int | None = None  # of a table


Output = Ref | dict[str, Ref]  # one file, or a table's partitions by name
