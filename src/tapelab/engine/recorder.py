"""A scoring's dealings with its market's record: what it goes on from, and what it adds."""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from tapelab.engine import keys
from tapelab.engine.graph import Graph
from tapelab.engine.promises import Promise, Stored, reference
from tapelab.errors import InputError
from tapelab.markets.landmarks import Landmarks
from tapelab.record.book import Record, Scoring
from tapelab.record.history import KeptInput, Standard
from tapelab.report.model import Section
from tapelab.results import Summary
from tapelab.schemas.records import Outcomes, Recorded, ScoredDays
from tapelab.schemas.table import DataFrame
from tapelab.store.files import digest_of
from tapelab.store.refs import Ref, from_json, to_json


class Kept(NamedTuple):
    """A piece of a day's input, which later scorings go on from."""

    day: date
    about: dict[str, Any]
    tables: Mapping[str, Any]  # promises, by name

    @property
    def digests(self) -> list[str]:
        return [reference(table).digest for table in self.tables.values()]


class Recorder:
    def __init__(self, graph: Graph, record: Record, model: Summary, landmarks: Landmarks) -> None:
        self.graph, self.store, self.record, self.model, self.landmarks = graph, graph.store, record, model, landmarks
        if (conflict := record.history.landmarks.conflict(landmarks)) and not record.simulated:
            raise InputError(
                f"The input is of another market than the record of {record.title}: {conflict}. Give it a --market of "
                "its own. If the last scoring's input was wrong, take that back with `tapelab record withdraw`."
            )
        record.take_over(str(model.model))

    def days(self) -> list[date]:
        """Those that this model has scored before."""
        return self.record.days(self.model.model)

    def kept(self) -> dict[str, Kept]:
        return {
            name: Kept(one.day, one.about, {table: self.promise(ref) for table, ref in one.files.items()})
            for name, one in self.record.history.kept.items()
        }

    def promise(self, stored: Any) -> Any:
        return Promise(Stored(self.store, stored))

    def add(
        self,
        standard: Standard,
        days: DataFrame[ScoredDays],
        predictions: pl.DataFrame,
        outcomes: DataFrame[Outcomes] | None = None,
        kept: Mapping[str, Kept] | None = None,
        dropped: Sequence[str] = (),
    ) -> DataFrame[Recorded]:
        """Give the current rows of the days that were scored, or that gained their outcomes."""

        def add(days: Ref, predictions: Ref, outcomes: Ref | None) -> Ref:
            scoring = Scoring(
                model=str(self.model.model),
                verdict=self.model.verdict,
                standard=standard.model_copy(update={"tested_until": self.model.data_end}),
                days=self.store.load(days),
                predictions=self.store.load(predictions),
                outcomes=self.store.load(outcomes) if outcomes else None,
                landmarks=self.landmarks.thinned(),
                kept=inputs,
                dropped=dropped,
            )
            return self.store.put_table("cache/records", self.record.add(scoring))

        self.graph.wait()  # a run whose steps fail records nothing
        inputs = {
            name: KeptInput(day=one.day, about=one.about, files={key: reference(one.tables[key]) for key in one.tables})
            for name, one in (kept or {}).items()
        }
        return self.graph.do("add_to_the_record", add, days=days, predictions=predictions, outcomes=outcomes)

    def section(self, rows: Ref) -> Section:
        from tapelab.record.judgement import judge
        from tapelab.record.section import record_section

        judged = judge(self.record.daily(), self.record.history.standards, self.model.model)
        return record_section(judged, self.store.load(rows))

    def remember(self, name: str, results: Mapping[str, Any]) -> None:
        """Keep steps' results in the cache, for this model and code. `name` covers all else that they depend on."""
        self.store.seal(self._memo(name), to_json({key: reference(result) for key, result in results.items()}))

    def recall(self, name: str) -> dict[str, Any] | None:
        """The remembered results, or None if the cache has lost any of them."""
        sealed = None if self.graph.executor.verify else self.store.unseal(self._memo(name))
        refs = from_json(sealed) if sealed else {}
        whole = refs and all(self.store.for_each(self.store.holds, refs.values()))
        return {key: self.promise(ref) for key, ref in refs.items()} if whole else None

    def _memo(self, name: str) -> str:
        return f"cache/checkpoints/{digest_of(f'{self._code} {self.model.model} {name}'.encode())}"

    @cached_property
    def _code(self) -> str:
        return keys.code_digest(f"tapelab.tasks.{self.record.study}", "")
