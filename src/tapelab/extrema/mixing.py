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
# Around an announcement the spread is wide, and trades jump across it many times a minute, but not for long.
BUSY_JUMPS, BURST_MINUTES = 20, 5


def require_one_contract(ticks: pl.DataFrame, contract: str) -> None:
    """Refuse ticks whose jumps lead nowhere. A market's own jumps add up, and so do a continuous series' rolls."""
    changes = np.diff(ticks["price"].to_numpy())
    minutes = ticks["start"].dt.epoch("s").to_numpy()[1:] // 60
    least = SMALLEST_JUMP
    while len(at := np.flatnonzero(np.abs(changes) >= least)) >= JUMPS:
        firsts = _outside_bursts(minutes[at])
        jumps = np.add.reduceat(changes[at], firsts)
        runs = np.arange(len(jumps) // JUMPS * JUMPS).reshape(-1, JUMPS)
        if len(stuck := runs[_reach(jumps[runs]) < LEAST_REACH]):
            raise InputError(
                f"--ticks seems to mix contracts or instruments in one series ({contract}): from "
                f"{ticks['start'][int(at[firsts[stuck[0, 0]]]) + 1]:%Y-%m-%d %H:%M:%S} UTC the price jumps to and fro "
                f"by about {np.median(np.abs(jumps[stuck[0]])):,.0f} steps, {JUMPS} times running, which would pass "
                "for rebounds. Name the column that tells them apart with --columns.contract NAME, or give each "
                "contract a file named like ESH24.csv. If it is one contract, check --tick-size."
            )
        least *= 2  # a wide gap between contracts shows best without the market's own jumps


def _outside_bursts(minutes: NDArray[np.int64]) -> NDArray[np.intp]:
    """The positions of the jumps outside any burst, and of each burst's first, which stands for the sum of them all.

    `minutes` has each jump's minute, in order. A burst is a short stretch of consecutive busy minutes.
    """
    distinct, counts = np.unique(minutes, return_counts=True)
    busy = counts >= BUSY_JUMPS
    goes_on = np.append(False, busy[1:] & busy[:-1] & (np.diff(distinct) == 1))
    stretch = np.cumsum(~goes_on)
    in_burst = np.repeat(busy & (np.bincount(stretch)[stretch] <= BURST_MINUTES), counts)
    return np.flatnonzero(~in_burst | (np.diff(np.repeat(stretch, counts), prepend=0) > 0))


def _reach(jumps: NDArray[np.int64]) -> NDArray[np.float64]:
    return np.ptp(jumps.cumsum(axis=1), axis=1) / np.maximum(np.median(np.abs(jumps), axis=1), 1)
