"""Several contracts in one series: price jumps between theirs, and every jump looks like a rebound."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tapelab.errors import InputError

SMALLEST_JUMP = 3  # price steps; less is the spread's own bounce
JUMPS = 100
# How far that many jumps carry price, in median jumps: about 1 between two contracts and 2 among a dozen, against 15
# in a random walk and over 6 in real NQ, whose spread is wide.
LEAST_REACH = 2.5


def require_one_contract(ticks: pl.DataFrame, contract: str) -> None:
    """Refuse ticks whose jumps lead nowhere. A market's own jumps add up, and so do a continuous series' rolls."""
    changes = np.diff(ticks["price"].to_numpy())
    least = SMALLEST_JUMP
    while len(at := np.flatnonzero(np.abs(changes) >= least)) >= JUMPS:
        runs = at[: len(at) // JUMPS * JUMPS].reshape(-1, JUMPS)
        if len(stuck := runs[_reach(changes[runs]) < LEAST_REACH]):
            raise InputError(
                f"--ticks seems to mix contracts or instruments in one series ({contract}): from "
                f"{ticks['start'][int(stuck[0, 0]) + 1]:%Y-%m-%d %H:%M:%S} UTC the price jumps to and fro by about "
                f"{np.median(np.abs(changes[stuck[0]])):,.0f} steps, {JUMPS} times running, which would pass for "
                "rebounds. Name the column that tells them apart with --columns.contract NAME, or give each contract "
                "a file named like ESH24.csv. If it is one contract, check --tick-size and remove off-market prints."
            )
        least *= 2  # a wide gap between contracts shows best without the market's own jumps


def _reach(jumps: NDArray[np.int64]) -> NDArray[np.float64]:
    return np.ptp(jumps.cumsum(axis=1), axis=1) / np.median(np.abs(jumps), axis=1)
