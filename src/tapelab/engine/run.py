"""One run of a study: its store, its graph, and the work around its steps, from its files to its folder."""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from datetime import UTC, datetime
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from tapelab import folders, sources
from tapelab.engine import artifacts, keys
from tapelab.engine.batches import CORES
from tapelab.engine.graph import Graph
from tapelab.engine.promises import Promise, Stored, reference
from tapelab.engine.recorder import Recorder
from tapelab.engine.run_folder import RunFolder
from tapelab.errors import InputError
from tapelab.markets.landmarks import Landmarks
from tapelab.markets.names import UNNAMED
from tapelab.params import FlowParams
from tapelab.readers.combine import Account
from tapelab.record.book import Record
from tapelab.report.model import Report
from tapelab.results import Provenance, Summary, read_model, require_same_market
from tapelab.retries import retrying
from tapelab.schemas.table import DataFrame, Table
from tapelab.sources import SourceFile
from tapelab.store.files import Store
from tapelab.store.refs import Ref
from tapelab.store.variants import with_variants

Schema = TypeVar("Schema", bound=Table)
Tables = Mapping[str, pl.DataFrame | Mapping[Any, pl.DataFrame]]  # by name: a table, or its partitions


class Run:
    """Steps are called within `with Run(...).going() as run`. With `verify`, no cached file is trusted unread."""

    def __init__(self, study: str, params: FlowParams, verify: bool = False) -> None:
        self.study, self.params, self.store = study, params, Store(params.store)
        folders.require_writable(params.out, params.result_of(study))
        self.store.open()
        self.graph = Graph(self.store, verify)
        self._files: dict[str, SourceFile] = {}
        self.market = params.market or params.default_market() or UNNAMED
        self.model: Summary | None = None  # of the run that made the model which this one scores with
        self._landmarks, self._another_product = Landmarks(), False
        self._held = ExitStack()

    @contextmanager
    def going(self) -> Iterator["Run"]:
        with self._held, self.store.in_use(), self.graph.gpu_pool or nullcontext(), self.graph.running():
            yield self

    def sources(self, paths: Iterable[str]) -> list[SourceFile]:
        with ThreadPoolExecutor(CORES) as threads:  # a new file is read whole, for its digest
            files = retrying(lambda: list(threads.map(self.store.source, sources.find(paths))))
        self._files |= {file.location: file for file in files}
        return files

    def saved_model(self, folder: Path) -> Mapping[str, bytes]:
        """The files of a run folder's model/, copied into the store so that any worker can read them."""
        self.model, files = read_model(folder, self.study)
        self.market = self.params.market or self.model.market
        put = self.store.put
        return self.graph.do("open_saved_model", lambda: {name: put("cache/models", "", files[name]) for name in files})

    def recognise(self, landmarks: Landmarks, name: str | None = None, another_product: bool = False) -> None:
        """Note which market the input shows, and refuse it if it is plainly not the saved model's.

        A study takes its `name` if the parameters give none. A scoring does so for `another_product`, which the user
        has asked for.
        """
        self._landmarks = landmarks
        if name and not self.params.market and (another_product or (self.model is None and self.market == UNNAMED)):
            self.market = name
        self._another_product = another_product
        if self.model and not another_product and (conflict := self.model.landmarks.conflict(landmarks)):
            raise InputError(f"The input is of another market than the model {self.model.model}: {conflict}.")

    @cached_property
    def recorder(self) -> Recorder:
        """The market's record, once the input is read. Other scorings of the market wait until this one ends."""
        assert self.model is not None, "a recorder follows saved_model()"
        if not self._another_product:
            require_same_market(self.model, self.market)
        record = Record(self.store, self.study, self.market, self._simulated())
        self._held.enter_context(self.store.turn_at(record.journal.folder))
        return Recorder(self.graph, record, self.model, self._landmarks)

    def empty(self, schema: type[Schema]) -> DataFrame[Schema]:
        """A table with no rows, so that a run with too little data leaves the same files as any other."""
        return Promise(Stored(self.store, self.store.put_table("cache/empty", schema.build([]))))  # type: ignore[return-value]

    def finish(
        self,
        report: Report,
        tables: Tables,
        accounts: list[Account],
        model: Mapping[str, object] | None = None,
        files: Mapping[str, bytes] | None = None,
    ) -> Summary:
        """Leave the run folder. `files` are further files, by their path in it."""

        def write(report: Ref, **references: Any) -> tuple[Summary, Report]:
            folder = RunFolder(self.store, self.store.load(report, Report), **references)
            if "record" in tables:
                folder.report.sections.append(self.recorder.section(references["tables"]["record"]))
            about = {"study": self.study, "market": self.market, "simulated": self._simulated()}
            about |= {"landmarks": self._landmarks.thinned(), "provenance": self._provenance(folder.report)}
            summary = folder.summary(about, self.model)
            summary = with_variants(self.store, summary, self.params, folder.report.test_days)
            folder.write(self.params, summary)
            return summary, folder.report

        self.graph.wait()
        parts: dict[str, Any] = {"tables": tables, "model": model or {}, "files": files or {}}
        parts |= {"rows_read": [one.rows for one in accounts], "input_checks": [one.checks for one in accounts]}
        summary, shown = reference(self.graph.do("write_the_run_folder", write, report=report, **parts))
        if artifacts.in_flow_run():
            artifacts.publish(summary, shown, self.params.out, ["report.html", *(files or {})])
        return summary

    def step_counts(self) -> dict[str, dict[str, int]]:
        """How many calls of each finished step ran, and how many were reused."""
        counts: dict[str, dict[str, int]] = {}
        for node in filter(lambda node: node.step, self.graph.nodes):
            (outputs, done), total = node.outcome.result(), counts.setdefault(node.name, {"run": 0, "cached": 0})
            total.update(run=total["run"] + done, cached=total["cached"] + len(outputs) - done)
        return counts

    def _simulated(self) -> bool:
        from_simulation = self.model is not None and self.model.simulated
        return from_simulation or any(folders.is_simulated(Path(location)) for location in self._files)

    def _provenance(self, report: Report) -> Provenance:
        steps, nodes = self.step_counts(), self.graph.nodes
        libraries = {item for node in nodes if node.step for item in keys.versions(node.step.module).items()}
        return Provenance(
            inputs={location: file.digest for location, file in self._files.items()},
            parameters=self.params.model_dump(mode="json"),
            versions={"tapelab": metadata.version("tapelab")} | dict(sorted(libraries)),
            seed=getattr(self.params, "seed", None),
            device=report.device,
            steps_run=sum(counts["run"] for counts in steps.values()),
            steps_cached=sum(counts["cached"] for counts in steps.values()),
            steps=steps,
            seconds={name: round(sum(node.seconds for node in nodes if node.name == name), 3) for name in steps},
            finished=datetime.now(UTC),
        )
