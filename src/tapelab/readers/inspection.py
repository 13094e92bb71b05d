"""What `tapelab inspect` says of files: each is read as a run would read it, and nothing is kept."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from tapelab.errors import InputError
from tapelab.markets.options import US_CALENDAR
from tapelab.readers import combine
from tapelab.readers.files import list_contents, read_file
from tapelab.readers.frames import with_plain_prices
from tapelab.readers.merge import merge_overlaps
from tapelab.readers.options import ReadOptions
from tapelab.readers.rows import UnknownZone
from tapelab.readers.summaries import NOTE, UNUSED, Contents, Figure, FileCounts
from tapelab.readers.tally import listed
from tapelab.sources import SourceFile


@dataclass
class Survey:
    options: ReadOptions
    calendar: str
    counts: FileCounts = field(default_factory=FileCounts)
    symbols: set[str] = field(default_factory=set)
    dates: set[str] = field(default_factory=set)
    first: pl.DataFrame | None = None
    note: str = ""


def inspect_files(
    sources: list[SourceFile], kind: str | None, options: ReadOptions, rows: int, calendar: str = US_CALENDAR
) -> Iterator[str]:
    """A paragraph for each file. A file that cannot be read raises, after the others have been described."""
    files, held, faults = combine.labelled(sources), {}, []
    for label, file in files.items():
        try:
            held[label] = list_contents(file, kind, options)
        except InputError as error:
            faults.append(str(error))
    blocks = combine.blocks_for(files, held)
    for its_kind, labels in _by_kind(held).items():
        surveys = {}
        for label in labels:
            try:
                surveys[label] = _survey(files[label], its_kind, options, blocks[label], rows, calendar)
            except InputError as error:
                faults.append(str(error))
        plan = combine.plan(its_kind, {k: files[k] for k in surveys}, {k: s.counts for k, s in surveys.items()})
        try:
            _count_repeats(plan, surveys, blocks)
            plan.require_rows()
        except InputError as error:
            faults.append(str(error))
        for label, survey in surveys.items():
            yield _paragraph(label, its_kind, survey, plan.outcomes[label])
    if faults:
        raise InputError("\n".join(faults))


def _by_kind(held: Mapping[str, Contents]) -> dict[str, list[str]]:
    """A file that holds no table goes with the first that does. Only an export of transactions may be 0 bytes."""
    labels, kinds = defaultdict(list), [contents.kind for contents in held.values() if contents.kind]
    usual = "transactions" if "transactions" in kinds or not kinds else kinds[0]
    for label, contents in held.items():
        labels[contents.kind or usual].append(label)
    return labels


def _survey(
    file: SourceFile, kind: str, options: ReadOptions, blocks: list[SourceFile], rows: int, calendar: str
) -> Survey:
    survey, reading = Survey(options, calendar), read_file(file, kind, options, blocks, calendar=calendar)
    try:
        for name, part in reading.parts.pairs:
            symbol, _, day = name.rpartition("/")
            survey.symbols.update(part["symbol"] if kind == "master" else [symbol] if symbol else [])
            survey.dates.update(part["date"].cast(pl.String) if "date" in part else [day] if day != "all" else [])
            if survey.first is None:
                survey.first = part.head(rows)
    except UnknownZone:
        survey = _survey(file, kind, options.model_copy(update={"timezone": "UTC"}), blocks, rows, calendar)
        survey.note = "its times name no time zone and are shown as if in UTC. A run needs --timezone"
        return survey
    survey.counts = reading.counts()
    return survey


def _count_repeats(plan: combine.Plan, surveys: Mapping[str, Survey], blocks: Mapping[str, list[SourceFile]]) -> None:
    """Read again the files that share a partition, keeping only those partitions, and on disk."""
    shared = plan.shared()
    with tempfile.TemporaryDirectory() as folder:
        places: dict[tuple[str, str], Path] = {}
        for label in {label for labels in shared.values() for label in labels}:
            survey = surveys[label]
            reading = read_file(plan.files[label], plan.kind, survey.options, blocks[label], calendar=survey.calendar)
            for name, part in reading.parts.pairs:
                if name in shared:
                    places[label, name] = Path(folder, f"{len(places)}.parquet")
                    part.write_parquet(places[label, name])
        for name, labels in shared.items():
            pieces: dict[str, Any] = {label: pl.read_parquet(places[label, name]) for label in labels}
            plan.merged(merge_overlaps(plan.kind, pieces).repeats)


def _paragraph(label: str, kind: str, survey: Survey, outcomes: Mapping[str, int]) -> str:
    facts = [
        ("holds", kind if survey.counts.layout != "not read" else "no table"),
        ("layout", survey.counts.layout),
        ("rows read", f"{sum(outcomes.values()):,}"),
    ]
    for outcome, rows in outcomes.items():
        facts.append(("rows kept", f"{rows:,}") if outcome == combine.KEPT else ("left out", f"{rows:,} {outcome}"))
    if survey.symbols:
        facts.append(("symbols", listed(survey.symbols)))
    if survey.dates:
        facts.append(("dates", f"{min(survey.dates)} to {max(survey.dates)} ({len(survey.dates):,} with rows)"))
    facts += map(_fact, survey.counts.figures)
    if survey.note:
        facts.append(("note", survey.note))
    if survey.first is not None and survey.first.height:
        lines = with_plain_prices(survey.first).write_csv().splitlines()
        facts += zip(["first rows", *[""] * survey.first.height], lines, strict=False)
    lines = [label, *(f"  {name:<10}  {value}" for name, value in facts)]
    # A terminal would obey the control characters in a symbol.
    return "\n".join("".join(c if c.isprintable() else repr(c)[1:-1] for c in line) for line in lines)


def _fact(figure: Figure) -> tuple[str, str]:
    return {NOTE: "note", UNUSED: "not used"}.get(figure.check, "checked"), str(figure)
