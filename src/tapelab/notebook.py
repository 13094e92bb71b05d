"""The commands as functions, with the same options and the same cache, and no Prefect server."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from tapelab.errors import InputError
from tapelab.flows.catalogue import STUDIES, Study
from tapelab.imports import resolve
from tapelab.record.book import find_record
from tapelab.results import FinishedRun, load_run
from tapelab.store.files import Store
from tapelab.sweeps.comparison import Comparison
from tapelab.sweeps.grid import plan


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


def sweep(
    study: str,
    /,
    vary: Mapping[str, Sequence[Any]] | Sequence[str] = (),
    markets: Mapping[str, Mapping[str, Any]] | Sequence[str] = (),
    **options: Any,
) -> Comparison:
    """Run a grid, and judge its runs together: `sweep("chain", vary={"band": [0.01, 0.02]}, prices=..., out=...)`.

    Each of `markets` fills `{market}` in the options. As a mapping, it also gives each market options of its own.
    """
    planned = plan(study, _named(study).params, options, vary, markets)
    return resolve("tapelab.flows.sweep:sweep").fn(planned)


def read_record(
    study: str,
    /,
    market: str | None = None,
    *,
    start: date | None = None,
    end: date | None = None,
    every_row: bool = False,
    simulated: bool | None = None,
    store: Path | str | None = None,
) -> pl.DataFrame:
    """A market's current predictions, or with `every_row` the superseded and withdrawn ones too."""
    home = Store(str(store) if store else None)
    return find_record(home, _named(study).name, market, simulated).rows(start, end, every_row)


def simulate(study: str, /, out: Path | str, **options: Any) -> dict[str, Any]:
    """Write simulated input to `out`, and return the options that `run` needs for it."""
    return _named(study).simulate(_named(study).simulation(**options), Path(out).expanduser())


def _named(study: str) -> Study:
    if study not in STUDIES:
        raise InputError(f"{study!r} is not a study; use one of {', '.join(STUDIES)}")
    return STUDIES[study]
