"""Delimited and fixed-width text."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from statistics import mode, multimode

import polars as pl
import pyarrow as pa
from pyarrow import csv as arrow_csv

from tapelab.errors import InputError
from tapelab.readers import limits, yfinance
from tapelab.readers.layout import Layout
from tapelab.readers.layouts import YFINANCE
from tapelab.readers.options import ReadOptions
from tapelab.readers.recognition import fitting, layout_of
from tapelab.readers.table import Block, Table
from tapelab.readers.text import Text

SEPARATORS = ",;\t|"
TITLE_LINES = 50  # the most that may stand above the table
SNIFFED_LINES = 20
TRAILER = re.compile(rb'^"?END"?\W+\d{8}\W+(\d+)\W*\Z', re.M | re.I)


def delimited_table(text: Text, kind: str | None, options: ReadOptions) -> Table:
    mapping = options.columns
    start = _first_line(text.head, kind, mapping)
    lines = [line for line in text.head[start:] if line.strip()]
    separator = _separator(lines[:SNIFFED_LINES])
    header = _cells(lines[0], separator)
    if len(header) > limits.COLUMNS:
        raise InputError(f"it has more than the limit of {limits.COLUMNS:,} columns")
    rows = [_cells(line, separator) for line in lines[1:SNIFFED_LINES]]
    if flat := yfinance.flat_header([header, *rows], options.symbols):
        header, layout = flat.names, YFINANCE
        skip = text.head.index(lines[flat.lines - 1], start) + 1
    else:
        layout, skip = layout_of(header, kind, mapping, rows[0] if rows else ()), start + 1
    if layout.headerless or (any(map(str.isdecimal, mapping.values())) and _has_number(header)):
        skip = _first_row(text.head[:start], separator, len(header))
    if layout.spans:
        return Table(text.member.name, layout, header, partial(_fixed_width, text, skip, layout))
    dialect = Dialect(separator, _width(header, rows), layout.trailer)

    def blocks(columns: Mapping[str, int]) -> Iterator[Callable[[], Block]]:
        return (Lines(dialect, data, columns) for data in text.blocks(skip, quoted=True))

    return Table(text.member.name, layout, header, blocks, separator)


def _first_line(lines: list[str], kind: str | None, mapping: Mapping[str, str]) -> int:
    """The first line that a layout knows; else the first that is about as wide as most."""
    named = {role: name for role, name in mapping.items() if not name.isdecimal()}
    widths = []
    for at, line in enumerate(lines[:TITLE_LINES]):
        for separator in [mark for mark in f"{SEPARATORS} " if mark in line] or [","]:
            cells = _cells(line, separator)[: limits.COLUMNS]
            if yfinance.starts_header(cells):
                return at
            if layouts := fitting(cells, kind, named):
                # A full row of words above a headerless layout is an unknown header, whose order may be another.
                above = [cell for cell in _cells(lines[at - 1], separator) if cell.strip()] if at else []
                unknown_header = len(above) == len(cells) > 1 and not _has_number(above)
                return at - 1 if layouts[0].headerless and unknown_header else at
        widths.append(len([cell for cell in re.split(f"[{SEPARATORS}]", line) if cell.strip()]))
    usual = max(multimode(filter(None, widths)), default=0)
    return next((at for at, width in enumerate(widths) if width > usual // 2), 0)


def _has_number(cells: list[str]) -> bool:
    return any(re.fullmatch(r"\s*\d[\d.,]{2,}\s*", cell) for cell in cells)


def _first_row(above: list[str], separator: str, width: int) -> int:
    """With no header, a line above the first sound row may be a damaged row, which must be counted, not skipped."""
    rows = (_cells(line, separator) for line in above)
    return next((at for at, cells in enumerate(rows) if len(cells) > width // 2 and _has_number(cells)), len(above))


def _separator(lines: list[str]) -> str:
    """The mark that gives the most lines as many fields as the first has; of two such, the one that gives more."""

    def fit(mark: str) -> tuple[int, int]:
        first, *others = (len(_cells(line.rstrip(mark), mark)) for line in lines)
        return (first > 1) * sum(first / 2 < width <= first for width in others), first

    marks = [mark for mark in SEPARATORS if mark in lines[0]] or [" "]
    return marks[0] if len(marks) == 1 else max(marks, key=fit)


def _cells(line: str, separator: str) -> list[str]:
    return next(
        csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=separator != " "), []
    )


def _width(header: list[str], rows: list[list[str]]) -> int:
    """The fields in a row: the header's, unless only one of the two ends in a spare separator."""
    usual = mode(map(len, rows)) if rows else len(header)
    spare = header[usual:] + [cell for row in rows if len(row) == usual for cell in row[len(header) :]]
    return len(header) if "".join(spare).strip() else usual


