"""Several files as one input: what is taken from which, and the merge of a partition that they share."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import NamedTuple, cast

import polars as pl

from tapelab.errors import InputError
from tapelab.readers.kinds import FILE, KINDS
from tapelab.readers.spill import WHOLE
from tapelab.readers.summaries import Contents, FileCounts
from tapelab.schemas.inputs import AnyInput, RowCounts, Social
from tapelab.schemas.table import DataFrame
from tapelab.sources import SourceFile

Repeats = dict[str, dict[str, int]]  # the rows left out, by reason and file

KEPT, COPY = "kept", "repeated file"
UNREAD = FileCounts(layout="not read", left_out={"its name dates it outside the dates": 0})
WHOLE_DAY = re.compile(r"(\d{4}-\d\d-\d\d)\.whole\.parquet$")  # as `tapelab fetch` names a day that it has all of


def labelled(files: Sequence[SourceFile]) -> dict[str, SourceFile]:
    """The files in the order of their names, each under a short name that no other has."""
    names = Counter(file.name for file in files)
    labels: dict[str, SourceFile] = {}
    for file in sorted(files, key=lambda file: (file.name, file.location)):
        label = stem = file.name if names[file.name] == 1 else f"{file.path.parent.name}/{file.name}"
        copy = 1
        while label in labels:
            label = f"{stem} ({(copy := copy + 1)})"
        labels[label] = file
    return labels


def whole_days(files: Iterable[SourceFile]) -> frozenset[str]:
    return frozenset(found[1] for file in files if (found := WHOLE_DAY.search(file.name)))


def blocks_for(files: Mapping[str, SourceFile], held: Mapping[str, Contents]) -> dict[str, list[SourceFile]]:
    """For each file, the blocks files that date its rows, and no others: a new day's must not change its key."""
    blocks = {label: found for label, found in held.items() if found.blocks_dated}
    needed = {
        label: [files[other] for other, times in blocks.items() if times.dates_rows_of(found)]
        for label, found in held.items()
        if found.blocks_undated
    }
    return {label: needed.get(label, []) for label in files}


@dataclass
class Plan:
    kind: str
    files: Mapping[str, SourceFile]
    layouts: dict[str, str]
    outcomes: dict[str, Counter[str]]
    sources: dict[str, list[str]]  # for each partition, the labels of the files that have rows of it

    def shared(self) -> dict[str, list[str]]:
        return {name: labels for name, labels in self.sources.items() if len(labels) > 1}

    def merged(self, repeats: Repeats) -> None:
        for reason, files in repeats.items():
            for label, rows in files.items():
                self.outcomes[label].update({KEPT: -rows, reason: rows})

    def row_counts(self) -> DataFrame[RowCounts]:
        return RowCounts.build(
            [
                {"file": label, "layout": self.layouts[label], "outcome": outcome, "rows": rows}
                for label, outcomes in self.outcomes.items()
                for outcome, rows in outcomes.items()
            ]
        )

    def require_rows(self) -> None:
        if self.sources or not self.files:
            return
        reasons = []
        for label, outcomes in list(self.outcomes.items())[:3]:
            listed = [f"{reason}: {rows:,}" if rows else reason for reason, rows in outcomes.items() if reason != KEPT]
            reasons.append(f"{self.files[label].location} ({', '.join(listed) or 'it has no rows'})")
        more = f" and {len(self.files) - 3:,} more files" if len(self.files) > 3 else ""
        raise InputError(f"no usable rows of {self.kind} in {'; '.join(reasons)}{more}")


