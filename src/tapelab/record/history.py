"""What a record's journal says, and the rows that follow from it.

An entry has a file for each day that it changes, with all of a model's rows for the series that it covers. So the last
entry to cover a day, model and series holds its current rows.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from pydantic import BaseModel

from tapelab.markets.landmarks import Landmarks
from tapelab.schemas.records import Outcomes, Recorded
from tapelab.store.files import Store
from tapelab.store.refs import Ref
from tapelab.store.state import Entry

UNIT = ["day", "model", "series"]  # what a scoring replaces whole
DERIVED = ["status", "in_sample"]  # not stored
ROWS_AT_ONCE = 200_000


class Standard(BaseModel):
    """What a model's rows are held to."""

    seen_until: date  # the last day that it was trained on
    tested_until: date | None = None  # the last day behind its verdict
    promises: dict[str, float] = {}  # from its test: the share of calls `right`, and its lead over baselines by name
    least_days: int = 5  # that the study would judge
    horizon: int = 1  # days whose outcomes overlap
    currency: str | None = None


class KeptInput(BaseModel):
    """Input that later scorings go on from."""

    day: date
    about: dict[str, Any]
    files: dict[str, Ref] = {}

    def is_same(self, other: "KeptInput | None") -> bool:
        digests = [{name: ref.digest for name, ref in one.files.items()} for one in (self, other) if one]
        return other is not None and (self.about, digests[0]) == (other.about, digests[1])


class Change(BaseModel):
    """An entry's facts. Its files are named `rows/DAY` and `input/NAME/TABLE`."""

    event: Literal["scored", "withdrawn", "migrated"]
    at: datetime
    model: str | None = None
    standards: dict[str, Standard] = {}  # by model
    emptied: dict[date, list[str]] = {}  # the series that the model's scoring covers and has no rows for
    outcomes: dict[str, dict[date, str]] = {}  # by series, those that are new or have changed
    withdrawn: list[date] = []
    superseded: dict[date, list[str]] = {}  # other models, whose input for the day this scoring has corrected
    kept: dict[str, KeptInput] = {}
    dropped: list[str] = []  # names of input that was kept before
    landmarks: Landmarks | None = None


class DayChange(NamedTuple):
    number: int  # the entry's place in the journal
    model: str | None
    rows: Ref | None  # None for a withdrawal
    emptied: list[str]
    makes: str = "withdrawn"  # of the model's earlier rows, if it has none


class History:
    def __init__(self, store: Store, entries: Iterable[Entry]) -> None:
        self.store, self.length = store, 0
        self.days: dict[date, list[DayChange]] = defaultdict(list)
        self.standards: dict[str, Standard] = {}
        self.outcomes: dict[str, dict[date, str]] = defaultdict(dict)
        self.kept: dict[str, KeptInput] = {}
        self.ever_kept = False
        self.landmarks = Landmarks()
        self.last_scored: datetime | None = None
        for entry in entries:
            self.apply(entry)

    def apply(self, entry: Entry) -> None:
        change, self.length = Change.model_validate(entry.facts), self.length + 1
        self.standards |= change.standards
        self.landmarks = change.landmarks or self.landmarks
        self.last_scored = self.last_scored if change.event == "withdrawn" else change.at
        for series, outcomes in change.outcomes.items():
            self.outcomes[series] |= outcomes
        for day in change.withdrawn:
            self.days[day].append(DayChange(self.length, change.model, None, []))
        for day, models in change.superseded.items():
            self.days[day] += [DayChange(self.length, model, None, [], "superseded") for model in models]
        for name in change.dropped:
            self.kept.pop(name, None)
        self.kept |= change.kept
        self.ever_kept |= bool(change.kept)
        for name, ref in entry.files.items():
            kind, _, rest = name.partition("/")
            if kind == "rows":
                day = date.fromisoformat(rest)
                self.days[day].append(DayChange(self.length, change.model, ref, change.emptied.get(day, [])))
            else:
                self.kept[rest.rpartition("/")[0]].files[rest.rpartition("/")[2]] = ref

    def models_of(self, day: date) -> list[str]:
        """Those whose scoring of the day stands, in the order in which they first scored it."""
        models: dict[str, None] = {}
        for change in self.days.get(day, []):
            if change.rows and change.model:
                models[change.model] = None
            else:
                models = {name: None for name in models if change.model not in (None, name)}
        return list(models)

    def rows(self, days: Iterable[date]) -> Iterator[pl.DataFrame]:
        """Every row of these days with its status, some whole days at a time."""
        batch, height = [], 0
        for day in sorted(set(days) & self.days.keys()):
            batch.append(day)
            if (
                height := height + sum(change.rows.rows or 0 for change in self.days[day] if change.rows)
            ) > ROWS_AT_ONCE:
                yield self._rows(batch)
                batch, height = [], 0
        if batch:
            yield self._rows(batch)

    def _rows(self, days: list[date]) -> pl.DataFrame:
        changes = [(day, change) for day in days for change in self.days[day]]
        written = [change for _, change in changes if change.rows]
        parts = self.store.for_each(self.store.load, [change.rows for change in written if change.rows])
        rows = pl.concat([Recorded.build([]).drop(DERIVED), *parts], how="diagonal")
        rows = rows.with_columns(entry=np.repeat([change.number for change in written], list(map(len, parts))))
        # A row that a later entry repeats, to give it its outcome, keeps the time at which it was recorded.
        rows = rows.filter(pl.col("entry") == pl.max("entry").over(*UNIT, "as_of", "recorded_at"))
        rows = rows.join(_statuses(rows, changes), on=[*UNIT, "entry"], maintain_order="left")
        seen_until = {model: standard.seen_until for model, standard in self.standards.items()}
        trained = pl.col("day") <= pl.col("model").replace_strict(seen_until, default=None, return_dtype=pl.Date)
        rows = rows.with_columns(in_sample=trained.fill_null(pl.when("live").then(False)))
        known = [(day, series, self.outcomes[series].get(day)) for series in self.outcomes for day in days]
        outcomes = pl.DataFrame(known, Outcomes.dtypes(), orient="row")
        rows = rows.update(outcomes, on=["day", "series"], maintain_order="left") if known else rows
        first = list(Recorded.dtypes())
        return rows.sort("day", "as_of", "series", "entry", maintain_order=True).select(
            *first, pl.exclude(*first, "entry")
        )


def _statuses(rows: pl.DataFrame, changes: list[tuple[date, DayChange]]) -> pl.DataFrame:
    """For each unit and entry that has rows: what the next change to that unit made of them."""
    scored = rows.select(*UNIT, "entry").unique()
    emptied = [(day, change.model, series, change.number) for day, change in changes for series in change.emptied]
    ends = [(day, change.model, change.number, change.makes) for day, change in changes if change.rows is None]
    ended = (
        pl.DataFrame(ends, {"day": pl.Date, "only": pl.String, "entry": pl.Int64, "makes": pl.String}, orient="row")
        .join(scored.select(UNIT).unique(), on="day")
        .filter(pl.col("only").is_null() | (pl.col("only") == pl.col("model")))
    )
    covered = pl.concat([scored, pl.DataFrame(emptied, scored.schema, orient="row")])
    steps = pl.concat([covered.with_columns(makes=pl.lit("superseded")), ended.select(*UNIT, "entry", "makes")])
    return steps.sort("entry").select(*UNIT, "entry", status=pl.col("makes").shift(-1).over(UNIT).fill_null("current"))
