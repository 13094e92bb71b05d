"""Daily tables of any columns, and the day on which each of their rows became known."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

import polars as pl

from tapelab.errors import InputError
from tapelab.progress import log
from tapelab.readers import clocks, limits, numerals
from tapelab.readers.archives import Member, members
from tapelab.readers.combine import KEPT, Account
from tapelab.readers.daily import row_dates
from tapelab.readers.files import naming
from tapelab.readers.formats import open_table
from tapelab.readers.options import ReadOptions
from tapelab.readers.rows import Context, Rows
from tapelab.readers.spelling import settle
from tapelab.readers.summaries import UNUSED
from tapelab.readers.table import Block, Table
from tapelab.readers.tally import NOT_UNDERSTOOD, Tally
from tapelab.schemas.chain import Extra
from tapelab.schemas.inputs import InputChecks, RowCounts
from tapelab.schemas.table import DataFrame
from tapelab.sources import SourceFile

KIND = "extra"
MOST_COLUMNS = 200
MOST_ROWS = 100_000
INDEX_NAMES = ("", "unnamed: 0", "index", "__index_level_0__")  # as pandas writes its row numbers
REPEATED = "repeated day"


class ExtraInput(NamedTuple):
    table: DataFrame[Extra]
    account: Account


def read_extra(files: Mapping[str, SourceFile], options: ReadOptions, skip: list[str]) -> ExtraInput:
    """`skip` are patterns of the names of columns to leave unread. Files may share days, columns or neither."""
    parts, counts, checks = [], [], []
    unmatched = set(skip)
    for label, file in files.items():
        with naming(file):
            whole = Member(f"{file.path.parent.name}/{file.name}", lambda file=file: file.path.open("rb"))  # type: ignore[misc]
            tables = [open_table(member, KIND, options) for member in members(whole) if not member.sidecar]
            if not (any(tables) or whole.sidecar):
                raise InputError("the file is empty")
            for table in filter(None, tables):
                unmatched -= {pattern for pattern in skip for name in table.header if _matches(name, pattern)}
                values, tally, unused = _read(table, options, skip)
                parts.append(values)
                outcomes = {KEPT: tally.read - tally.left_out.total()} | +tally.left_out
                counts += [{"file": label, "outcome": outcome, "rows": rows} for outcome, rows in outcomes.items()]
                remarks: list[tuple[object, ...]] = [
                    (NOT_UNDERSTOOD, rows, tally.read, name) for name, rows in (+tally.not_understood).items()
                ]
                remarks += [(UNUSED, None, None, ", ".join(unused))] * bool(unused)
                checks += [dict(zip(InputChecks.dtypes(), (KIND, label, *one), strict=True)) for one in remarks]
    if unmatched:
        raise InputError(f"--extra-skip: no column of --extra is named like {', '.join(sorted(unmatched))}")
    values = Extra.typed(_once_each(Extra.concat(parts)))
    if not 0 < values["series"].n_unique() <= MOST_COLUMNS:
        raise InputError(f"--extra has {values['series'].n_unique():,} columns of numbers; give 1 to {MOST_COLUMNS}")
    rows_read = RowCounts.build([row | {"layout": "a daily table"} for row in counts])
    return ExtraInput(values, Account(rows_read, InputChecks.build(checks)))


def _matches(name: str, pattern: str) -> bool:
    return name.strip() == pattern or fnmatchcase(name.strip().casefold(), pattern.casefold())


def _read(table: Table, options: ReadOptions, skip: list[str]) -> tuple[DataFrame[Extra], Tally, list[str]]:
    """Its values, what became of its rows, and the names of the columns that were not used."""
    days = table.layout.positions(table.header, options.columns)
    names = {
        str(at): name.strip()
        for at, name in enumerate(table.header)
        if at not in days.values() and name.strip().lower() not in INDEX_NAMES
    }
    wanted = {role: name for role, name in names.items() if not any(_matches(name, pattern) for pattern in skip)}
    if twice := [name for name in wanted.values() if list(wanted.values()).count(name) > 1]:
        raise InputError(f"two of its columns are named {twice[0]!r}")
    columns = days | {role: int(role) for role in wanted}
    block = _whole(table, columns)
    if block.cells.is_empty():
        raise InputError("it has no rows")
    headings = {role: table.header[at].strip() for role, at in columns.items()}
    rows = Rows(block, Context(table.layout, options, settle(table, columns, block.cells, options), headings, {}))
    dates = row_dates(rows, several_a_day="known_at" in rows)
    known = _known_on(rows, dates)
    series = {name: values for role, name in wanted.items() if (values := _numbers(rows, role)) is not None}
    if limits.too_many_unreadable(rows.tally.unreadable, rows.tally.read) and rows.tally.example:
        raise InputError(f"{rows.tally.unreadable:,} of its rows are unreadable: {rows.tally.example[1]}")
    places = [str(place) for place in range(len(series))]
    wide = rows.keep(date=dates, known=known, **dict(zip(places, series.values(), strict=True)))
    rows.tally.left_out[REPEATED] += len(wide) - wide.n_unique()
    for name, count in (+rows.tally.not_understood).items():
        log.warning("%s: %d values of %s are no numbers, and are taken as missing", table.name, count, name)
    long = wide.unpivot(index=["date", "known"], variable_name="series").drop_nulls("value")
    named = long.with_columns(pl.col("series").replace(places, list(series)))
    return Extra.build(named), rows.tally, [name for name in names.values() if name not in series]


def _whole(table: Table, columns: Mapping[str, int]) -> Block:
    blocks: list[Block] = []
    for parse in table.blocks(columns):
        blocks.append(parse())
        if sum(block.cells.height for block in blocks) > MOST_ROWS:
            raise InputError(f"it has more than the limit of {MOST_ROWS:,} rows for a daily table")
    cells = pl.concat([block.cells for block in blocks], how="vertical_relaxed") if blocks else pl.DataFrame()
    return Block(cells, [line for block in blocks for line in block.ragged])


def _known_on(rows: Rows, dates: pl.Series) -> pl.Series:
    """The UTC day at whose close each row may be used: its own, or that of its `known_at` if that is later."""
    if "known_at" not in rows:
        spacing = dates.drop_nulls().unique().sort().diff().dt.total_days().median()
        if isinstance(spacing, float) and spacing > 3:
            raise InputError(
                f"its rows lie {spacing:g} days apart, so each may sum up days after its date. "
                "Add a column known_at, with the time at which each row became known"
            )
        return dates
    wall, offset, _ = rows.stamps("known_at")
    local = clocks.from_zone(wall, rows.options.timezone or "UTC")
    moments = local if offset is None else (wall - offset).fill_null(local)
    whole_day = (wall % clocks.DAY == 0).fill_null(False)  # a date alone stands for that day's end
    known = clocks.days_in(moments + whole_day.cast(pl.Int64) * (clocks.DAY - 1), "UTC")
    return known.zip_with((known > dates).fill_null(False), dates)


def _numbers(rows: Rows, role: str) -> pl.Series | None:
    """None for a column of text or of times, or an empty one."""
    cells = rows.cells.get_column(role, default=None)
    if cells is None or cells.dtype.is_temporal() or cells.dtype.is_nested():
        return None
    if cells.dtype == pl.String:
        flags = cells.str.strip_chars().str.to_lowercase().replace_strict({"true": "1", "false": "0"}, default=None)
        rows.cells = rows.cells.with_columns(flags.fill_null(cells).str.strip_chars_end("% "))
    if 2 * rows.glance(role).count() <= (~numerals.is_missing(rows.cells[role])).sum():
        return None
    return rows.optional(role)


def _once_each(values: pl.DataFrame) -> pl.DataFrame:
    """A day may come again as a revision, with a later `known_at`."""
    key = ["series", "date", "known"]
    distinct = values.unique(maintain_order=True)
    for clash in distinct.filter(pl.struct(key).is_duplicated()).head(1).iter_rows(named=True):
        raise InputError(f"--extra gives {clash['series']} two values for {clash['date']}; give it one a day")
    return distinct
