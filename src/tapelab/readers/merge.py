"""One partition from the pieces of it that several files, or several tables of an archive, hold."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import polars as pl

from tapelab.errors import InputError
from tapelab.readers import daily, orders
from tapelab.readers.audit import Audit
from tapelab.readers.kinds import KINDS
from tapelab.readers.repeats import FILE, LONG_RUN
from tapelab.readers.table import Table
from tapelab.schemas.inputs import LEAST_HASH, PART_OF_NBBO, AnyInput, Social

Repeats = dict[str, dict[str, int]]  # the rows left out, by reason and file

COPY, OVERLAP = "repeated file", "overlap with another file"
REBUILT = "the NBBO is rebuilt from every venue's quotes"


class Merged(NamedTuple):
    table: AnyInput
    repeats: Repeats


def merge_overlaps(kind: str, pieces: Mapping[str, AnyInput]) -> Merged:
    """Of a row given twice, the first piece's stays."""
    frames: dict[str, pl.DataFrame] = dict(pieces)
    if kind == "social":  # each export has its own scale, so none repeats another
        exports = [rows.with_columns(export=_export(label, rows["export"])) for label, rows in frames.items()]
        return Merged(Social.typed(pl.concat(exports).sort("series", "export", "date")), {})
    if kind == "orders":
        day, repeated_rows = orders.joined(frames)
        return Merged(cast(AnyInput, day.rechunk()), {OVERLAP: repeated_rows})
    repeats = {COPY: _copies(kind, frames), REBUILT: _needless_nbbo(frames) if kind == "quotes" else {}}
    frames = {label: piece for label, piece in frames.items() if not any(label in some for some in repeats.values())}
    if kind == "ticks":  # of one trade in two files, keep the copy that has the book
        frames = dict(sorted(frames.items(), key=lambda item: -item[1]["bid"].count()))
    rows = pl.concat(piece.with_columns(pl.lit(label).alias(FILE)) for label, piece in frames.items())
    identity = KINDS[kind].identity
    tests = {KINDS[kind].repeat: KINDS[kind].repeated} | ({OVERLAP: identity.overlapping} if identity else {})
    if kind == "master":
        rows = KINDS[kind].arrange(rows)
    try:
        marks = {reason: repeated(rows) for reason, repeated in tests.items()}
    except InputError as error:
        raise InputError(f"{', '.join(pieces)}: {error}") from error
    gone = pl.repeat(False, rows.height, eager=True)
    for reason, repeated in marks.items():
        repeats[reason] = dict(rows[FILE].filter(repeated & ~gone).value_counts().sort(FILE).rows())
        gone |= repeated
    rows = rows.filter(~gone)
    if kind == "ticks":
        _require_apart(
            rows.drop_nulls("price"), [], "If they are two contracts, name each file like ESH24.csv. If not, remove"
        )
    elif kind == "trades" and rows["sequence"].has_nulls():
        _require_apart(rows, ["venue"], "Without sequence numbers they cannot be matched, so remove")
    return Merged(cast(AnyInput, KINDS[kind].arrange(rows).drop(FILE).rechunk()), repeats)


def merge_tables(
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


def _export(label: str, names: pl.Series) -> pl.Expr:
    """A name that no other file's exports have. An archive can hold several."""
    return pl.lit(label) if names.n_unique() == 1 else pl.lit(f"{label}: ") + pl.col("export")


def _copies(kind: str, pieces: Mapping[str, pl.DataFrame]) -> dict[str, int]:
    """Pieces with no numbers that equal another piece, as a file does its own archive."""
    if (identity := KINDS[kind].identity) is None:
        return {}
    numbered = {label: identity.number(piece).count() > 0 for label, piece in pieces.items()}
    originals: defaultdict[int, list[str]] = defaultdict(list)
    copies = {}
    for label in sorted(pieces, key=lambda label: not numbered[label]):
        piece, others = pieces[label], originals[pieces[label].height]
        if not numbered[label] and any(_same(piece, pieces[other]) for other in others):
            copies[label] = piece.height
        others.append(label)
    return copies


def _same(piece: pl.DataFrame, other: pl.DataFrame) -> bool:
    """Transactions that have hashes have no times, so against those without, a whole day's parties must match."""
    if "identity" in piece.columns and other["identity"][0] >= LEAST_HASH and piece.height >= LONG_RUN:
        piece, other = (rows.select("sender", "receiver").sort(pl.all()) for rows in (piece, other))
    return piece.equals(other)


def _needless_nbbo(pieces: Mapping[str, pl.DataFrame]) -> dict[str, int]:
    """TAQ's NBBO table is incomplete without its quotes, and with them it adds nothing."""
    in_part = {label: piece.height for label, piece in pieces.items() if piece["venue"][0] == PART_OF_NBBO}
    return in_part if len(in_part) < len(pieces) else {}


def _require_apart(trades: pl.DataFrame, by: list[str], advice: str) -> None:
    """Exports that overlap, and whose trades do not match, would count them twice."""
    spans = trades.group_by(FILE, *by).agg(first=pl.col("time").min(), last=pl.col("time").max())
    before = {name: pl.col(name).shift().over(by or pl.lit(0)) for name in (FILE, "last")}
    spans = spans.sort("first", "last", FILE).with_columns(earlier=before[FILE], until=before["last"])
    for earlier, later, first in spans.filter(pl.col("first") < pl.col("until"))["earlier", FILE, "first"].rows():
        raise InputError(
            f"{earlier} and {later} hold different trades of the same time, from {first:%Y-%m-%d %H:%M:%S %Z}. "
            f"{advice} the overlap, which would count twice."
        )
