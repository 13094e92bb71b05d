"""What a timed process is given to do. This module imports little, so that the subject's imports are its own."""

import os
import pkgutil
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any


def script(study: str, name: str, fields: dict[str, Any], out: Path) -> dict[str, float]:
    return pkgutil.resolve_name(f"benchmarks.{study}.{name}:run")(fields, out)


def flow(study: str, fields: dict[str, Any]) -> None:
    params = pkgutil.resolve_name(f"tapelab.{study}.params:Params")
    pkgutil.resolve_name(f"tapelab.flows.{study}:study").fn(params(**fields))


def command(words: list[str]) -> tuple[float, float]:
    """The seconds in which a step was at work on any thread, and those in pandera summed over the threads."""
    os.environ["PREFECT_API_URL"], sys.argv[1:] = "", words
    working = _spans_of(pkgutil.resolve_name("tapelab.engine.batches:Batch"), "execute")
    validating = _spans_of(pkgutil.resolve_name("pandera.polars:DataFrameSchema"), "validate")
    with redirect_stdout(StringIO()), redirect_stderr(log := StringIO()):
        assert pkgutil.resolve_name("tapelab.cli.main:script")() == 0, log.getvalue()
    at_work = until = 0.0
    for start, end in sorted(working):
        at_work, until = at_work + max(end - max(start, until), 0), max(end, until)
    return at_work, sum(end - start for start, end in validating)


def _spans_of(owner: type, name: str) -> list[tuple[float, float]]:
    """When each call of this method starts and ends, from now on."""
    method, spans = getattr(owner, name), []

    def timed(*arguments: Any, **options: Any) -> Any:
        started = time.perf_counter()
        result = method(*arguments, **options)
        spans.append((started, time.perf_counter()))
        return result

    setattr(owner, name, timed)
    return spans
