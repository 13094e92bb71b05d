"""Which of a file's partitions are needed. Most of a whole market's stock-days are too thin to be studied."""

from pydantic import BaseModel, ConfigDict


class Choice(BaseModel):
    """The rows of a partition that is not chosen are only counted: they are not put in order, checked or stored."""

    model_config = ConfigDict(frozen=True)

    least_rows: int = 0  # in this file
    names: list[str] | None = None  # None: any
