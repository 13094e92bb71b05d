"""One run of a study: its store, what it read and did, and the folder that it leaves."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from tapelab import folders, sources
from tapelab.params import FlowParams
from tapelab.report import page
from tapelab.report.model import Report
from tapelab.report.record import record_section
from tapelab.results import Provenance, Summary, name_model, read_model
from tapelab.schemas.inputs import RowCounts
from tapelab.schemas.table import Table
from tapelab.sources import SourceFile
from tapelab.store import records
from tapelab.store.files import Store
from tapelab.store.refs import Output, Ref
from tapelab.store.state import Journal
from tapelab.tasks import keys
from tapelab.tasks.dispatch import CORES

if TYPE_CHECKING:
    from tapelab.tasks.step import Step


class Run:
    def __init__(self, study: str, params: FlowParams) -> None:
        self.study, self.params = study, params
        folders.require_writable(params.out, params.result_of(study))
        self.store = Store(params.store)
        self.store.open()
        self.row_counts: list[Ref] = []  # of RowCounts, for the report
        self.report: Report | None = None  # once finished
        self.pages: list[str] = []  # the report and the files beside it that it may link to
        self._files: dict[str, SourceFile] = {}
        self._steps: dict[str, Counter[str]] = defaultdict(Counter)
        self._seconds: dict[str, float] = defaultdict(float)
        self._modules: set[str] = set()
        self._model: Summary | None = None
        self._record: pl.DataFrame | None = None

    def sources(self, paths: Iterable[str]) -> list[SourceFile]:
        with ThreadPoolExecutor(CORES) as threads:  # a new file is read whole, for its digest
            files = list(threads.map(self.store.source, sources.find(paths)))
        self._files |= {file.location: file for file in files}
        return files

    def load(self, ref: Ref, kind: Any = Any) -> Any:
        """A small output, for the flow to decide on."""
        return self.store.load(ref, kind)

    def count(self, step: "Step", ran: int, cached: int, seconds: float) -> None:
        self._seconds[step.name] += seconds
        self._steps[step.name].update(run=ran, cached=cached)
        self._modules.update(step.modules)

    def saved_model(self, folder: Path) -> dict[str, Ref]:
        """The files of a run folder's model/, copied into the store so that any worker can read them."""
        self._model, files = read_model(folder, self.study)
        return {name: self.store.put("cache/models", Path(name).suffix, data) for name, data in files.items()}

    def record(self, predictions: Ref, outcomes: Ref | None = None) -> None:
        """Add the saved model's `Predictions` and any `Outcomes` to the study's record, which the run then shows."""
        assert self._model is not None, "record() follows saved_model()"
        name, verdict = str(self._model.model), self._model.verdict
        known = self.load(outcomes) if outcomes else None
        made = self.load(predictions)
        self._record = records.append(self.store, self.study, made, name, verdict, known, self._simulated())

    def empty(self, schema: type[Table]) -> Ref:
        """A table with no rows, so that a run with too little data leaves the same files as any other."""
        return self.store.put_table("cache/empty", schema.build([]))

    def remember(self, files: Mapping[str, Ref]) -> None:
        """Keep small outputs for later runs of the study, in place of any of the same names."""
        kept = self.recall()
        if new := {name: ref for name, ref in files.items() if name not in kept or kept[name].digest != ref.digest}:
            Journal(self.store, f"carried/{self.study}").add(files=new)

    def recall(self, prefix: str = "") -> dict[str, Ref]:
        kept = Journal(self.store, f"carried/{self.study}").latest_files()
        return {name: kept[name] for name in sorted(kept) if name.startswith(prefix)}

    def finish(
        self,
        report: Ref,
        tables: Mapping[str, Output],
        model: Mapping[str, Ref] | None = None,
        files: Mapping[str, Ref] | None = None,
    ) -> Summary:
        """Leave the run folder. `files` are further files, by their path in it."""
        self.report = shown = self.store.load(report, Report)
        if self._record is not None:
            shown.sections.append(record_section(self._record))
            tables = {**tables, "record": self.store.put_table("cache/records", self._record)}
        self.pages = ["report.html", *(files or {})]
        summary = self._summary(shown, model or {})
        copies = {f"model/{name}": ref for name, ref in (model or {}).items()} | dict(files or {})
        for name, table in tables.items():
            parts = table.values() if isinstance(table, dict) else []
            copies |= {f"tables/{name}.parquet/part-{number:07}.parquet": ref for number, ref in enumerate(parts)}
            if isinstance(table, Ref):
                copies[f"tables/{name}.parquet"] = table
        row_counts = pl.concat([RowCounts.build([]), *map(self.load, self.row_counts)])
        with folders.replacing(self.params.out, self.params.result_of(self.study)) as folder:
            (folder / "tables").mkdir()
            for name, ref in copies.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(self.store.read(ref))
            row_counts.write_parquet(folder / "tables/rows_read.parquet")
            (folder / "report.html").write_text(page.render(shown, summary, row_counts), encoding="utf-8")
            (folder / "summary.json").write_text(summary.model_dump_json(indent=2), encoding="utf-8")
        return summary

    def _summary(self, report: Report, model: Mapping[str, Ref]) -> Summary:
        found: dict[str, Any] = {
            "counts": report.counts,
            "metrics": report.metrics,
            "provenance": self._provenance(report),
        }
        if self._model is not None:
            return self._model.model_copy(update=found | {"simulated": self._simulated()})
        assert report.verdict is not None, "a study's report has a verdict"
        return Summary(
            study=self.study,
            verdict=report.verdict.result,
            reason=report.verdict.reason,
            findings=report.verdict.findings,
            checks=report.verdict.checks,
            simulated=self._simulated(),
            model=name_model({name: ref.digest for name, ref in model.items()}) if model else None,
            data_end=report.data_end,
            **found,
        )

    def _simulated(self) -> bool:
        from_simulation = self._model is not None and self._model.simulated
        return from_simulation or any(folders.is_simulated(Path(location)) for location in self._files)

    def _provenance(self, report: Report) -> Provenance:
        return Provenance(
            inputs={location: file.digest for location, file in self._files.items()},
            parameters=self.params.model_dump(mode="json"),
            versions={"tapelab": metadata.version("tapelab")} | keys.versions(tuple(sorted(self._modules))),
            seed=getattr(self.params, "seed", None),
            device=report.device,
            steps_run=sum(counts["run"] for counts in self._steps.values()),
            steps_cached=sum(counts["cached"] for counts in self._steps.values()),
            steps={name: dict(counts) for name, counts in self._steps.items()},
            seconds={name: round(seconds, 3) for name, seconds in self._seconds.items()},
            finished=datetime.now(UTC),
        )
