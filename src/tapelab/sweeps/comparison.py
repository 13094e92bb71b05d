"""Finished runs side by side, with a verdict that allows for all of them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import fill
from typing import Any

import polars as pl
from pydantic import BaseModel

from tapelab import folders
from tapelab.errors import InputError
from tapelab.report.page import HEADINGS
from tapelab.results import FinishedRun, Summary, load_run
from tapelab.statistics.findings import Finding, Result, is_found
from tapelab.statistics.multiplicity import across_runs
from tapelab.sweeps.grid import COMPARISON

FORMAT = 1
NO_DIFFERENCE = ("out", "store")


class ComparedFinding(BaseModel):
    """A finding as its run made it, and whether it holds among all that were tried."""

    alone: Finding
    p: float | None  # allowing for the other runs, and no less than among its store's variants
    found: bool | None


class ComparedRun(BaseModel):
    name: str
    folder: str
    study: str
    market: str
    simulated: bool
    differs: dict[str, str]  # its value of each parameter on which the runs disagree
    variants: int | None  # that its store had judged on its test days
    findings: dict[str, ComparedFinding]


class ComparisonSummary(BaseModel):
    """The summary.json of a sweep or a comparison."""

    format: int = FORMAT
    verdict: Result
    reason: str
    runs: list[ComparedRun]

    @property
    def simulated(self) -> bool:
        return any(run.simulated for run in self.runs)

    @property
    def message(self) -> str:
        return f"{'Simulated input. ' * self.simulated}{HEADINGS[self.verdict]}. {self.reason}"

    def table(self) -> pl.DataFrame:
        """A row for each run. Each finding has its result and p among all the runs, its own p, and its effect."""
        rows = []
        for run in self.runs:
            row: dict[str, Any] = {"run": run.name, **run.differs}
            for name, one in run.findings.items():
                figures = {"found": one.found, "p": one.p, "p_alone": one.alone.p}
                figures |= one.alone.model_dump(include={"effect", "low", "high"})
                row |= {f"{name}_{figure}": value for figure, value in figures.items()}
            rows.append(row | {"folder": run.folder})
        return pl.DataFrame(rows, infer_schema_length=None)


@dataclass(frozen=True, repr=False)
class Comparison:
    """The folder that `sweep` or `compare` left."""

    folder: Path
    summary: ComparisonSummary

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def runs(self) -> dict[str, FinishedRun]:
        return {run.name: load_run(run.folder) for run in self.summary.runs}

    def table(self) -> pl.DataFrame:
        return self.summary.table()

    def __repr__(self) -> str:
        return f"{fill(f'{self.summary.verdict}. {self.summary.reason}', 100)}\nreport: {self.report}"


def compare(runs: Sequence[Path | str | FinishedRun], out: Path | str = "out/compare") -> Comparison:
    """Write one page on finished runs: `compare(["runs/es", "runs/es-cheap"], out="runs/both")`."""
    from tapelab.sweeps.page import render

    loaded = [run if isinstance(run, FinishedRun) else load_run(run) for run in runs]
    summary, folder = judge_runs(_named(loaded)), Path(out).expanduser().absolute()
    with folders.replacing(folder, COMPARISON) as staging:
        (staging / "tables").mkdir()
        summary.table().write_parquet(staging / "tables/runs.parquet")
        (staging / "report.html").write_text(render(summary, folder), encoding="utf-8")
        (staging / "summary.json").write_text(summary.model_dump_json(indent=2), encoding="utf-8")
    return Comparison(folder, summary)


def judge_runs(runs: Mapping[str, FinishedRun]) -> ComparisonSummary:
    summaries = {name: run.summary for name, run in runs.items()}
    adjusted, differing = across_runs({name: one.findings for name, one in summaries.items()}), _differences(summaries)
    compared = []
    for name, summary in summaries.items():
        in_store = summary.variants.p if summary.variants else {}
        p = {finding: max(value, in_store.get(finding, 0)) for finding, value in adjusted[name].items()}
        findings = {
            finding: ComparedFinding(alone=one, p=p.get(finding), found=is_found(p[finding]) if finding in p else None)
            for finding, one in summary.findings.items()
        }
        about = summary.model_dump(include={"study", "market", "simulated"})
        about |= {"variants": summary.variants.count if summary.variants else None, "differs": differing[name]}
        compared.append(ComparedRun(name=name, folder=str(runs[name].folder), findings=findings, **about))
    main = [one.found for run in compared for one in run.findings.values() if one.alone.main]
    verdict: Result = "signal" if True in main else "no-signal" if False in main else "too-little-data"
    return ComparisonSummary(verdict=verdict, reason=_reason(compared), runs=compared)


def _named(runs: list[FinishedRun]) -> dict[str, FinishedRun]:
    """Each once, by as much of its path as tells it from the others."""
    distinct = {run.folder.resolve(): run for run in runs}
    if not distinct:
        raise InputError("name the folders of the runs to compare")
    for run in runs:
        if "model" in run.summary.provenance.parameters:
            raise InputError(f"{run.folder} holds scores; compare the runs that made their models")
    parent = os.path.commonpath([folder.parent for folder in distinct])
    return {folder.relative_to(parent).as_posix(): run for folder, run in distinct.items()}


def _differences(summaries: Mapping[str, Summary]) -> dict[str, dict[str, str]]:
    """Input that has changed under the same paths shows as a digest of its files."""
    values: dict[str, dict[str, str]] = {}
    for name, summary in summaries.items():
        parameters = {key: one for key, one in summary.provenance.parameters.items() if key not in NO_DIFFERENCE}
        named = {"study": summary.study} | parameters | {"market": summary.market}
        values[name] = {key: _text(value) for key, value in named.items()}
    keys = dict.fromkeys(key for row in values.values() for key in row)
    differing = [key for key in keys if len({row[key] for row in values.values() if key in row}) > 1]
    digests: dict[str, set[str]] = {}
    for summary in summaries.values():
        for location, digest in summary.provenance.inputs.items():
            digests.setdefault(location, set()).add(digest)
    if changed := [location for location, versions in digests.items() if len(versions) > 1]:
        differing.append(key := f"SHA-256 of {Path(changed[0]).name}")
        for name, summary in summaries.items():
            values[name][key] = summary.provenance.inputs.get(changed[0], "")[:8]
    return {name: {key: row.get(key, "") for key in differing} for name, row in values.items()}


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return "" if value is None or value == {} else f"{value:.12g}" if isinstance(value, float) else str(value)


def _reason(runs: list[ComparedRun]) -> str:
    """Only a finding that holds among all the runs is named with its run."""
    tested = [run for run in runs if any(one.found is not None for one in run.findings.values())]
    if not tested:
        return "No run had the data to test a finding."
    among = f"Allowing for the {len(tested):,} runs that tested something" if len(tested) > 1 else "With one run tested"
    if (most := max(run.variants or 0 for run in runs)) > len(tested):
        among += f", and for as many as {most:,} variants on their test days"
    holding: dict[str, list[str]] = {}
    for run in runs:
        for name in (name for name, one in run.findings.items() if one.found):
            holding.setdefault(name, []).append(run.name)
    clauses = [
        f"the finding {name} holds in {', '.join(names) if len(names) <= 3 else f'{len(names):,} runs'}"
        for name, names in holding.items()
    ]
    lucky = sum(any(one.alone.found and not one.found for one in run.findings.values()) for run in runs)
    luck = f" What {lucky:,} of the runs found alone may be luck." * bool(lucky)
    return f"{among}, {'; '.join(clauses) or 'no finding holds'}.{luck}"
