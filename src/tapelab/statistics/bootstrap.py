"""Intervals for means of series that depend on their own past."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel
from scipy.special import stdtr, stdtrit

from tapelab.imports import importing

RESAMPLES = 2000
FEWEST_PERIODS = 5
MOST_PERIODS = 1000  # more are first summed with their neighbours
POWER = 0.8


class Estimate(BaseModel):
    """A mean with its 95% interval. With fewer than five periods there is no interval."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None  # one-sided, against a true mean of zero or less
    tail_p: float | None = None  # the same, but Student's alone where no resample reaches zero, so that it has no floor
    detectable: float | None = None  # the true mean whose interval would lie above zero four times in five

    @property
    def above_zero(self) -> bool | None:
        return None if self.low is None else self.low > 0

    def text(self, spec: str = "+.3f") -> str:
        if self.value is None:
            return "no data"
        if self.low is None:
            return f"{self.value:{spec}} (too few periods for an interval)"
        return f"{self.value:{spec}} (95% interval {self.low:{spec}} to {self.high:{spec}})"


def estimate(
    totals: ArrayLike, counts: ArrayLike | None = None, *, seed: int = 0, block: int | None = None
) -> Estimate:
    """Σ totals / Σ counts over periods in time order, resampled in circular blocks of `block` periods.

    Without `counts` it is the mean of `totals`. The default block is the cube root of the number of periods.
    Percentiles alone are too narrow when blocks are few, so the interval also covers Student's.
    """
    sums = np.asarray(totals, dtype=np.float64)
    sizes = np.ones_like(sums) if counts is None else np.asarray(counts, dtype=np.float64)
    if sizes.sum() == 0:
        return Estimate()
    value = float(sums.sum() / sizes.sum())
    block = block or int(np.cbrt(len(sums)))
    if np.count_nonzero(sizes) < FEWEST_PERIODS or len(sums) < 2 * block:
        return Estimate(value=value)

    merged = -(-len(sums) // MOST_PERIODS)
    sums, sizes = (np.add.reduceat(series, np.arange(0, len(series), merged)) for series in (sums, sizes))
    block = -(-block // merged)
    drawn_sums, drawn_sizes = (_times_drawn(len(sums), block, seed) @ np.column_stack([sums, sizes])).T
    means = drawn_sums[drawn_sizes > 0] / drawn_sizes[drawn_sizes > 0]

    blocks = max(min(len(sums) / block, int(np.count_nonzero(sizes))), 2)
    error = float(means.std() * np.sqrt(blocks / (blocks - 1)))
    critical = stdtrit(blocks - 1, 0.975)
    student_p = stdtr(blocks - 1, -value / error) if error > 0 else float(value <= 0)
    reaching_zero = np.count_nonzero(means <= 0)
    p_value = max(student_p, (1 + reaching_zero) / (1 + len(means)))
    return Estimate(
        value=value,
        low=min(value - critical * error, np.quantile(means, 0.025)),
        high=max(value + critical * error, np.quantile(means, 0.975)),
        p_value=p_value,
        tail_p=p_value if reaching_zero else student_p,
        detectable=(critical + stdtrit(blocks - 1, POWER)) * error,
    )


@lru_cache(maxsize=8)
def _times_drawn(periods: int, block: int, seed: int) -> NDArray[np.float64]:
    """How often each resample (a row) holds each period."""
    with importing():
        from arch.bootstrap import CircularBlockBootstrap

    resampler = CircularBlockBootstrap(block, np.arange(periods), seed=seed)
    return np.array([np.bincount(resampler.update_indices(), minlength=periods) for _ in range(RESAMPLES)], float)
