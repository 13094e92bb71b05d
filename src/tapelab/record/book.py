"""A market's record of predictions. A scoring reads and writes only its own days."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from functools import cached_property

import polars as pl

from tapelab.errors import InputError
from tapelab.markets.landmarks import Landmarks
from tapelab.markets.names import title_of
from tapelab.record.daily import daily_sums
from tapelab.record.history import DERIVED, UNIT, Change, History, KeptInput, Standard
from tapelab.record.journals import journal_of, recorded_markets
from tapelab.record.migration import guessed_markets, migrate
from tapelab.schemas.records import Recorded
from tapelab.store.files import Store

LIVE_WITHIN = timedelta(days=1)
SAME_PROBABILITY = 1e-4  # two devices round differently
STAMPS = ["live", "recorded_at"]


@dataclass(frozen=True)
class Scoring:
    model: str
    verdict: str
    standard: Standard
    days: pl.DataFrame  # `ScoredDays`
    predictions: pl.DataFrame  # `Predictions`, with the study's own columns
    outcomes: pl.DataFrame | None = None  # `Outcomes`
    landmarks: Landmarks | None = None
    kept: Mapping[str, KeptInput] = field(default_factory=dict)
    dropped: Sequence[str] = ()


def markets_with_records(store: Store, study: str) -> list[tuple[str, bool]]:
    """Each market's name, and whether the record is its simulated one."""
    migrate(store, study)
    return recorded_markets(store, study)


def find_record(store: Store, study: str, market: str | None = None, simulated: bool | None = None) -> "Record":
    """The one that a person means: by default the only real one, or failing that the only simulated one."""
    every = markets_with_records(store, study)
    fitting = [one for one in every if market in (None, one[0]) and simulated in (None, one[1])]
    fitting = [one for one in fitting if not one[1]] or fitting
    if len(fitting) != 1:
        names = ", ".join(name + " (simulated)" * is_simulated for name, is_simulated in every) or "no market"
        raise InputError(f"{store.root} has {study} records of {names}{'; name one with --market' * bool(every)}")
    return Record(store, study, *fitting[0])


