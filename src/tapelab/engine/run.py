"""One run of a study: its store, its graph, and the work around its steps, from its files to its folder."""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from tapelab import folders, sources
from tapelab.engine import artifacts, keys
from tapelab.engine.batches import CORES
from tapelab.engine.graph import Graph
from tapelab.engine.promises import Promise, Stored, reference
from tapelab.engine.run_folder import RunFolder
from tapelab.params import FlowParams
from tapelab.readers.combine import Account
from tapelab.report.model import Report
from tapelab.results import Provenance, Summary, read_model
from tapelab.retries import retrying
from tapelab.schemas.records import Outcomes, Predictions, Record
from tapelab.schemas.table import DataFrame, Table
from tapelab.sources import SourceFile
from tapelab.store import records
from tapelab.store.files import Store
from tapelab.store.refs import Ref
from tapelab.store.state import Journal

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
        self._model: Summary | None = None

    @contextmanager
    def going(self) -> Iterator["Run"]:
        with self.store.in_use(), self.graph.gpu_pool or nullcontext(), self.graph.running():
            yield self

    def sources(self, paths: Iterable[str]) -> list[SourceFile]:
        with ThreadPoolExecutor(CORES) as threads:  # a new file is read whole, for its digest
            files = retrying(lambda: list(threads.map(self.store.source, sources.find(paths))))
        self._files |= {file.location: file for file in files}
        return files

    def saved_model(self, folder: Path) -> Mapping[str, bytes]:
        """The files of a run folder's model/, copied into the store so that any worker can read them."""
        self._model, files = read_model(folder, self.study)
        put = self.store.put
        return self.graph.do("open_saved_model", lambda: {name: put("cache/models", "", files[name]) for name in files})

    def record(self, made: DataFrame[Predictions], known: DataFrame[Outcomes] | None = None) -> DataFrame[Record]:
        """Add the saved model's predictions and any outcomes to the study's record, and give the whole record."""

        def append(made: Ref, known: Ref | None) -> Ref:
            assert self._model is not None, "record() follows saved_model()"
            store, name, verdict = self.store, str(self._model.model), self._model.verdict
            outcomes = store.load(known) if known else None
            whole = records.append(store, self.study, store.load(made), name, verdict, outcomes, simulated)
            return store.put_table("cache/records", whole)

        simulated = self._simulated()
        return self.graph.do("add_to_the_record", append, made=made, known=known)

    def empty(self, schema: type[Schema]) -> DataFrame[Schema]:
        """A table with no rows, so that a run with too little data leaves the same files as any other."""
        return Promise(Stored(self.store, self.store.put_table("cache/empty", schema.build([]))))  # type: ignore[return-value]

    def remember(self, tables: Mapping[str, pl.DataFrame]) -> None:
        """Keep small tables for later runs of the study, in place of any of the same names."""
        self.graph.wait()  # a run whose steps fail keeps nothing
        journal = Journal(self.store, f"carried/{self.study}")
        kept, refs = journal.latest_files(), {name: reference(table) for name, table in tables.items()}
        if new := {name: ref for name, ref in refs.items() if name not in kept or kept[name].digest != ref.digest}:
            journal.add(files=new)

    def recall(self, prefix: str, schema: type[Schema]) -> dict[str, DataFrame[Schema]]:
        """The remembered tables whose names start with `prefix`, by the rest of their names."""
        kept = sorted(Journal(self.store, f"carried/{self.study}").latest_files().items())
        tables: dict[str, Any] = {name: Promise(Stored(self.store, ref)) for name, ref in kept}
        return {name.removeprefix(prefix): table for name, table in tables.items() if name.startswith(prefix)}

    def finish(
        self,
        report: Report,
        tables: Tables,
        accounts: list[Account],
        model: Mapping[str, object] | None = None,
        files: Mapping[str, bytes] | None = None,
    ) -> Summary:
        """Leave the run folder. `files` are further files, by their path in it. A table `record` is also summed up."""

        def write(report: Ref, **references: Any) -> tuple[Summary, Report]:
            folder = RunFolder(self.store, self.store.load(report, Report), **references)
            summary = folder.summary(self.study, self._model, self._simulated(), self._provenance(folder.report))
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
        from_simulation = self._model is not None and self._model.simulated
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
