"""Reading users' files: a step for each file, and a merge for each partition that several of them share."""

from dataclasses import dataclass

from tapelab.params import FlowParams
from tapelab.readers import combine
from tapelab.readers.options import KindName
from tapelab.readers.summaries import Contents, FileCounts
from tapelab.schemas import inputs
from tapelab.store.refs import Ref
from tapelab.tasks.run import Run
from tapelab.tasks.step import Partitioned, Step

SCHEMAS = {
    "trades": inputs.EquityTrades,
    "quotes": inputs.EquityQuotes,
    "master": inputs.Securities,
    "ticks": inputs.FuturesEvents,
    "transactions": inputs.Transactions,
    "prices": inputs.Prices,
    "social": inputs.Social,
}
CUT_TO_DATES = ("trades", "quotes", "ticks")  # chain needs earlier days as warm-up, and a later close for its target

contents = Step("tapelab.readers.files:contents", contents=Contents)
read_file = {
    kind: Step("tapelab.readers.files:read_file", parts=Partitioned(schema), counts=FileCounts)
    for kind, schema in SCHEMAS.items()
}
merge = {
    kind: Step("tapelab.readers.combine:merge", table=schema, repeats=combine.Repeats)
    for kind, schema in SCHEMAS.items()
}
row_counts = Step("tapelab.readers.combine:row_counts", rows=inputs.RowCounts)


@dataclass(frozen=True)
class Input:
    parts: dict[str, Ref]  # sorted by name; none is empty
    rows: Ref  # of RowCounts
    whole_days: frozenset[str] = frozenset()  # the partitions that a fetch knows to be complete


def read(run: Run, kind: KindName, paths: list[str], params: FlowParams) -> Input:
    """An optional input that was not given has no parts. One that was given and has no usable rows is an error."""
    files = combine.labelled(run.sources(paths))
    shared = {"kind": kind, "options": params.for_reading()}
    start, end = (params.start, params.end) if kind in CUT_TO_DATES else (None, None)
    calls = {label: {"file": file} for label, file in files.items()}
    seen = contents.map(run, calls if kind == "transactions" or start or end else {}, **shared)
    held = {label: run.load(out["contents"], Contents) for label, out in seen.items()}
    unread = {label for label, found in held.items() if found.outside(start, end)}
    blocks = combine.blocks_for(files, held)
    wanted = {label: own | {"blocks": blocks[label]} for label, own in calls.items() if label not in unread}
    done = read_file[kind].map(run, wanted, compact=True, **shared)

    counts = {label: run.load(out["counts"], FileCounts) for label, out in done.items()}
    counts |= dict.fromkeys(unread, FileCounts(layout="not read", left_out={"its name dates it outside the dates": 0}))
    plan = combine.plan(kind, files, counts, start, end)
    plan.require_rows()
    parts = {name: done[labels[0]]["parts"][name] for name, labels in plan.sources.items()}
    merges = {
        name: {"pieces": {label: done[label]["parts"][name] for label in labels}, "order": labels}
        for name, labels in plan.shared().items()
    }
    for name, out in merge[kind].map(run, merges, kind=kind).items():
        parts[name] = out["table"]
        plan.merged(run.load(out["repeats"], combine.Repeats))

    rows = row_counts(run, counts=plan.counts())["rows"]
    run.row_counts.append(rows)
    return Input(parts, rows, combine.whole_days(files.values()))
