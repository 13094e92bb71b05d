"""A toy study, for the tests of the engine."""

import sys

from tapelab.engine import keys
from tapelab.engine.arguments import load
from tapelab.engine.run import Run
from tapelab.engine.step import Step
from tapelab.flows.study_flow import study_flow
from tapelab.params import RunParams

WORK = """
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import NamedTuple
import polars as pl
from tapelab.report.model import Report
from tapelab.schemas.inputs import RowCounts, Securities
from tapelab.schemas.table import DataFrame, Partitions
from tapelab.sources import SourceFile
from tapelab.statistics.findings import Verdict
from toy.scale import scale

Part = DataFrame[RowCounts]
meeting, attempts = threading.Barrier(2), []

@dataclass
class Span:
    first: date
    days: int

class Described(NamedTuple):
    part: Part
    span: Span
    spare: Part | None
    late: Callable[[], int]

def counted(rows: int) -> Part:
    return RowCounts.build([dict(file="a", layout="toy", outcome="kept", rows=rows)])

def split(file: SourceFile) -> Partitions[Part]:
    lines = (line.split(",") for line in file.path.read_text().split())
    return Partitions((name, counted(int(rows))) for name, rows in lines)

def split_while_it_grows(file: SourceFile) -> Partitions[Part]:
    parts = split(file)
    file.path.write_text(file.path.read_text() + " z,1")
    return parts

def scaled(part: Part) -> Part:
    return part.with_columns(rows=scale(pl.col("rows")))

def same(part: Part) -> Part:
    return part

def widened(part: Part) -> Part:
    return part.with_columns(extra=1)

def listed(symbols: list[str]) -> DataFrame[Securities]:
    return Securities.build([dict(symbol=symbol, kind="etf", test=False, round_lot=100) for symbol in symbols])

def total(parts: Mapping[str, Part], since: date | None = None) -> list[int]:
    return [sum(part["rows"].sum() for part in parts.values()), since.year if since else 0]

def describe(rows: int) -> Described:
    return Described(counted(rows), Span(date(2020, 1, 2), rows), None, lambda: 7)

def retell(whole: Described, first: date, spare: Part | None) -> str:
    return f"{whole.part['rows'].item()} {whole.span.days} {first:%Y} {spare}"

def report(total: list[int]) -> Report:
    return Report(title="Toy", verdict=Verdict(findings={}), counts={"total": total[0]})

def meet_left() -> int:
    return meeting.wait(60)

def meet_right() -> int:
    return meeting.wait(60)

def thread_of(number: int, workspace: Path | None = None) -> list[int]:
    return [number, threading.get_ident()]

def fail(rows: int) -> int:
    raise ValueError(f"no good: {rows}")

def lose_the_connection(times: int) -> int:
    from botocore.exceptions import EndpointConnectionError, ReadTimeoutError
    attempts.append(1)
    if len(attempts) <= times:
        raise (EndpointConnectionError if len(attempts) == 1 else ReadTimeoutError)(endpoint_url="http://127.0.0.1")
    return len(attempts)

def second_time_lucky(workspace: Path) -> str:
    if not (workspace / "half").exists():
        (workspace / "half").write_text("done")
        raise KeyboardInterrupt
    return (workspace / "half").read_text()
"""


class Steps:
    def __init__(self, gpu=False):
        self.gpu = gpu

    def __getattr__(self, function):
        return Step("toy.work", function, self.gpu)


steps, on_gpu = Steps(), Steps(gpu=True)


def forget_code():
    """As a new process would."""
    for cached in (keys.versions, keys._imported, keys._graph):
        cached.cache_clear()
    for names in (sys.modules, keys._first_digests):
        for name in [name for name in names if name.partition(".")[0] == "toy"]:
            del names[name]


def new_run():
    return Run("toy", RunParams(out="out")).going()


def method(run, path):
    parts = steps.split(run.sources([path])[0])
    scaled = {name: steps.scaled(part=part) for name, part in parts.items()}
    return scaled, steps.total(scaled)


def study(path="days.txt"):
    """The total, and how often each step ran."""
    with new_run() as run:
        total = load(method(run, path)[1])[0]
    return total, [counts["run"] for counts in run.step_counts().values()]


@study_flow("toy")
def flow(run: Run, params: RunParams):
    scaled, total = method(run, "days.txt")
    return run.finish(steps.report(total), {"scaled": scaled}, [])
