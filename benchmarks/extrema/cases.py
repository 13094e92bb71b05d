"""Inputs for whole runs of the extrema study: a file a day, as Databento exports its `tbbo` schema."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.case import Case
from tapelab.extrema.params import Simulation
from tapelab.extrema.simulate import INSTRUMENT, as_tbbo, contracts, simulate

# The real ES sample has 13,600 ticks a day, 19 trades a tick, and 88% of its price changes undo the last.
LIKE_ES = Simulation(contracts=2, days=30, ticks_per_day=14_000, reversal=0.88)
FILLS_A_TRADE = 10  # the simulator makes two trades a tick


def write_like_es(folder: Path, simulation: Simulation = LIKE_ES) -> dict[str, Any]:
    for number, (contract, events) in enumerate(contracts(simulation), 1):
        for (day,), rows in events.group_by(pl.col("time").dt.date()):
            fills = rows[np.arange(rows.height).repeat(FILLS_A_TRADE)].with_columns(
                sequence=pl.int_range(pl.len()), size=(pl.col("size") / FILLS_A_TRADE).ceil()
            )
            as_tbbo(fills, contract, number).write_parquet(folder / f"glbx-mdp3-{day:%Y%m%d}.tbbo.parquet")
    return {"ticks": [str(folder / "*.tbbo.parquet")], "instrument": INSTRUMENT}


def write_dozen(folder: Path) -> dict[str, Any]:
    """Every contract trades thinly, at a price of its own, until it is the front one."""
    made = dict(contracts(Simulation(contracts=12, days=10)))
    names = list(made)
    for number, front in enumerate(made.values()):
        for (day,), rows in front.group_by(pl.col("time").dt.date()):
            quoted = [
                as_tbbo(rows.gather_every(1 + 50 * back), name, number + back).with_columns(
                    pl.col("price", "bid_px_00", "ask_px_00") + 50 * back
                )
                for back, name in enumerate(names[number:])
            ]
            pl.concat(quoted).sort("ts_event", maintain_order=True).write_parquet(folder / f"glbx-{day:%Y%m%d}.parquet")
    return {"ticks": [str(folder / "*.parquet")], "instrument": INSTRUMENT}


def _simulated(description: str, **sizes: int) -> Case:
    return Case(description, partial(simulate, Simulation.model_validate(sizes)))


CASES = {
    "tiny": _simulated("2 contracts of 48,000 ticks, CSV", contracts=2, days=6, ticks_per_day=8000),
    "usual": _simulated("2 contracts of 150,000 ticks, CSV", contracts=2),
    "tenfold": _simulated("20 contracts of 150,000 ticks, CSV", contracts=20),
    "large": Case("2 contracts of 420,000 ticks and 8.4M trades, Parquet", write_like_es),
    "dozen": Case("a dozen contracts of 100,000 ticks that trade side by side, Parquet", write_dozen),
}
