"""One pass over a table: its blocks are parsed on several threads and handed on in order."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import TypeVar

import polars as pl

from tapelab.errors import InputError
from tapelab.markets.options import US_CALENDAR
from tapelab.progress import log, track
from tapelab.readers import limits
from tapelab.readers.delimited import Lines
from tapelab.readers.kinds import KINDS
from tapelab.readers.layout import UNREAD, first_of, plain
from tapelab.readers.options import ReadOptions, roles
from tapelab.readers.rows import Context, Rows
from tapelab.readers.spelling import settle
from tapelab.readers.table import Block, Table
from tapelab.readers.tally import Tally
from tapelab.readers.text import ENCODING_ADVICE, UNDECODED

T = TypeVar("T")
R = TypeVar("R")
THREADS = 4  # more would only wait for the one that decompresses
BLOCKS_AHEAD = 12  # so that decompressing goes on while the caller works on a large partition
ADVICE = {
    "unreadable venue": "Polygon's and Databento's numbers must be those of US stock venues, and Databento's futures "
    "are read with --ticks",
    "unreadable conditions": "Conditions are TAQ's letters, except in Polygon's and Lean's own files. "
    "--columns.conditions none leaves the column unread",
}


def scan(
    table: Table,
    options: ReadOptions,
    tally: Tally,
    block_times: pl.DataFrame | None,
    round_lots: Mapping[str, int],
    calendar: str = US_CALENDAR,
) -> Iterator[pl.DataFrame]:
    """The table's usable rows. `tally` is given the count of all of them when the last has been read."""
    if table.layout.refusal:
        raise InputError(f"it holds {table.layout.name}: {table.layout.refusal}")
    _check_height(table, tally.read + table.height)
    columns = table.layout.positions(table.header, options.columns)
    _check_mapping(table, options.columns)
    blocks = table.blocks(columns)
    first = next(blocks, lambda: Block(pl.DataFrame()))()
    context = Context(
        table.layout,
        options,
        settle(table, columns, first.cells, options),
        {} if table.layout.headerless else {role: table.header[at].strip() for role, at in columns.items()},
        table.named,
        block_times,
        round_lots,
        calendar,
    )

    # Databento's prices are told from billionths by how they are written.
    typed = (
        table.layout.kind in ("trades", "quotes") and not context.spelling.comma and table.layout.codes != "databento"
    )

    def normalise(parse: Callable[[], Block]) -> tuple[pl.DataFrame, Tally, int | None]:
        block = parse.typed() if typed and isinstance(parse, Lines) else parse()
        rows = Rows(block, context)
        frame = KINDS[table.layout.kind].normalise(rows) if block.cells.height else pl.DataFrame()
        return frame, rows.tally, block.declared_rows

    own, declared = Tally(), None
    normalised = chain([normalise(lambda: first)], _in_threads(normalise, blocks))
    for frame, counted, declares in track(normalised, f"{table.name}, blocks read"):
        own.add(counted)
        _check_height(table, tally.read + own.read)
        declared = declared if declares is None else declares
        if own.unreadable > 10_000:
            _check_unreadable(own)
        if frame.height:
            yield frame
    _check_unreadable(own)
    _check_trailer(table, own.read - own.left_out["blank row"], declared)
    if own.example:
        log.warning("%s: %s unreadable and left out; %s", table.name, _count(own.unreadable), _example(own))
    tally.add(own)


def _in_threads(work: Callable[[T], R], items: Iterator[T]) -> Iterator[R]:
    """`map`, only a few items ahead of the caller. One thread fetches the items, while others work on them."""
    if (first := next(items, None)) is None:  # a small file starts no thread
        return
    threads = min(THREADS, pl.thread_pool_size())
    with ThreadPoolExecutor(threads) as workers, ThreadPoolExecutor(1) as fetcher:

        def fetch() -> Future[R] | None:
            item = next(items, None)
            return None if item is None else workers.submit(work, item)

        result: Future[R] | None = workers.submit(work, first)
        pending = deque(fetcher.submit(fetch) for _ in range(BLOCKS_AHEAD))
        while result:
            yield result.result()
            pending.append(fetcher.submit(fetch))
            result = pending.popleft().result()


def _check_mapping(table: Table, mapping: Mapping[str, str]) -> None:
    """One mapping serves all of a run's files, so a name that this one lacks is worth a warning, not an error."""
    names = [plain(cell) for cell in table.header]
    for role in mapping.keys() & roles(table.layout.kind):
        absent = mapping[role].lower() != UNREAD and first_of(names, mapping[role].split("|")) is None
        if table.layout.headerless or absent:
            log.warning("%s has no column %r, so --columns.%s does not apply to it", table.name, mapping[role], role)


def _check_height(table: Table, rows: int) -> None:
    if rows > (limit := limits.ROWS.get(table.layout.kind, rows)):
        raise InputError(f"it has more than the limit of {limit:,} rows for a file of {table.layout.kind}")


def _count(rows: int) -> str:
    return "1 row is" if rows == 1 else f"{rows:,} rows are"


def _example(tally: Tally) -> str:
    row, fault = tally.example or (0, "")
    place = f"in data row {row:,}, " if row and "column" in fault[:10] else ""
    return f"{place}{fault}. {ENCODING_ADVICE}" if UNDECODED in fault else place + fault


def _check_unreadable(tally: Tally) -> None:
    if limits.too_many_unreadable(tally.unreadable, tally.read):
        reason = max(
            (reason for reason in tally.left_out if reason in ADVICE), key=tally.left_out.__getitem__, default=""
        )
        advice = f". {ADVICE[reason]}" if 2 * tally.left_out[reason] > tally.unreadable else ""
        raise InputError(f"of {tally.read:,} read, {_count(tally.unreadable)} unreadable: {_example(tally)}{advice}")


def _check_trailer(table: Table, rows: int, declared: int | None) -> None:
    if declared is None and table.layout.trailer and table.separator:
        log.warning("%s has no END line, so it cannot be told from a file that was cut off", table.name)
    elif declared is not None and declared != rows:
        raise InputError(
            f"its END line counts {declared:,} rows, but it holds {rows:,}. Download it again; "
            "or, if you cut it down yourself, remove that line"
        )
