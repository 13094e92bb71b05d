"""One file, read into partitions."""

import errno
import lzma
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa
from isal.igzip_lib import IsalError
from python_calamine import CalamineError

from tapelab.errors import InputError, is_transient
from tapelab.readers import daily, futures
from tapelab.readers.archives import Member, members
from tapelab.readers.formats import open_table
from tapelab.readers.kinds import KINDS
from tapelab.readers.layout import Layout
from tapelab.readers.numerals import integers
from tapelab.readers.options import ReadOptions
from tapelab.readers.rows import Tally
from tapelab.readers.scan import scan
from tapelab.readers.spill import Spill
from tapelab.readers.summaries import Contents, FileCounts
from tapelab.readers.table import Table
from tapelab.schemas.inputs import AnyInput
from tapelab.schemas.table import Partitions
from tapelab.sources import SourceFile

# Any, since isal's stub declares its error as an instance.
DAMAGE: tuple[Any, ...] = (EOFError, OSError, UnicodeError, NotImplementedError, pa.ArrowException)
DAMAGE += (zipfile.BadZipFile, zlib.error, IsalError, lzma.LZMAError, CalamineError)


class Reading(NamedTuple):
    parts: Partitions[AnyInput]
    counts: Callable[[], FileCounts]  # complete once the parts have been consumed


@contextmanager
def naming(file: SourceFile) -> Iterator[None]:
    """Whatever is wrong with a file becomes an InputError that names it."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(file.location):
            raise
        raise type(error)(f"{file.location}: {error}") from error
    except DAMAGE as error:
        if is_transient(error):  # the step is tried again
            raise
        if getattr(error, "errno", None) == errno.ENOSPC:
            raise OSError(
                errno.ENOSPC, f"no space left to sort {file.location}; set TMPDIR to a larger disk"
            ) from error
        cause = "it cannot be read" if getattr(error, "errno", None) else "it is cut off or damaged"
        raise InputError(
            f"{file.location}: {cause} ({(str(error).splitlines() or [type(error).__name__])[0][:200]})"
        ) from error


def list_contents(file: SourceFile, kind: str | None, options: ReadOptions) -> Contents:
    found, days = Contents(kind=None), []
    with naming(file):
        for table in _tables(file, kind, options):
            columns = table.layout.positions(table.header, options.columns)
            found.kind = found.kind or table.layout.kind
            if table.layout.kind == "blocks":
                found.blocks_dated += _block_range(table, columns["block"])
            elif table.layout.kind == "transactions" and "time" not in columns:
                found.blocks_undated += _block_range(table, columns["block"])
            days.append(None if "date" in columns else table.named.get("date"))
    with suppress(TypeError, ValueError):  # some table has no date in its name
        found.days = sorted(date.fromisoformat(day) for day in set(days))  # type: ignore[arg-type]
    return found


def _block_range(table: Table, column: int) -> list[tuple[int, int]]:
    numbers = (integers(block().cells["block"], comma=False).drop_nulls() for block in table.blocks({"block": column}))
    ends = [int(end) for some in numbers if len(some) for end in (some.to_numpy().min(), some.to_numpy().max())]
    return [(min(ends), max(ends))] if ends else []


def read_file(
    file: SourceFile, kind: str, options: ReadOptions, blocks: list[SourceFile], compact: bool = False
) -> Reading:
    """The file's partitions, one at a time. None is given before the whole file is known to be sound."""
    counts = FileCounts()

    def parts() -> Iterator[tuple[str, Any]]:
        block_times = _block_times(tuple(blocks), options.model_dump_json()) if blocks else None
        with naming(file), closing(Spill()) as spill:
            tally, layouts = Tally(), []
            for table in _tables(file, kind, options):
                layouts.append(table.layout)
                if table.layout.kind != kind:  # a folder or archive may hold other kinds too
                    counts.left_out[f"not read: it holds {table.layout.kind}, not {kind}"] = 0
                    continue
                for rows in scan(table, options, tally, block_times):
                    spill.add(KINDS[kind].compact(rows) if compact else rows)
            counts.layout = ", ".join(dict.fromkeys(layout.name for layout in layouts)) or counts.layout
            left_out = Counter(tally.left_out)
            for name, rows in spill.partitions():
                kept = _without_repeats(rows, kind, layouts)
                left_out[KINDS[kind].repeat] += rows.height - kept.height
                counts.kept[name] = kept.height
                yield name, daily.by_series(kept, file.name) if kind == "social" else kept.rechunk()
            counts.left_out |= +left_out

    return Reading(Partitions(parts()), lambda: counts)


def _tables(file: SourceFile, kind: str | None, options: ReadOptions) -> Iterator[Table]:
    whole = Member(f"{file.path.parent.name}/{file.name}", lambda: file.path.open("rb"))
    if not whole.head and kind not in (None, "transactions"):  # ethereum-etl writes 0 bytes for no transactions
        raise InputError("the file is empty")
    for member in members(whole):
        if table := open_table(member, kind, options.columns):
            yield table


def _without_repeats(rows: pl.DataFrame, kind: str, layouts: list[Layout]) -> pl.DataFrame:
    rows = KINDS[kind].arrange(rows)
    if kind == "ticks" and any(layout.one_sided for layout in layouts):
        rows = futures.carry_book(rows)
    if any(layout.shared_sequence for layout in layouts):
        return rows
    repeated = KINDS[kind].repeated(rows)
    return rows.filter(~repeated) if repeated.any() else rows


@lru_cache(1)  # one export of blocks often serves every file of transfers
def _block_times(files: tuple[SourceFile, ...], options: str) -> pl.DataFrame | None:
    settings = ReadOptions.model_validate_json(options)
    times = [rows for file in files for _, rows in read_file(file, "blocks", settings, []).parts.pairs]
    return pl.concat(times).sort("block").rechunk() if times else None
