"""The study without its diagnostics and markouts. The findings stay in, which only counts against tapelab."""

from pathlib import Path
from typing import Any

import polars as pl

from tapelab.bellwether.attributes import VENUES
from tapelab.bellwether.market import INFORMED_VENUE
from tapelab.bellwether.params import Params
from tapelab.engine.run import Run
from tapelab.flows.bellwether.study import method

EXACT = ("stock_days", "trades", "windows", "windows_up", "test_windows", "scored_trades")
ACCURACY_GAP = 0.05  # the two searches draw different networks


def run(fields: dict[str, Any], out: Path) -> dict[str, float]:
    params = Params(**fields | {"out": out})
    with Run("bellwether", params).going() as study:
        summary = method(study, params, diagnose=False)
    full = pl.read_parquet(out / "tables/coefficients.parquet").filter(model="full", sample="all")
    venues = full.filter(group="venue").sort("coefficient", descending=True, nulls_last=True)["term"].to_list()
    return {name: summary.counts[name] for name in EXACT[:-1]} | {
        "scored_trades": full["observations"][0],
        "accuracy": summary.metrics["accuracy"],
        "planted_venue_rank": venues.index(f"{VENUES[INFORMED_VENUE]} ({INFORMED_VENUE})") + 1,
    }


def agree(ours: dict[str, float], theirs: dict[str, float]) -> None:
    assert [ours[name] for name in EXACT] == [theirs[name] for name in EXACT], (ours, theirs)
    assert abs(ours["accuracy"] - theirs["accuracy"]) <= ACCURACY_GAP, (ours, theirs)
