"""A trait's first key: does the network rely on it? It does if shuffling the trait raises the log loss of test windows.

Where a trait says nothing, a window's real order is one more shuffle, whatever the network took from its training
days. Windows are shuffled apart, so picking one order from each window at random gives a shuffle of the whole test,
and a few passes of the network give as many of these as an exact test needs.
"""

import numpy as np
import polars as pl
from pydantic import BaseModel

from tapelab.bellwether.accuracy import SUREST
from tapelab.bellwether.intervals import PERIOD, estimate_mean
from tapelab.schemas.bellwether_learning import Shuffles
from tapelab.schemas.table import DataFrame
from tapelab.statistics.bootstrap import Estimate
from tapelab.statistics.findings import Check

DRAWS = 1999
CLAIM = "the network relies on it: shuffling it raises the log loss"


class Reliance(BaseModel):
    check: Check = Check.of(CLAIM, None)  # untested if no shuffle changed any window
    rise: Estimate = Estimate()  # of the log loss, in nats a window


def measure_reliance(shuffles: DataFrame[Shuffles], seed: int) -> dict[str, Reliance]:
    """By trait. With no test window there is none."""
    return {trait: _reliance(shuffles.filter(trait=trait), seed) for trait in shuffles["trait"].unique().sort()}


def _reliance(windows: pl.DataFrame, seed: int) -> Reliance:
    if not windows["moved"].any():
        return Reliance()
    shuffled = windows["shuffled"].explode().to_numpy().reshape(windows.height, -1)
    rise = np.column_stack([windows["probability"], shuffled]).astype(np.float64)
    losses = -np.log(np.where(windows["up"].to_numpy()[:, None], rise, 1 - rise).clip(1 - SUREST, SUREST))
    # Windows × orders: the mean loss of the window's other orders, minus this order's.
    gains = (losses[:, None, :] - losses[:, :, None]).sum(axis=2) / shuffled.shape[1]
    rng, rows = np.random.default_rng(seed), np.arange(len(gains))
    placebos = [_studentised(gains[rows, rng.integers(gains.shape[1], size=len(gains))]) for _ in range(DRAWS)]
    check = Check.beats_placebos(CLAIM, _studentised(gains[:, 0]), placebos, "shuffles")
    periods = windows.select(PERIOD, gain=gains[:, 0]).group_by("end").agg(pl.sum("gain").round(9), windows=pl.len())
    effect = estimate_mean(periods.sort("end"), "gain", seed)
    check.evidence = f"{effect.text('+.4f')}; {check.evidence}"
    return Reliance(check=check, rise=effect)


def _studentised(gains: np.ndarray) -> float:
    """Σ gain / √Σ gain². A plain sum would pass too often where a kind of trade comes in runs of one side.

    The real order then varies more than its shuffles, though it foretells no more.
    """
    scale = np.sqrt(gains @ gains)
    return float(gains.sum() / scale) if scale else 0.0
