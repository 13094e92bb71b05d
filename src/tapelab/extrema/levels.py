"""Price levels, found from the past alone, and what became of each.

The kernels see peaks only: troughs are the peaks of the negated price. Their `x` is that price in steps. It has shape
(ticks,), as do the links from each tick to the next or last one that is higher or lower.
"""

import numpy as np
import polars as pl
from numba import njit
from numpy.typing import NDArray

from tapelab.extrema.rules import LevelRules
from tapelab.schemas.extrema import OUTCOMES, Levels, Ticks, WaitingLevels
from tapelab.schemas.table import DataFrame

Ints = NDArray[np.int64]
LIVE, PASSED, UNFILLED, REBOUND, CROSSING = range(len(OUTCOMES))
NEVER = -1
LIFE = ["candidate", "rebound_size", "approached", "touched", "ended", "outcome"]


def find_levels(
    ticks: DataFrame[Ticks],
    contract: str,
    rules: LevelRules,
    tick_size: float,
    since: int = 0,
    waiting: DataFrame[WaitingLevels] | None = None,
) -> DataFrame[Levels]:
    """Those that qualify from the tick `since` on, and earlier ones that are still `waiting` for an approach."""
    price, earlier = ticks["price"].to_numpy(), WaitingLevels.build([]) if waiting is None else waiting
    levels = pl.concat(
        _levels_of_kind(kind * price, rules, since, earlier.filter(kind=kind)).with_columns(kind=kind)
        for kind in (1, -1)
    )
    levels = levels.sort("rebound_size", "qualified", "peak")
    points = in_points(ticks["price"].gather(levels["peak"]), tick_size)
    return _with_times(levels.with_columns(contract=pl.lit(contract), price=points), ticks)


def follow_crossings(ticks: DataFrame[Ticks], levels: DataFrame[Levels], stop: int) -> DataFrame[Levels]:
    """The approached levels, with what became of each as the crossing strategy sees it.

    A level is `touched` by the first trade through it. It is then a `crossing` once price is `rebound_size` beyond it,
    or a `rebound` once price is `stop` back from it. It is `unfilled` if price first retreats by `rebound_size`.
    """
    approaches = levels.drop_nulls("approached")
    plans = np.ascontiguousarray(approaches.select("peak", "approached", "kind", "rebound_size").to_numpy(), np.int64)
    lives = _follow_through(ticks["price"].to_numpy(writable=True), plans, stop)
    return _with_times(approaches.with_columns(pl.DataFrame(lives, LIFE[3:], orient="row")), ticks)


def _with_times(levels: pl.DataFrame, ticks: pl.DataFrame) -> DataFrame[Levels]:
    """The kernels' tick numbers and outcome codes, as the table has them."""
    levels = levels.with_columns(pl.col("approached", "touched", "ended").replace(NEVER, None))
    return Levels.build(
        levels.with_columns(
            outcome=pl.Series(OUTCOMES).gather(levels["outcome"]),
            time=ticks["start"].gather(levels["approached"]),
            day=ticks["day"].gather(levels["approached"]),
            end_time=ticks["start"].gather(levels["ended"]),
            end_day=ticks["day"].gather(levels["ended"]),
        )
    )


def in_points(steps: pl.Series, tick_size: float) -> pl.Series:
    return (steps * tick_size).round(9)


def _levels_of_kind(x: Ints, rules: LevelRules, since: int, waiting: pl.DataFrame) -> pl.DataFrame:
    next_higher = _next_higher(x)
    last = len(x) - 1
    last_higher, last_lower = (last - _next_higher(sign * x[::-1])[::-1] for sign in (1, -1))
    links = last_higher, last_lower, next_higher, _next_higher(-x)
    shapes = _qualify(x, *links, max(since - rules.window, 1), rules.window, rules.min_width, rules.max_width)
    # All that a waiting level's past decides is whether price has left it yet, and the last tick shows that.
    earlier = (
        waiting.with_columns(at=since - 1)
        .select("peak", "at", "left", "right", "prominence")
        .to_numpy()
        .astype(np.float64)
    )
    shapes = np.vstack([earlier, shapes[shapes[:, 1] >= since]])
    peak, qualified = shapes[:, 0].astype(np.int64), shapes[:, 1].astype(np.int64)
    by_price = np.lexsort((peak, qualified, x[peak]))
    sizes = np.array(rules.rebound_sizes, np.int64)
    lives = _follow(x, next_higher, peak[by_price], qualified[by_price], rules.approach, rules.stop, sizes)
    rows = by_price[lives[:, 0]]
    return pl.DataFrame(lives, LIFE, orient="row").with_columns(
        peak=peak[rows],
        qualified=qualified[rows],
        left=shapes[rows, 2],
        right=shapes[rows, 3],
        prominence=shapes[rows, 4],
    )


@njit(cache=True, nogil=True)
def _next_higher(x: Ints) -> Ints:
    """For each tick the next one at a higher price, or len(x)."""
    higher = np.empty(len(x), np.int64)
    for tick in range(len(x) - 1, -1, -1):
        later = tick + 1
        while later < len(x) and x[later] <= x[tick]:
            later = higher[later]
        higher[tick] = later
    return higher


