"""A run folder's summary, and reading a finished run back."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from textwrap import fill
from typing import Any

import polars as pl
from pydantic import BaseModel, Field, ValidationError, model_validator

from tapelab import folders
from tapelab.errors import InputError
from tapelab.formats import require_known_format
from tapelab.imports import resolve
from tapelab.markets.landmarks import Landmarks
from tapelab.markets.names import UNNAMED, title_of
from tapelab.statistics.findings import Check, Finding, Result
from tapelab.statistics.multiplicity import Variants

FORMAT = 1


class Provenance(BaseModel):
    inputs: dict[str, str]  # each file's SHA-256
    parameters: dict[str, Any]
    versions: dict[str, str]
    seed: int | None
    device: str
    steps_run: int
    steps_cached: int
    steps: dict[str, dict[str, int]]  # the same two numbers for each step
    seconds: dict[str, float] = {}  # that the flow waited for each step
    finished: datetime


class Summary(BaseModel):
    """summary.json. After scoring, the verdict is the one that the model earned in its own run."""

    format: int = FORMAT
    study: str
    market: str
    verdict: Result
    reason: str
    findings: dict[str, Finding] = {}  # empty in the folders of version 0.1.0
    variants: Variants | None = None  # null if no finding could be tested, and in the folders of version 0.1.0
    checks: list[Check]  # those of the main findings
    simulated: bool
    model: str | None  # names the model by its content
    data_end: date | None  # the last day of data behind the model and its verdict
    counts: dict[str, int]
    metrics: dict[str, float | None]
    landmarks: Landmarks = Field(Landmarks(), repr=False)  # of the input
    provenance: Provenance = Field(repr=False)

    @model_validator(mode="before")
    @classmethod
    def name_the_market(cls, fields: Any) -> Any:
        """A summary of version 0.1.0 has no market, and gets the one that its parameters would give today."""
        match fields:
            case {"study": study, "provenance": {"parameters": dict(parameters)}} if "market" not in fields:
                product = str(parameters.get("root") or parameters.get("instrument") or "").upper()
                return fields | {"market": "us-equities" if study == "bellwether" else product or UNNAMED}
        return fields

    @property
    def title(self) -> str:
        return title_of(self.study, self.market, self.simulated)


@dataclass(frozen=True, repr=False)
class FinishedRun:
    """A run folder. It needs neither the store nor the input."""

    folder: Path
    summary: Summary

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def tables(self) -> list[str]:
        return _table_names(self.folder)

    def table(self, name: str) -> pl.DataFrame:
        return self.scan(name).collect()

    def scan(self, name: str) -> pl.LazyFrame:
        """For a table that is too large for memory."""
        return scan_table(self.folder, name)

    @cached_property
    def model(self) -> Any:
        """The study's `SavedModel`: its card, `predict`, and its library's own objects, as `score` loads them."""
        _, files = read_model(self.folder, self.summary.study)
        return resolve(f"tapelab.{self.summary.study}.model:Model").load(files)

    def __repr__(self) -> str:
        about = self.summary
        lines = [
            f"{about.study}{' (simulated)' * about.simulated}: {about.verdict}. {about.reason}",
            *(f"  {name}: {finding.outcome}" for name, finding in about.findings.items()),
            f"tables: {', '.join(self.tables)}",
        ]
        return "\n".join([*(fill(line, 100, subsequent_indent="    ") for line in lines), f"report: {self.report}"])


def load_run(folder: Path | str) -> FinishedRun:
    """The folder that `run` or `score` left."""
    path = Path(folder).expanduser().absolute()
    return FinishedRun(path, read_summary(path))


def read_summary(folder: Path | str) -> Summary:
    path = Path(folder, "summary.json")
    try:
        fields = json.loads(path.read_bytes())
        require_known_format(fields.get("format") if isinstance(fields, dict) else None, FORMAT, path)
        return Summary.model_validate(fields)
    except OSError as error:
        raise InputError(f"{folder} is not a finished run: summary.json: {error.strerror}") from error
    except (ValueError, ValidationError) as error:
        raise InputError(f"{path} is damaged, or is not tapelab's") from error


def name_model(digests: Mapping[str, str]) -> str:
    """From the SHA-256 of each of its files."""
    return hashlib.sha256("".join(f"{name} {digests[name]}\n" for name in sorted(digests)).encode()).hexdigest()[:12]


def read_model(folder: Path, study: str) -> tuple[Summary, dict[str, bytes]]:
    """A run's summary and the files of its model/, which must be as the run left them."""
    summary, marker = read_summary(folder), folders.marker_of(folder)
    if summary.study != study:
        raise InputError(f"{folder} holds a run of {summary.study}, not of {study}")
    paths = [path for path in sorted((folder / "model").glob("[!.]*")) if path.is_file()]
    files = {path.name: path.read_bytes() for path in paths if not marker or f"model/{path.name}" in marker.files}
    if not files:
        if "model" in summary.provenance.parameters:
            raise InputError(f"{folder} holds scores; their model is in {summary.provenance.parameters['model']}")
        raise InputError(f"{folder} holds no model. Its verdict: {summary.verdict}. {summary.reason}")
    if name_model({name: hashlib.sha256(data).hexdigest() for name, data in files.items()}) != summary.model:
        raise InputError(f"{folder / 'model'} is not as its run left it: a file is missing or has changed")
    return summary, files


def require_same_market(model: Summary, market: str) -> None:
    """A model whose user named its market is for that one alone. A default name may be replaced by any other."""
    if (named := model.provenance.parameters.get("market")) and named != market:
        raise InputError(f"the model {model.model} was trained for the market {named}, not for {market}")


def scan_table(folder: Path | str, name: str) -> pl.LazyFrame:
    """A run's table, whether it is one file or a folder of parts."""
    path = Path(folder, "tables", f"{name}.parquet")
    if not path.exists():
        raise InputError(f"{folder} has no table {name!r}; it has: {', '.join(_table_names(folder)) or 'none'}")
    return pl.scan_parquet(sorted(path.glob("*.parquet")) if path.is_dir() else path, glob=False)


def _table_names(folder: Path | str) -> list[str]:
    return sorted(table.stem for table in Path(folder, "tables").glob("*.parquet"))
