"""Intervals for a mean over windows, which cover both dependence within days and differences between them."""

import numpy as np
import polars as pl
from scipy.special import stdtr, stdtrit

from tapelab.statistics import bootstrap
from tapelab.statistics.bootstrap import Estimate

PERIOD = pl.col("end").dt.truncate("5m")  # symbols move together, so the bootstrap draws moments and not windows
FEWEST_DAYS = 3  # two would give one degree of freedom, which hides almost any lead


def estimate_mean(periods: pl.DataFrame, total: str, seed: int) -> Estimate:
    """Σ `total` / Σ `windows` over periods in time order: the wider of the block bootstrap's and the days' interval."""
    blocks = bootstrap.estimate(periods[total], periods["windows"], seed=seed)
    days = periods.group_by(pl.col("end").dt.date(), maintain_order=True).agg(pl.sum(total, "windows"))
    return cover_days(blocks, days[total].to_numpy(), days["windows"].to_numpy())


def cover_days(blocks: Estimate, totals: np.ndarray, windows: np.ndarray) -> Estimate:
    """Widen an interval to Student's over days, with the leave-one-day-out jackknife's error."""
    value, low, high, days = blocks.value, blocks.low, blocks.high, len(totals)
    if value is None or low is None or high is None or days < FEWEST_DAYS:
        return blocks
    error = np.sqrt((days - 1) * np.var((totals.sum() - totals) / (windows.sum() - windows)))
    if error == 0:
        return blocks
    freedom = days - 1
    critical = stdtrit(freedom, 0.975)
    return Estimate(
        value=value,
        low=min(low, value - critical * error),
        high=max(high, value + critical * error),
        p_value=max(blocks.p_value or 0, stdtr(freedom, -value / error)),
        detectable=max(blocks.detectable or 0, (critical + stdtrit(freedom, bootstrap.POWER)) * error),
    )
