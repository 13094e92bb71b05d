"""A stock-day's sums of products, which are all that a regression of price impact on the trades' traits needs."""

from functools import cache
from typing import NamedTuple

import numba
import numpy as np
import polars as pl

from tapelab.bellwether.impact.prices import impact_over_trades
from tapelab.bellwether.spans import Span
from tapelab.bellwether.traits import GAPS, ODD_LOT, SIZES, SWEEP, Trait, level_names, trait_levels, venues_of

HALF_HOUR_NS = 1_800 * 10**9


class Column(NamedTuple):
    """A dummy for one level. Every trade has one level of each factor."""

    factor: str
    trait: Trait
    level: str


@cache
def dummy_columns(venues: tuple[str, ...]) -> list[Column]:
    """The odd-lot condition is a factor of its own, since it mostly repeats a size."""
    factors: dict[str, tuple[Trait, tuple[str, ...]]] = {
        "venue": ("venue", level_names(venues)["venue"]),
        "size": ("size", SIZES),
        "gap": ("gap", GAPS),
        "sale": ("conditions", ("Regular", "Sweep", "Other")),
        "lot": ("conditions", ("Round lot", "Odd lot")),
    }
    return [Column(factor, trait, level) for factor, (trait, levels) in factors.items() for level in levels]


class ImpactSums(NamedTuple):
    """Z holds the k `dummy_columns` and y the price impact, both less their means within each window."""

    half_hours: np.ndarray  # since 1970; a window belongs to that of its last trade
    products: np.ndarray  # half hours × k × (k + 1): Z'[Z y], divided by the root mean square of the span's impact
    trades: np.ndarray  # k: how many of the measured trades have each level
    quoted: bool  # whether impact was measured by quotes


def sum_impact(tape: pl.DataFrame, span: Span, window_size: int) -> ImpactSums:
    """The divisor keeps a volatile stock from drowning out the others, and leaves coefficients in basis points."""
    rows = slice(span.first * window_size, (span.first + span.windows) * window_size)
    impact, quoted = impact_over_trades(tape, window_size)
    impact, columns = impact[rows], _places(tape)[rows]
    ends = tape["time"].to_physical().to_numpy()[rows][window_size - 1 :: window_size]
    half_hours, period = np.unique(ends // HALF_HOUR_NS, return_inverse=True)
    products, trades = _products(columns, impact, period, len(dummy_columns(venues_of(tape))))
    scale = np.sqrt(np.nansum(impact**2) / max(np.count_nonzero(np.isfinite(impact)), 1))
    return ImpactSums(half_hours, products / scale if scale else 0 * products, trades, quoted)


def _places(tape: pl.DataFrame) -> np.ndarray:
    """Trades × factors: places in `dummy_columns`."""
    masks, levels = tape["conditions"].to_numpy(), trait_levels(tape)
    sale = np.where(masks > (SWEEP | ODD_LOT), np.uint8(2), masks & SWEEP)
    lot = (masks & ODD_LOT > 0).view(np.uint8)
    factors = [column.factor for column in dummy_columns(venues_of(tape))]
    first_columns = np.array([factors.index(factor) for factor in dict.fromkeys(factors)], np.uint8)
    return np.column_stack([levels["venue"], levels["size"], levels["gap"], sale, lot]) + first_columns


@numba.njit(cache=True, nogil=True)
def _products(columns: np.ndarray, impact: np.ndarray, period: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Within a window of n measured trades, Σ (a − ā)(b − b̄) = Σ ab − Σa Σb / n."""
    size = len(impact) // len(period)
    products, trades, sums = np.zeros((period.max() + 1, k, k + 1)), np.zeros(k, np.int64), np.zeros(k + 1)
    for window in range(len(period)):
        own, measured = products[period[window]], 0
        sums[:] = 0.0
        for row in range(window * size, (window + 1) * size):
            if np.isnan(impact[row]):
                continue
            measured += 1
            sums[k] += impact[row]
            for factor in range(columns.shape[1]):
                column = columns[row, factor]
                sums[column] += 1
                own[column, k] += impact[row]
                for other in range(columns.shape[1]):
                    own[column, columns[row, other]] += 1
        for column in range(k):
            if sums[column]:
                trades[column] += int(sums[column])
                for other in range(k + 1):
                    own[column, other] -= sums[column] * sums[other] / measured
    return products, trades
