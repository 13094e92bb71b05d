"""Reading users' files: a call for each file, and a merge for each partition that several of them share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING, Any, Generic

from tapelab.engine.arguments import load
from tapelab.engine.graph import labelled
from tapelab.engine.run import Run, Schema
from tapelab.params import FlowParams
from tapelab.readers import combine
from tapelab.readers.combine import Account, Plan
from tapelab.readers.options import ReadOptions
from tapelab.readers.summaries import Contents, FileCounts
from tapelab.schemas.inputs import KIND_OF
from tapelab.schemas.table import DataFrame, Table
from tapelab.sources import SourceFile
from tapelab.tasks import reading as steps

if TYPE_CHECKING:
    from tapelab.readers.files import Reading

CUT_TO_DATES = ("trades", "quotes", "ticks")  # chain needs earlier days as warm-up, and a later close for its target


@dataclass(frozen=True)
class Input(Generic[Schema]):
    parts: dict[str, DataFrame[Schema]]  # sorted by name; none is empty
    accounts: list[Account]
    whole_days: frozenset[str] = frozenset()  # the partitions that a fetch knows to be complete
    by_order: bool = False  # ticks were asked for, and the parts are `OrderEvents`, which have yet to be replayed
    venues: frozenset[str] = frozenset()  # of stock trades
    series: str | None = None  # the ticker of prices or the token of transfers, if the files name exactly one
    unstored: dict[str, int] = field(default_factory=dict)  # the rows of each partition that is not among `parts`


@dataclass(frozen=True)
class Listing:
    """The files of one input, each by its label, before their rows are read."""

    kind: str
    options: ReadOptions
    files: dict[str, SourceFile]
    listed: dict[str, Contents]  # promises, for the files whose contents had to be known first
    to_read: dict[str, list[SourceFile]]  # the files within the dates, each with the files that date its blocks
    start: date | None
    end: date | None

    def read(self, label: str, **options: Any) -> "Reading":
        """`options` are those of `read_file`."""
        return steps.read_file(self.files[label], self.kind, self.options, self.to_read[label], compact=True, **options)

    def plan(self, counts: Mapping[str, FileCounts]) -> Plan:
        """Waits for the promised counts of the files, and says which partitions each has."""
        counted = {label: load(one, FileCounts) for label, one in counts.items()}
        plan = combine.plan(self.kind, self.files, counted, self.start, self.end)
        plan.require_rows()
        return plan

    def gather(self, readings: Mapping[str, "Reading"], others: Mapping[str, FileCounts] | None = None) -> Input[Any]:
        """The input, from the stored partitions of `readings`. `others` counts the files that were used unstored."""
        counts = {**(others or {}), **{label: reading.counts() for label, reading in readings.items()}}
        plan = self.plan(counts)
        stored = {
            name: {label: readings[label].parts[name] for label in labels}
            for name, labels in plan.sources.items()
            if name not in plan.passed_over and all(label in readings for label in labels)
        }
        merged = {name: steps.merge_overlaps(plan.kind, pieces) for name, pieces in stored.items() if len(pieces) > 1}
        repeats = [one.repeats for one in merged.values()]
        account = steps.count_rows(self.kind, self.files, self.listed, counts, repeats, self.start, self.end)
        parts: dict[str, Any] = {name: next(iter(pieces.values())) for name, pieces in stored.items()}
        return Input(
            parts | {name: one.table for name, one in merged.items()},
            [account],
            combine.whole_days(self.files.values()),
            by_order=plan.kind == "orders",
            venues=plan.venues,
            series=min(plan.series) if len(plan.series) == 1 else None,
            unstored={name: rows for name, rows in plan.rows.items() if name not in stored},
        )


def list_files(run: Run, schema: type[Table], paths: list[str], params: FlowParams) -> Listing:
    kind, options, files = KIND_OF[schema], params.for_reading(), combine.labelled(run.sources(paths))
    start, end = (params.start, params.end) if kind in CUT_TO_DATES else (None, None)
    to_list = files if kind == "transactions" or start or end else {}
    listed = {label: steps.list_contents(file, kind, options) for label, file in to_list.items()}
    contents = {label: load(one, Contents) for label, one in listed.items()}
    to_read = {
        label: blocks
        for label, blocks in combine.blocks_for(files, contents).items()
        if not (label in contents and contents[label].outside(start, end))
    }
    return Listing(kind, options, files, listed, to_read, start, end)


def read(run: Run, schema: type[Schema], paths: list[str], params: FlowParams) -> Input[Schema]:
    """An optional input that was not given has no parts. One that was given and has no usable rows is an error."""
    with labelled(KIND_OF[schema]):
        listing = list_files(run, schema, paths, params)
        if not listing.files:
            return Input({}, [])
        return listing.gather({label: listing.read(label) for label in listing.to_read})