def plan(
    kind: str,
    files: Mapping[str, SourceFile],
    counts: Mapping[str, FileCounts],
    start: date | None = None,
    end: date | None = None,
) -> Plan:
    """A file that has no `counts` was not read, since its name dates it outside the dates."""
    counts = {label: counts.get(label, UNREAD) for label in files}
    sources, outcomes, seen = defaultdict(list), {}, set()
    for label, file in files.items():
        outcomes[label] = outcome = Counter({KEPT: 0} | counts[label].left_out)
        # Equal bytes under two names are two days' data in a layout that has the date only in the name.
        identity = (file.digest, tuple(counts[label].kept))
        for name, rows in counts[label].kept.items():
            if identity in seen:
                outcome[COPY] += rows
            elif name != WHOLE and not (start or date.min) <= date.fromisoformat(name[-10:]) <= (end or date.max):
                outcome["outside the dates"] += rows
            else:
                outcome[KEPT] += rows
                sources[name].append(label)
        seen.add(identity)
    layouts = {label: counts[label].layout for label in files}
    return Plan(kind, files, layouts, outcomes, dict(sorted(sources.items())))


def count_rows(
    kind: str,
    files: dict[str, SourceFile],
    contents: Mapping[str, Contents],
    counts: Mapping[str, FileCounts],
    repeats: list[Repeats],
    start: date | None,
    end: date | None,
) -> DataFrame[RowCounts]:
    """What became of each file's rows, once the `repeats` that merging found are taken out."""
    unread = {label for label, listed in contents.items() if listed.outside(start, end)}
    planned = plan(kind, files, {label: counts[label] for label in files if label not in unread}, start, end)
    for of_partition in repeats:
        planned.merged(of_partition)
    return planned.row_counts()


class Merged(NamedTuple):
    table: AnyInput
    repeats: Repeats


def merge_overlaps(kind: str, pieces: Mapping[str, AnyInput]) -> Merged:
    """One partition from the pieces of it that several files hold. Of a row given twice, the first piece's stays."""
    frames = dict(pieces)
    if kind == "social":  # each export has its own scale, so none repeats another
        exports = [rows.with_columns(export=pl.lit(label)) for label, rows in frames.items()]
        return Merged(Social.typed(pl.concat(exports).sort("series", "export", "date")), {})
    copies = _copies(frames)
    frames = {label: piece for label, piece in frames.items() if label not in copies}
    if kind == "ticks":  # of one trade in two files, keep the copy that has the book
        frames = dict(sorted(frames.items(), key=lambda item: -item[1]["bid"].count()))
    rows = pl.concat(piece.with_columns(pl.lit(label).alias(FILE)) for label, piece in frames.items())
    try:
        repeated = KINDS[kind].repeated(rows)
    except InputError as error:
        raise InputError(f"{', '.join(pieces)}: {error}") from error
    if kind == "ticks":
        _require_apart(rows.filter(~repeated, pl.col("price").is_not_null()))
    repeats = dict(rows[FILE].filter(repeated).value_counts().sort(FILE).rows())
    table = KINDS[kind].arrange(rows.filter(~repeated)).drop(FILE).rechunk()
    return Merged(cast(AnyInput, table), {KINDS[kind].repeat: repeats, COPY: copies})


def _copies(pieces: Mapping[str, pl.DataFrame]) -> dict[str, int]:
    """Pieces with no sequence numbers that equal an earlier one at every time, as a file does its own archive."""
    originals: defaultdict[tuple[object, ...], list[pl.DataFrame]] = defaultdict(list)
    copies = {}
    for label, piece in pieces.items():
        if "time" in piece.columns and not piece["sequence"].count() and piece["time"][0] != piece["time"][-1]:
            alike = originals[piece.height, piece["time"][0]]
            if any(map(piece.equals, alike)):
                copies[label] = piece.height
            alike.append(piece)
    return copies


def _require_apart(trades: pl.DataFrame) -> None:
    """Exports that overlap and have no sequence numbers would count their trades twice."""
    spans = trades.group_by(FILE).agg(first=pl.col("time").min(), last=pl.col("time").max()).sort("first", "last", FILE)
    for (earlier, _, last), (later, first, _) in pairwise(spans.rows()):
        if first < last:
            raise InputError(
                f"{earlier} and {later} hold different trades of the same time, from {first:%Y-%m-%d %H:%M:%S} UTC. "
                "If they are two contracts, name each file like ESH24.csv. If they are one, remove the overlap, "
                "which would count twice."
            )
