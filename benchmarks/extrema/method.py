"""tapelab doing the work of plain.py: the method, tables and report, without controls or oriented features."""

import math
from pathlib import Path
from typing import Any

import polars as pl

from tapelab.engine.run import Run
from tapelab.extrema.params import Params
from tapelab.extrema.simulate import PLANTED_FEATURE
from tapelab.extrema.strategies import MODEL, daily_profit
from tapelab.extrema.walk import TOUCHED
from tapelab.flows.extrema.study import method
from tapelab.results import scan_table

EXACT = ["ticks", "levels", "approaches", "touches", "rebounds", "test_touches", "planted_feature_first"]


def run(fields: dict[str, Any], out: Path) -> dict[str, float]:
    params = Params(**fields | {"out": out, "oriented": False})
    with Run("extrema", params).going() as going:
        counts = method(going, params, with_controls=False).counts
    predictions, shap, profits = (scan_table(params.out, name).collect() for name in ("predictions", "shap", "profits"))
    touches = predictions.filter(TOUCHED, rebound_size=max(params.rebound_sizes))
    strongest = shap.group_by("feature").agg(pl.col("shap").abs().mean()).sort("shap")["feature"][-1]
    return {name: counts[name] for name in EXACT[:5]} | {
        "test_touches": touches.height,
        "planted_feature_first": float(strongest == PLANTED_FEATURE),
        "precision": touches.filter(pl.col("probability") > 0.5).select((pl.col("outcome") == "rebound").mean()).item(),
        "profit_on_touch": float(daily_profit(profits, MODEL, "touch")["profit"].sum()),
    }


def agree(ours: dict[str, float], theirs: dict[str, float]) -> None:
    """Only tapelab purges its folds and prices its thresholds with real fills, so the models are alike, not equal."""
    assert [ours[name] for name in EXACT] == [theirs[name] for name in EXACT], (ours, theirs)
    assert math.isclose(ours["precision"], theirs["precision"], abs_tol=0.1), (ours, theirs)
    assert math.isclose(ours["profit_on_touch"], theirs["profit_on_touch"], rel_tol=0.25), (ours, theirs)