@njit(cache=True, nogil=True)
def _qualify(
    x: Ints,
    last_higher: Ints,
    last_lower: Ints,
    next_higher: Ints,
    next_lower: Ints,
    first_peak: int,
    window: int,
    min_width: int,
    max_width: int,
) -> NDArray[np.float64]:
    """Peak, tick, left base, right base and prominence, where a peak first qualifies with price not yet past it.

    SciPy measures a peak at the higher of the lowest points on its two sides. That changes only when the right side
    makes a new low or the left side's lowest point leaves the window, so only those ticks are visited. The links to
    later ticks just skip the others: no price after the tick of qualifying is read.
    """
    shapes = np.empty((len(x) // 2, 5))  # (peaks, 5)
    count = 0
    lows = np.empty(window, np.int64)  # the left side's record lows, from the peak outwards
    for peak in range(first_peak, len(x) - 1):
        passed = next_higher[peak]
        if x[peak - 1] > x[peak] or passed == peak + 1 or passed - last_higher[peak] < min_width:
            continue
        tick = max(peak + 1, window - 1)
        kept, low = 0, peak - 1
        while low > max(last_higher[peak], tick - window):
            lows[kept] = low
            kept, low = kept + 1, last_lower[low]
        right_low = peak + 1
        while tick < passed:
            while kept and lows[kept - 1] <= tick - window:
                kept -= 1
            if not kept:
                break
            while next_lower[right_low] <= tick:
                right_low = next_lower[right_low]
            base = max(x[lows[kept - 1]], x[right_low])
            left, right = _crossing(x, peak, base, last_lower, -1), _crossing(x, peak, base, next_lower, 1)
            if min_width <= right - left <= max_width:
                for column, value in enumerate(
                    (float(peak), float(tick), peak + left, peak + right, float(x[peak] - base))
                ):
                    shapes[count, column] = value
                count += 1
                break
            if right - left < min_width and base == x[lows[kept - 1]]:
                break  # the left side sets the base from here on, and it can only rise
            tick = min(next_lower[right_low], lows[kept - 1] + window)
    return shapes[:count]


@njit(cache=True, nogil=True)
def _crossing(x: Ints, peak: int, base: int, lower: Ints, step: int) -> float:
    """Where the line through the prices first comes down to `base`, going from the peak by `step`.

    It is counted from the peak, so that rounding does not depend on where the series begins.
    """
    tick = peak + step
    while x[tick] > base:
        tick = lower[tick]
    return tick - peak - step * (base - x[tick]) / (x[tick - step] - x[tick])


@njit(cache=True, nogil=True)
def _follow(x: Ints, next_higher: Ints, peaks: Ints, qualified: Ints, approach: int, stop: int, sizes: Ints) -> Ints:
    """The `LIFE` of each candidate that becomes a level. Candidates come by price, then time."""
    lives = np.empty((len(peaks) * len(sizes), 6), np.int64)  # (levels, len(LIFE))
    count = 0
    for size in sizes:
        live_until = 0
        for candidate in range(len(peaks)):
            level = x[peaks[candidate]]
            if candidate and level == x[peaks[candidate - 1]] and qualified[candidate] < live_until:
                continue
            approached, touched, ended, outcome = _life(
                x, next_higher, level, qualified[candidate], approach, stop, size
            )
            live_until = len(x) if ended == NEVER else ended
            for column, value in enumerate((candidate, size, approached, touched, ended, outcome)):
                lives[count, column] = value
            count += 1
    return lives[:count]


@njit(cache=True, nogil=True)
def _life(
    x: Ints, next_higher: Ints, level: int, tick: int, approach: int, stop: int, size: int
) -> tuple[int, int, int, int]:
    while tick < len(x) and x[tick] >= level - approach:
        if x[tick] > level:
            return NEVER, NEVER, tick, PASSED
        tick += 1
    while tick < len(x) and x[tick] < level - approach:
        tick = next_higher[tick]
    if tick == len(x):
        return NEVER, NEVER, NEVER, LIVE
    approached, touched = tick, NEVER
    for tick in range(approached, len(x)):
        if touched == NEVER and x[tick] >= level:
            touched = tick
        if x[tick] >= level + stop:
            return approached, touched, tick, CROSSING
        if x[tick] <= level - size:
            return approached, touched, tick, UNFILLED if touched == NEVER else REBOUND
    return approached, touched, NEVER, LIVE


@njit(cache=True, nogil=True)
def _follow_through(price: Ints, plans: Ints, stop: int) -> Ints:
    """The ticks of the trade through and of the end, and the outcome, of shape (approaches, 3)."""
    lives = np.full((len(plans), 3), NEVER, np.int64)
    for row in range(len(plans)):
        peak, approached, kind, size = plans[row, 0], plans[row, 1], plans[row, 2], plans[row, 3]
        touched, ended, outcome = NEVER, NEVER, LIVE
        for tick in range(approached, len(price)):
            beyond = kind * (price[tick] - price[peak])
            if touched == NEVER and beyond > 0:
                touched = tick
            if beyond >= size or beyond <= -(size if touched == NEVER else stop):
                ended, outcome = tick, CROSSING if beyond > 0 else UNFILLED if touched == NEVER else REBOUND
                break
        lives[row, 0], lives[row, 1], lives[row, 2] = touched, ended, outcome
    return lives
