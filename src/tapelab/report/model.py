"""What a study has to say, as plain data that a step can store."""

import base64
import io
import math
from collections.abc import Mapping
from datetime import date, datetime
from typing import TYPE_CHECKING, Literal, Self

import polars as pl
from pydantic import BaseModel, field_validator

from tapelab.statistics.findings import Verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Drawing

MISSING = "–"


def cell(value: object, spec: str | None = None) -> str:
    """A value as a reader wants it; `spec` is a format such as `.1%`."""
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return MISSING
    if spec is not None:
        return format(value, spec)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:.4g}"
    return f"{value:%Y-%m-%d %H:%M:%S}" if isinstance(value, datetime) else str(value)


class Figure(BaseModel):
    kind: Literal["figure"] = "figure"
    caption: str
    png: str  # base64

    @classmethod
    def of(cls, drawing: "Drawing", caption: str) -> Self:
        image = io.BytesIO()
        drawing.savefig(image, format="png", dpi=130, metadata={"Software": None})
        return cls(caption=caption, png=base64.b64encode(image.getvalue()).decode())


class Table(BaseModel):
    kind: Literal["table"] = "table"
    caption: str
    columns: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    rows_hidden: int = 0

    @property
    def width(self) -> int:
        """In characters, if its headings wrap and its cells do not. The page lays a table out by it."""
        longest_words = [max(map(len, name.split() or [""])) for name in self.columns]
        return sum(max([word, *(len(row[place]) for row in self.rows)]) + 3 for place, word in enumerate(longest_words))

    @classmethod
    def of(cls, frame: pl.DataFrame, caption: str, formats: Mapping[str, str] | None = None, limit: int = 200) -> Self:
        """`formats` gives a format for a column, such as `.1%`; `d` keeps the comma out of a year."""
        specs = [(formats or {}).get(name) for name in frame.columns]
        return cls(
            caption=caption,
            columns=[name.replace("_", " ") for name in frame.columns],
            numeric=[dtype.is_numeric() for dtype in frame.dtypes],
            rows=[list(map(cell, row, specs)) for row in frame.head(limit).iter_rows()],
            rows_hidden=max(frame.height - limit, 0),
        )


class Link(BaseModel):
    """To another file of the run folder."""

    kind: Literal["link"] = "link"
    caption: str
    file: str


class Section(BaseModel):
    title: str
    text: str = ""  # plain text; a blank line starts a paragraph
    items: list[Figure | Table | Link] = []


class Comparison(BaseModel):
    measure: str
    paper: str = MISSING
    here: str


class Report(BaseModel):
    title: str  # the study's question
    verdict: Verdict | None = None  # None after scoring, which shows its model's verdict
    counts: dict[str, int]
    metrics: dict[str, float | None] = {}
    headline: list[Comparison] = []
    sections: list[Section] = []
    left_out: list[Table] = []  # by the study's own rules; the readers' counts are added to these
    data_end: date | None = None  # the last day of data behind the model and its verdict
    test_days: tuple[date, date] | None = None  # the first and the last on which the verdict was judged
    scored_days: tuple[date, date] | None = None  # a scoring's first and last
    device: str = "cpu"

    @field_validator("metrics")
    @classmethod
    def finite_or_none(cls, metrics: dict[str, float | None]) -> dict[str, float | None]:
        return {name: value if value is not None and math.isfinite(value) else None for name, value in metrics.items()}
