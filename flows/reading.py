"""Reading users' files: a call for each file, and a merge for each partition that several of them share."""

from dataclasses import dataclass
from typing import Any, Generic

from tapelab.engine.arguments import load
from tapelab.engine.graph import labelled
from tapelab.engine.run import Run, Schema
from tapelab.markets.options import US_CALENDAR
from tapelab.params import FlowParams
from tapelab.readers import combine
from tapelab.readers.combine import Account
from tapelab.readers.summaries import Contents, FileCounts
from tapelab.schemas.inputs import KIND_OF, Securities
from tapelab.schemas.table import DataFrame
from tapelab.tasks import reading as steps

CUT_TO_DATES = ("trades", "quotes", "ticks")  # chain needs earlier days as warm-up, and a later close for its target


@dataclass(frozen=True)
class Input(Generic[Schema]):
    parts: dict[str, DataFrame[Schema]]  # sorted by name; none is empty
    accounts: list[Account]
    whole_days: frozenset[str] = frozenset()  # the partitions that a fetch knows to be complete
    by_order: bool = False  # ticks were asked for, and the parts are `OrderEvents`, which have yet to be replayed
    venues: frozenset[str] = frozenset()  # of stock trades


def read(
    run: Run,
    schema: type[Schema],
    paths: list[str],
    params: FlowParams,
    master: DataFrame[Securities] | None = None,
    calendar: str = US_CALENDAR,
) -> Input[Schema]:
    """An optional input that was not given has no parts. One that was given and has no usable rows is an error.

    For quotes, the `master` has each stock's round lot. The `calendar` is that of stocks.
    """
    kind, options, files = KIND_OF[schema], params.for_reading(), combine.labelled(run.sources(paths))
    if not files:
        return Input({}, [])
    start, end = (params.start, params.end) if kind in CUT_TO_DATES else (None, None)
    with labelled(kind):
        to_list = files if kind == "transactions" or start or end else {}
        listed = {label: steps.list_contents(file, kind, options) for label, file in to_list.items()}
        contents = {label: load(one, Contents) for label, one in listed.items()}
        blocks = combine.blocks_for(files, contents)
        lots = None if master is None else steps.unusual_round_lots(master)
        readings = {
            label: steps.read_file(file, kind, options, blocks[label], compact=True, round_lots=lots, calendar=calendar)
            for label, file in files.items()
            if not (label in contents and contents[label].outside(start, end))
        }
        counts = {label: reading.counts() for label, reading in readings.items()}
        counted = {label: load(one, FileCounts) for label, one in counts.items()}
        plan = combine.plan(kind, files, counted, start, end)
        plan.require_rows()
        merged = {
            name: steps.merge_overlaps(plan.kind, {label: readings[label].parts[name] for label in labels})
            for name, labels in plan.shared().items()
        }
        account = steps.count_rows(kind, files, listed, counts, [one.repeats for one in merged.values()], start, end)
    parts: dict[str, Any] = {name: readings[labels[0]].parts[name] for name, labels in plan.sources.items()}
    parts |= {name: one.table for name, one in merged.items()}
    venues = frozenset(venue for one in counted.values() for venue in one.venues)
    return Input(parts, [account], combine.whole_days(files.values()), plan.kind == "orders", venues)