@dataclass(frozen=True)
class Dialect:
    separator: str
    width: int
    trailer: bool

    def parse(self, data: bytes, columns: Mapping[str, int], typed: bool = False) -> Block:
        if self.trailer and (end := TRAILER.search(data, max(0, len(data) - 1000))):
            block = replace(self, trailer=False).parse(data[: end.start()], columns, typed)
            return block._replace(declared_rows=int(end[1]))
        names = {role: str(at) for role, at in columns.items() if at < self.width}
        if not data or data.isspace():
            return Block(pl.DataFrame(schema=dict.fromkeys(names, pl.String)))
        if typed:
            from tapelab.readers import plain_lines  # Numba takes longer to load than a small file does to read

            plain = plain_lines.split(data, self.separator, self.width, {role: int(at) for role, at in names.items()})
            if plain is not None:
                return Block(plain, coded=plain_lines.CODE_ROLES)
        cells, ragged = self._split(data, sorted(set(names.values())))
        return Block(pl.DataFrame({role: cells[name] for role, name in names.items()}), ragged)

    def _split(self, data: bytes, wanted: list[str]) -> tuple[pl.DataFrame, list[str]]:
        """Arrow checks every row's width, where Polars lets short and long rows pass."""
        ragged: list[str] = []

        def set_aside(row: arrow_csv.InvalidRow) -> str:
            ragged.extend(line for line in row.text.splitlines() if line.strip(f' \t"{self.separator}'))
            return "skip"

        quoted = b'"' in data and data.count(b'"') % 2 == 0  # a stray quote would swallow the rows after it
        if quoted and self.separator != " ":
            data = data.replace(f'{self.separator} "'.encode(), f'{self.separator}"'.encode())
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=[str(at) for at in range(self.width)]
            ),
            arrow_csv.ParseOptions(
                delimiter=self.separator,
                quote_char=quoted and '"',
                newlines_in_values=quoted,
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,  # it was encoded from text
            ),
        )
        return pl.DataFrame(table), ragged


@dataclass(frozen=True)
class Lines:
    """A block of delimited text, which is parsed when it is called."""

    dialect: Dialect
    data: bytes
    columns: Mapping[str, int]

    def __call__(self) -> Block:
        return self.dialect.parse(self.data, self.columns)

    def typed(self) -> Block:
        """The same rows several times faster, for a table of stocks whose decimal mark is known to be a point."""
        return self.dialect.parse(self.data, self.columns, typed=True)


def _fixed_width(text: Text, skip: int, layout: Layout, columns: Mapping[str, int]) -> Iterator[Callable[[], Block]]:
    spans = {role: span for role, span in layout.spans.items() if role in columns}
    fields = {role: pl.first().str.slice(first - 1, last - first + 1) for role, (first, last) in spans.items()}

    def parse(data: bytes) -> Block:
        lines = pl.Series([line for line in data.decode().split("\n") if line.strip()], dtype=pl.String)
        fits = lines.str.contains(f"^{layout.pattern}")
        return Block(lines.filter(fits).to_frame().select(**fields), lines.filter(~fits).to_list())

    return (partial(parse, data) for data in text.blocks(skip))