class Record:
    """Simulated rows have a record of their own, beside their market's."""

    def __init__(self, store: Store, study: str, market: str, simulated: bool = False) -> None:
        self.store, self.study, self.market, self.simulated = store, study, market, simulated
        self.journal = journal_of(store, study, market, simulated)

    @property
    def title(self) -> str:
        return title_of(self.study, self.market, self.simulated)

    @cached_property
    def history(self) -> History:
        migrate(self.store, self.study)
        return History(self.store, self.journal)

    def days(self, model: str | None = None) -> list[date]:
        """Those whose scoring stands, by any model or by this one."""
        models = {day: self.history.models_of(day) for day in sorted(self.history.days)}
        return [day for day in models if (model in models[day] if model else models[day])]

    def daily(self) -> pl.DataFrame:
        """The sums of each day and model, from which the record is judged."""
        return daily_sums(self.history, self.journal.folder)

    def batches(
        self, start: date | None = None, end: date | None = None, every: bool = False
    ) -> Iterator[pl.DataFrame]:
        """The current rows, or with `every` the superseded and withdrawn ones too, some days at a time."""
        days = [day for day in self.history.days if (start or day) <= day <= (end or day)]
        return (rows if every else rows.filter(status="current") for rows in self.history.rows(days))

    def rows(self, start: date | None = None, end: date | None = None, every: bool = False) -> pl.DataFrame:
        return pl.concat([Recorded.build([]), *self.batches(start, end, every)], how="diagonal")

    def add(self, scoring: Scoring) -> pl.DataFrame:
        """Record the days that the model had not seen. Give their current rows, and those that gained an outcome."""
        now, history, unseen = datetime.now(UTC), self.history, pl.col("day") > scoring.standard.seen_until
        units = scoring.days.filter(unseen).with_columns(model=pl.lit(scoring.model))
        rows = scoring.predictions.filter(unseen).with_columns(
            model=pl.lit(scoring.model),
            model_verdict=pl.lit(scoring.verdict),
            live=pl.col("as_of") >= now - LIVE_WITHIN,
            simulated=pl.lit(self.simulated),
            recorded_at=pl.lit(now, pl.Datetime("ns", "UTC")),
        )
        days = set(units["day"])
        before = self._current(days).drop(DERIVED).join(units, on=UNIT, how="semi")
        rows = _with_first_stamps(rows, before)
        changed = _changed_days(rows, before) | (days - set(self.days(scoring.model)))
        emptied = units.join(rows, on=UNIT, how="anti").join(before, on=UNIT, how="semi")
        kept = {name: one for name, one in scoring.kept.items() if not one.is_same(history.kept.get(name))}
        dropped = [name for name in scoring.dropped if name not in scoring.kept]
        corrected = {history.kept[name].day for name in [*kept, *dropped] if name in history.kept} & days
        change = Change(
            event="scored",
            superseded={day: [one for one in history.models_of(day) if one != scoring.model] for day in corrected},
            at=now,
            model=scoring.model,
            standards={}
            if history.standards.get(scoring.model) == scoring.standard
            else {scoring.model: scoring.standard},
            emptied=dict(emptied.group_by("day").agg("series").rows()),
            outcomes=self._new_outcomes(scoring.outcomes),
            landmarks=scoring.landmarks,
            kept={name: one.model_copy(update={"files": {}}) for name, one in kept.items()},
            dropped=dropped,
        )
        if changed or change.standards or change.outcomes or change.kept or change.dropped:
            by_day = rows.partition_by("day", as_dict=True)
            files = {
                f"rows/{day}": self.store.put_table(self.journal.folder, by_day.get((day,), rows.clear()))
                for day in sorted(changed)
            }
            files |= {f"input/{name}/{table}": one.files[table] for name, one in kept.items() for table in one.files}
            history.apply(self.journal.add(change.model_dump(mode="json", exclude_defaults=True), files))
        settled = self._current({day for by_day in change.outcomes.values() for day in by_day} - days)
        own = self._current(days).join(units.drop("model"), on=["day", "series"], how="semi", maintain_order="left")
        return pl.concat([settled, own], how="diagonal").sort("day", maintain_order=True)

    def withdraw(self, start: date, end: date, model: str | None = None) -> list[date]:
        """Mark the scorings of these days as withdrawn. With no `model`, the input kept of them goes too."""
        with self.store.turn_at(self.journal.folder):
            days = [day for day in self.days(model) if start <= day <= end]
            dropped = [name for name, one in self.history.kept.items() if start <= one.day <= end and not model]
            if not (days or dropped):
                by = f" by the model {model}" if model else ""
                raise InputError(f"the record of {self.title} has no scoring{by} from {start} to {end}")
            change = Change(
                event="withdrawn",
                at=datetime.now(UTC),
                model=model,
                withdrawn=days,
                dropped=dropped,
                landmarks=Landmarks(),
            )
            self.history.apply(self.journal.add(change.model_dump(mode="json", exclude_defaults=True)))
        return days

    def take_over(self, model: str) -> None:
        """Bring a model's rows of format 1 here, if the migration could only guess their market and guessed another."""
        if model in self.history.standards or self.days(model):
            return
        guesses = [one for one in guessed_markets(self.store, self.study, model) if one[1] == self.simulated]
        other = Record(self.store, self.study, *guesses[0]) if len(guesses) == 1 else self
        if model not in other.history.standards and (days := other.days(model)):
            changes = ((day, change) for day in days for change in other.history.days[day] if change.model == model)
            files = {f"rows/{day}": change.rows for day, change in changes if change.rows}
            moved = Change(event="migrated", at=datetime.now(UTC), model=model)
            self.history.apply(self.journal.add(moved.model_dump(mode="json", exclude_defaults=True), files))
            taken = moved.model_copy(update={"event": "withdrawn", "withdrawn": days})
            other.journal.add(taken.model_dump(mode="json", exclude_defaults=True))

    def _current(self, days: set[date]) -> pl.DataFrame:
        current = (rows.filter(status="current") for rows in self.history.rows(days))
        return pl.concat([Recorded.build([]), *current], how="diagonal")

    def _new_outcomes(self, outcomes: pl.DataFrame | None) -> dict[str, dict[date, str]]:
        news: dict[str, dict[date, str]] = {}
        for day, series, outcome in [] if outcomes is None else outcomes.iter_rows():
            if self.history.outcomes.get(series, {}).get(day) != outcome:
                news.setdefault(series, {})[day] = outcome
        return news


def _with_first_stamps(rows: pl.DataFrame, before: pl.DataFrame) -> pl.DataFrame:
    """A scoring that repeats all that was said of a unit only adds to it, so those rows keep their time of recording.

    Any other supersedes the unit whole, and all its rows are new.
    """
    nth = pl.col("probability").rank("ordinal").over(*UNIT, "as_of").alias("nth")
    key = [*UNIT, "as_of", "nth", "prediction"]
    rows = rows.with_columns(nth)
    paired = before.with_columns(nth).join(rows.select(*key, again="probability"), on=key, how="left")
    repeated = ((pl.col("again") - pl.col("probability")).abs() <= SAME_PROBABILITY).fill_null(False)
    standing = paired.filter(repeated.all().over(UNIT)).select(*key, "probability", *STAMPS)
    return rows.update(standing, on=key, maintain_order="left").drop("nth")


def _changed_days(rows: pl.DataFrame, before: pl.DataFrame) -> set[date]:
    both = pl.concat([rows, before], how="diagonal")
    return set(both.filter(both.is_unique())["day"])
