"""Several files as one input: what is taken from which."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from tapelab.errors import InputError
from tapelab.progress import log
from tapelab.readers.merge import COPY, Repeats
from tapelab.readers.spill import WHOLE
from tapelab.readers.summaries import Contents, Figure, FileCounts
from tapelab.schemas.inputs import InputChecks, RowCounts
from tapelab.schemas.table import DataFrame
from tapelab.sources import SourceFile

KEPT = "kept"
NOT_NEEDED = "its stock-day is not in the sample"
ALL_FILES = "all files"
UNREAD = FileCounts(layout="not read", left_out={"its name dates it outside the dates": 0})
EITHER_KIND = "Give one or the other: tapelab takes the trades from the order events, where it is given those"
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
    figures: dict[str, list[Figure]]
    unmatched: list[str]  # those of `--symbols` that no file has
    rows: dict[str, int]  # of each partition, before its pieces are merged
    passed_over: set[str]  # the partitions of which some piece was only counted
    venues: frozenset[str]
    series: frozenset[str]

    def by_file(self, names: Iterable[str]) -> dict[str, list[str]]:
        """Those of these partitions that each file has rows of."""
        held = defaultdict(list)
        for name in names:
            for label in self.sources.get(name, []):
                held[label].append(name)
        return held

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

    def checks(self) -> DataFrame[InputChecks]:
        unmatched = [Figure(check="symbols that no row has", detail=", ".join(self.unmatched))] * bool(self.unmatched)
        by_file = self.figures | {ALL_FILES: unmatched}
        return InputChecks.build(
            [{"input": self.kind, "file": label} | one.model_dump() for label, some in by_file.items() for one in some]
        )

    def require_rows(self) -> None:
        unmatched = f"no row of {self.kind} has the symbol {', '.join(self.unmatched)}" if self.unmatched else ""
        if self.sources or not self.files:
            if unmatched:
                log.warning("--symbols: %s", unmatched)
            return
        reasons = []
        for label, outcomes in list(self.outcomes.items())[:3]:
            listed = [f"{reason}: {rows:,}" if rows else reason for reason, rows in outcomes.items() if reason != KEPT]
            reasons.append(f"{self.files[label].location} ({', '.join(listed) or 'it has no rows'})")
        more = f" and {len(self.files) - 3:,} more files" if len(self.files) > 3 else ""
        raise InputError(f"no usable rows of {self.kind} in {'; '.join(reasons)}{more}{unmatched and f': {unmatched}'}")


def plan(
    kind: str,
    files: Mapping[str, SourceFile],
    counts: Mapping[str, FileCounts],
    start: date | None = None,
    end: date | None = None,
) -> Plan:
    """A file that has no `counts` was not read, since its name dates it outside the dates."""
    counts = {label: counts.get(label, UNREAD) for label in files}
    kinds = {one.kind: label for label, one in counts.items() if one.kind and one.kept}
    if len(kinds) > 1:
        raise InputError(f"{kinds['orders']} holds order events, and {kinds['ticks']} holds trades. {EITHER_KIND}.")
    sources, outcomes, seen = defaultdict(list), {}, set()
    totals, passed_over = Counter[str](), set()
    for label, file in files.items():
        only_counted = set(counts[label].passed_over)
        outcomes[label] = outcome = Counter({KEPT: 0} | counts[label].left_out)
        # Equal bytes under two names are two days' data in a layout that has the date only in the name.
        identity = (file.digest, tuple(counts[label].kept))
        for name, rows in counts[label].kept.items():
            if identity in seen:
                outcome[COPY] += rows
            elif name != WHOLE and not (start or date.min) <= date.fromisoformat(name[-10:]) <= (end or date.max):
                outcome["outside the dates"] += rows
            else:
                # Trades that were only counted go on to the sample's rules, which give their reason.
                outcome[NOT_NEEDED if kind == "quotes" and name in only_counted else KEPT] += rows
                totals[name] += rows
                if name in only_counted:
                    passed_over.add(name)
                sources[name].append(label)
        seen.add(identity)
    layouts = {label: counts[label].layout for label in files}
    figures = {label: counts[label].figures for label in files}
    lacking = [set(one.unmatched) for one in counts.values() if one.unmatched is not None]
    unmatched = sorted(set.intersection(*lacking)) if lacking else []
    venues = frozenset(venue for one in counts.values() for venue in one.venues)
    return Plan(
        next(iter(kinds), kind),
        files,
        layouts,
        outcomes,
        dict(sorted(sources.items())),
        figures,
        unmatched,
        totals,
        passed_over,
        venues,
        frozenset(name for one in counts.values() for name in one.series),
    )


class Account(NamedTuple):
    """What became of an input's rows, and what its checks found."""

    rows: DataFrame[RowCounts]
    checks: DataFrame[InputChecks]


def count_rows(
    kind: str,
    files: dict[str, SourceFile],
    contents: Mapping[str, Contents],
    counts: Mapping[str, FileCounts],
    repeats: list[Repeats],
    start: date | None,
    end: date | None,
) -> Account:
    """What became of each file's rows, once the `repeats` that merging found are taken out; and its checks."""
    unread = {label for label, listed in contents.items() if listed.outside(start, end)}
    planned = plan(kind, files, {label: counts[label] for label in files if label not in unread}, start, end)
    for of_partition in repeats:
        planned.merged(of_partition)
    return Account(planned.row_counts(), planned.checks())
