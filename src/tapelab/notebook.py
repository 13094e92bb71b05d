"""The commands as functions, with the same options and the same cache, and no Prefect server."""

from pathlib import Path
from typing import Any

from tapelab.errors import InputError
from tapelab.flows.catalogue import STUDIES, Study
from tapelab.results import FinishedRun, load_run


def run(study: str, /, **options: Any) -> FinishedRun:
    """Run a study: `run("chain", prices="ethusdt.csv", out="runs/eth")`."""
    params = _named(study).params(**options)
    _named(study).flow("study").fn(params)
    return load_run(params.out)


def score(study: str, /, **options: Any) -> FinishedRun:
    """Apply a run's model to new data: `score("chain", model="runs/eth", prices="ethusdt.csv", out="runs/today")`."""
    params = _named(study).score_params(**options)
    _named(study).flow("score").fn(params)
    return load_run(params.out)


def simulate(study: str, /, out: Path | str, **options: Any) -> dict[str, Any]:
    """Write simulated input to `out`, and return the options that `run` needs for it."""
    return _named(study).simulate(_named(study).simulation(**options), Path(out).expanduser())


def _named(study: str) -> Study:
    if study not in STUDIES:
        raise InputError(f"{study!r} is not a study; use one of {', '.join(STUDIES)}")
    return STUDIES[study]
