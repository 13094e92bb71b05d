"""One file, read into partitions."""

import errno
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa
from isal.igzip_lib import IsalError
from python_calamine import CalamineError

from tapelab.errors import InputError, is_transient
from tapelab.markets.options import US_CALENDAR
from tapelab.progress import log
from tapelab.readers.archives import Member, members
from tapelab.readers.audit import Audit
from tapelab.readers.choice import Choice
from tapelab.readers.equities import outside_the_us
from tapelab.readers.formats import open_table
from tapelab.readers.kinds import KINDS
from tapelab.readers.merge import merge_tables
from tapelab.readers.numerals import integers
from tapelab.readers.options import ReadOptions
from tapelab.readers.orders import EITHER_KIND
from tapelab.readers.scan import scan
from tapelab.readers.spill import NotGroupedError, Spill
from tapelab.readers.summaries import NOTE, Contents, FileCounts, Opening
from tapelab.readers.symbols import wanted
from tapelab.readers.table import Table
from tapelab.readers.tally import NOT_UNDERSTOOD, Tally, listed, remarks
from tapelab.schemas.inputs import AnyInput
from tapelab.schemas.table import Partitions
from tapelab.sources import SourceFile

# Any, since isal's stub declares its error as an instance.
DAMAGE: tuple[Any, ...] = (EOFError, OSError, UnicodeError, NotImplementedError, pa.ArrowException)
DAMAGE += (zipfile.BadZipFile, zlib.error, IsalError, lzma.LZMAError, CalamineError)
SIDECAR = "not read: it is a download's manifest, checksum or note"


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
    calendar: str = US_CALENDAR,
    choice: Choice | None = None,
) -> Reading:
    """The file's partitions, one at a time. They are sound only if the last is given without an error.

    With a `choice`, each is given as soon as the next begins. If one then comes back, the file is not grouped after
    all: it is read again, and each partition is given again, whole, to replace the first.
    """
    passes: list[FileCounts] = []

    def one_pass(eager: bool) -> Iterator[tuple[str, Any]]:
        block_times = _block_times(tuple(blocks), options.model_dump_json()) if blocks else None
        with naming(file), closing(Spill(choice or Choice(), eager)) as spill:
            counts, tally, audit, tables, layouts = FileCounts(), Tally(), Audit(), list[Table](), list[str]()
            passes.append(counts)
            for table in _tables(file, kind, options, calendar):
                if table is None:
                    counts.left_out[SIDECAR] = 0
                    continue
                layouts.append(table.layout.name)
                if not table.layout.serves(kind):  # a folder or archive may hold other kinds too
                    counts.left_out[f"not read: it holds {table.layout.kind}, not {kind}"] = 0
                    continue
                if tables and tables[0].layout.kind != table.layout.kind:
                    raise InputError(f"it holds both order events and trades. {EITHER_KIND}")
                tables.append(replace(table, blocks=lambda _: iter(())))  # lets go of a document that was read whole
                for rows in scan(table, options, tally, block_times, round_lots or {}, calendar):
                    spill.add(KINDS[table.layout.kind].compact(rows) if compact else rows)
                    yield from _checked(spill.finished(), spill, tables, file.name, audit, counts)
                spill.end_table()
            counts.layout = ", ".join(dict.fromkeys(layouts)) or ("not read" if counts.left_out else counts.layout)
            if kind == "prices" and len(tally.series) > 1:
                raise InputError(f"it holds the prices of {listed(tally.series)}. Name one of them with --symbols")
            yield from _checked(spill.partitions(), spill, tables, file.name, audit, counts)
            audit.require_a_market()
            counts.kept |= spill.passed_over()
            counts.passed_over = list(spill.passed_over())
            counts.left_out |= +(tally.left_out + audit.left_out)
            counts.kind, counts.venues = tables[0].layout.kind if tables else None, sorted(tally.venues)
            counts.series = sorted(tally.series)[:2]
            counts.figures = [*audit.figures().values(), *remarks(tally, tables, options)]
            if tally.matched is not None:
                counts.unmatched = sorted(set(wanted(options.symbols, kind).values()) - tally.matched)
            _warn(file.name, counts)

    def parts() -> Iterator[tuple[str, Any]]:
        with suppress(NotGroupedError):
            yield from one_pass(eager=choice is not None)
            return
        yield from one_pass(eager=False)

    return Reading(Partitions(parts()), lambda: passes[-1])


def _checked(
    partitions: Iterator[tuple[str, pl.DataFrame]],
    spill: Spill,
    tables: list[Table],
    label: str,
    audit: Audit,
    counts: FileCounts,
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each partition in order, without its repeats and the rows that no market has."""
    kind = tables[0].layout.kind if tables else ""
    for name, rows in partitions:
        kept = merge_tables(rows, spill.heights[name], tables, label, audit)
        del rows
        if (kept := KINDS[kind].check(name, kept, audit) if kept.height else kept).height:
            counts.kept[name] = kept.n_unique(["export", "date"]) if kind == "social" else kept.height
            yield name, kept.rechunk()


def find_opening(file: SourceFile, options: ReadOptions, calendar: str) -> Opening | None:
    """How a file of quotes begins, whichever symbols are asked for. None if it has no quotes."""
    options = options.model_copy(update={"symbols": []})
    with naming(file):
        for table in _tables(file, "quotes", options, calendar):
            if table and table.layout.serves("quotes"):
                for rows in scan(table, options, Tally(), None, {}, calendar):
                    return Opening(symbol=rows["group"][0], day=rows["day"][0], alone=rows["group"].n_unique() == 1)
    return None


def _warn(name: str, counts: FileCounts) -> None:
    for figure in counts.figures:
        if figure.check in counts.left_out:
            log.warning("%s: left out: %s", name, figure)
        elif figure.check in (NOTE, NOT_UNDERSTOOD):
            log.warning("%s: %s", name, figure)


def _tables(
    file: SourceFile, kind: str | None, options: ReadOptions, calendar: str = US_CALENDAR
) -> Iterator[Table | None]:
    """None stands for a file that only accompanies the data."""
    whole = Member(f"{file.path.parent.name}/{file.name}", lambda: file.path.open("rb"))
    if not (whole.head or whole.sidecar or kind in (None, "transactions")):  # ethereum-etl writes 0 bytes for none
        raise InputError("the file is empty")
    for member in members(whole):
        if member.sidecar:
            yield None
        elif table := open_table(member, kind, options):
            us = calendar == US_CALENDAR or kind not in ("trades", "quotes")
            yield table if us else replace(table, layout=outside_the_us(table.layout, options.timezone))


@lru_cache(1)  # one export of blocks often serves every file of transfers
def _block_times(files: tuple[SourceFile, ...], options: str) -> pl.DataFrame | None:
    settings = ReadOptions.model_validate_json(options)
    times = [rows for file in files for _, rows in read_file(file, "blocks", settings, []).parts.pairs]
    return pl.concat(times).sort("block").rechunk() if times else None
