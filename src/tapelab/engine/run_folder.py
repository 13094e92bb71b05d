"""The folder that a run leaves: its report, summary, tables and model."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tapelab import folders
from tapelab.errors import InputError
from tapelab.params import FlowParams
from tapelab.report import page
from tapelab.report.model import Report
from tapelab.results import Summary, name_model, read_summary
from tapelab.schemas.inputs import InputChecks, RowCounts
from tapelab.store.files import Store
from tapelab.store.refs import Ref


@dataclass(frozen=True)
class RunFolder:
    store: Store
    report: Report
    tables: Mapping[str, Ref | Mapping[str, Ref]]
    rows_read: list[Ref]
    input_checks: list[Ref]
    model: Mapping[str, Ref]
    files: Mapping[str, Ref]  # any others, by their path in the folder

    def summary(self, about: Mapping[str, Any], scored_with: Summary | None) -> Summary:
        """`about` has the fields that the run itself knows. After scoring, the verdict is the model's own run's."""
        report, verdict = self.report, self.report.verdict
        own = {"counts": report.counts, "metrics": report.metrics, **about}
        if scored_with is not None:
            return scored_with.model_copy(update=own)
        assert verdict is not None, "a study's report has a verdict"
        return Summary(
            verdict=verdict.result,
            reason=verdict.reason,
            findings=verdict.findings,
            checks=verdict.checks,
            model=name_model({name: ref.digest for name, ref in self.model.items()}) if self.model else None,
            data_end=report.data_end,
            **own,
        )

    def write(self, params: FlowParams, summary: Summary) -> None:
        self._require_no_model_lost(params, summary)
        copies = {f"model/{name}": ref for name, ref in self.model.items()} | dict(self.files)
        for name, table in self.tables.items():
            if isinstance(table, Ref):
                copies[f"tables/{name}.parquet"] = table
            else:
                copies |= {f"tables/{name}.parquet/part-{n:07}.parquet": ref for n, ref in enumerate(table.values())}
        row_counts = RowCounts.concat(map(self.store.load, self.rows_read))
        checks = InputChecks.concat(map(self.store.load, self.input_checks))
        with folders.replacing(params.out, params.result_of(summary.study)) as folder:
            (folder / "tables").mkdir()
            for name, ref in copies.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(self.store.read(ref))
            row_counts.write_parquet(folder / "tables/rows_read.parquet")
            checks.write_parquet(folder / "tables/input_checks.parquet")
            html = page.render(self.report, summary, row_counts, checks)
            (folder / "report.html").write_text(html, encoding="utf-8")
            (folder / "summary.json").write_text(summary.model_dump_json(indent=2), encoding="utf-8")

    def _require_no_model_lost(self, params: FlowParams, summary: Summary) -> None:
        """A model gives way only to another, and one that has been judged only to one that has been judged too."""
        old = None
        with suppress(InputError):
            old = read_summary(params.out)
        if old is None or old.model in (None, summary.model) or not (params.out / "model").exists():
            return
        if summary.model is None or (summary.verdict == "too-little-data" and old.verdict != summary.verdict):
            raise InputError(
                f"{params.out} holds a model, and this run has too little data to replace it, so the folder is as it "
                f"was. Check the inputs, --start and --end, or give --out another folder. {summary.reason}"
            )
