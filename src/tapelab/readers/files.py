"""One file, read into partitions."""

import errno
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple, cast

import polars as pl
import pyarrow as pa
from isal.igzip_lib import IsalError
from python_calamine import CalamineError

from tapelab.errors import InputError, is_transient
from tapelab.progress import log
from tapelab.readers import daily
from tapelab.readers.archives import Member, members
from tapelab.readers.audit import Audit
from tapelab.readers.formats import open_table
from tapelab.readers.kinds import KINDS
from tapelab.readers.merge import merge_overlaps
from tapelab.readers.numerals import integers
from tapelab.readers.options import ReadOptions
from tapelab.readers.rows import Tally
from tapelab.readers.scan import scan
from tapelab.readers.spill import Spill
from tapelab.readers.summaries import NOTE, UNUSED, Contents, Figure, FileCounts
from tapelab.readers.symbols import wanted
from tapelab.readers.table import Table
from tapelab.schemas.inputs import AnyInput
from tapelab.schemas.table import Partitions
from tapelab.sources import SourceFile

# Any, since isal's stub declares its error as an instance.
DAMAGE: tuple[Any, ...] = (EOFError, OSError, UnicodeError, NotImplementedError, pa.ArrowException)
DAMAGE += (zipfile.BadZipFile, zlib.error, IsalError, lzma.LZMAError, CalamineError)
SIDECAR = "not read: it is a download's manifest, checksum or note"
NO_NUMBER = "value that is no number, taken as missing"
NAMES_SHOWN = 12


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
        for table in filter(None, _tables(file, kind, options)):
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
    file: SourceFile,
    kind: str,
    options: ReadOptions,
    blocks: list[SourceFile],
    compact: bool = False,
    round_lots: dict[str, int] | None = None,
) -> Reading:
    """The file's partitions, one at a time. They are sound only if the last is given without an error."""
    counts = FileCounts()

    def parts() -> Iterator[tuple[str, Any]]:
        block_times = _block_times(tuple(blocks), options.model_dump_json()) if blocks else None
        with naming(file), closing(Spill()) as spill:
            tally, audit, tables, layouts = Tally(), Audit(), [], []
            for table in _tables(file, kind, options):
                if table is None:
                    counts.left_out[SIDECAR] = 0
                    continue
                layouts.append(table.layout.name)
                if table.layout.kind != kind:  # a folder or archive may hold other kinds too
                    counts.left_out[f"not read: it holds {table.layout.kind}, not {kind}"] = 0
                    continue
                for rows in scan(table, options, tally, block_times, round_lots or {}):
                    spill.add(KINDS[kind].compact(rows) if compact else rows)
                spill.end_table()
                tables.append(replace(table, blocks=lambda _: iter(())))  # lets go of a document that was read whole
            counts.layout = ", ".join(dict.fromkeys(layouts)) or ("not read" if counts.left_out else counts.layout)
            if kind == "prices" and len(tally.series) > 1:
                raise InputError(f"it holds the prices of {listed(tally.series)}. Name one of them with --symbols")
            for name, rows in spill.partitions():
                kept = _whole(rows, spill.heights[name], tables, file.name, audit)
                del rows
                if (kept := KINDS[kind].check(name, kept, audit) if kept.height else kept).height:
                    counts.kept[name] = kept.n_unique(["export", "date"]) if kind == "social" else kept.height
                    yield name, kept.rechunk()
            audit.require_a_market()
            counts.left_out |= +(tally.left_out + audit.left_out)
            counts.figures = [*audit.figures().values(), *_remarks(tally, tables, options)]
            if tally.matched is not None:
                counts.unmatched = sorted(set(wanted(options.symbols, kind).values()) - tally.matched)
            for figure in counts.figures:
                if figure.check in +audit.left_out:
                    log.warning("%s: left out: %s", file.name, figure)
                elif figure.check in (NOTE, NO_NUMBER):
                    log.warning("%s: %s", file.name, figure)

    return Reading(Partitions(parts()), lambda: counts)


def _tables(file: SourceFile, kind: str | None, options: ReadOptions) -> Iterator[Table | None]:
    """None stands for a file that only accompanies the data."""
    whole = Member(f"{file.path.parent.name}/{file.name}", lambda: file.path.open("rb"))
    if not (whole.head or whole.sidecar or kind in (None, "transactions")):  # ethereum-etl writes 0 bytes for none
        raise InputError("the file is empty")
    for member in members(whole):
        if member.sidecar:
            yield None
        elif table := open_table(member, kind, options):
            yield table


def _whole(
    rows: pl.DataFrame, heights: Mapping[int, int], tables: list[Table], label: str, audit: Audit
) -> pl.DataFrame:
    """One partition from each table's rows of it. An archive's tables are merged as a folder's files are."""
    pieces, first = {}, 0
    for number, height in heights.items():
        table, kind = tables[number], KINDS[tables[number].layout.kind]
        piece, first = rows.slice(first, height), first + height
        if kind.identity and "time" in piece.columns:
            piece = audit.leave_out(piece, kind.identity.appended_again(piece), "run of rows that the file gives again")
        piece = kind.complete(piece, table.layout, audit)
        if piece.is_empty():
            continue
        piece = kind.arrange(piece)
        if not table.layout.shared_sequence:
            piece = audit.leave_out(piece, kind.repeated(piece), kind.repeat)
        if "id" in piece.columns:
            piece = piece.drop("id")
        name = table.name.partition("/")[2] if len(tables) > 1 else label
        pieces[name] = daily.by_series(piece, name) if table.layout.kind == "social" else piece
    if len(pieces) < 2:
        return next(iter(pieces.values()), pl.DataFrame())
    merged = merge_overlaps(tables[0].layout.kind, cast(Any, pieces))
    audit.left_out.update({reason: sum(by_table.values()) for reason, by_table in merged.repeats.items()})
    return merged.table


def _remarks(tally: Tally, tables: list[Table], options: ReadOptions) -> Iterator[Figure]:
    for column, count in (+tally.not_understood).items():
        yield Figure(check=NO_NUMBER, rows=count, of=tally.read, detail=column)
    if len(tally.series) > 1 and not wanted(options.symbols, "transactions"):
        every = f"The transfers of all its {len(tally.series):,} tokens make one graph"
        yield Figure(check=NOTE, detail=f"{every}. To study one, give its address with --symbols")
    yield from (Figure(check=NOTE, detail=note) for note in sorted(tally.notes))
    if unused := list(dict.fromkeys(name for table in tables for name in table.unused(options.columns))):
        yield Figure(check=UNUSED, detail=", ".join(unused))


def listed(names: set[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(sorted(names)[:NAMES_SHOWN]) + more


@lru_cache(1)  # one export of blocks often serves every file of transfers
def _block_times(files: tuple[SourceFile, ...], options: str) -> pl.DataFrame | None:
    settings = ReadOptions.model_validate_json(options)
    times = [rows for file in files for _, rows in read_file(file, "blocks", settings, []).parts.pairs]
    return pl.concat(times).sort("block").rechunk() if times else None
