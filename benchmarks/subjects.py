"""What a timed process is given to do. This module imports little, so that the subject's imports are its own."""

import pkgutil
import time
from pathlib import Path
from typing import Any


def script(study: str, name: str, fields: dict[str, Any], out: Path) -> dict[str, float]:
    return pkgutil.resolve_name(f"benchmarks.{study}.{name}:run")(fields, out)


def flow(study: str, fields: dict[str, Any]) -> float:
    """Returns the seconds spent in pandera, summed over the threads."""
    table = pkgutil.resolve_name("tapelab.schemas.table:Table")
    validate, spent = table.validate.__func__, []

    def timed(*arguments: Any) -> Any:
        started = time.perf_counter()
        checked = validate(*arguments)
        spent.append(time.perf_counter() - started)
        return checked

    table.validate = classmethod(timed)
    params = pkgutil.resolve_name(f"tapelab.{study}.params:Params")
    pkgutil.resolve_name(f"tapelab.flows.{study}:study").fn(params(**fields))
    return sum(spent)
