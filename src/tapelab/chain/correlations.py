"""Pearson correlations of levels, as the paper has them, and of changes, where a shared trend proves nothing."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special, stats

from tapelab.chain.features import FAMILY_OF
from tapelab.schemas.chain import Correlations, Indicators, Slices
from tapelab.schemas.table import DataFrame

LEVEL = 0.05
LAGS = 10
LEAST_OBSERVATIONS = 4
ROUNDING = 1e-9  # a series that varies by less than this share of its size is constant


class Correlated(NamedTuple):
    correlations: DataFrame[Correlations]
    slice_correlations: DataFrame[Correlations]


def correlate(indicators: DataFrame[Indicators], slices: DataFrame[Slices]) -> Correlated:
    """The indicators with one another, and the slices with price."""
    days = indicators.upsample("date", every="1d") if len(indicators) else indicators
    rates = slices.with_columns(events_per_day=pl.col("events") / (pl.col("end_day") - pl.col("start_day")))
    return Correlated(
        correlate_pairs(days, list(combinations(FAMILY_OF, 2))),
        correlate_pairs(rates, [("jaccard", "close"), ("events_per_day", "close")]),
    )


def correlate_pairs(table: pl.DataFrame, pairs: Sequence[tuple[str, str]]) -> DataFrame[Correlations]:
    """Each pair on the rows that have both. A pair with too few, or with a constant, is left out."""
    levels = {name: table[name].cast(pl.Float64).to_numpy() for name in set().union(*pairs)}
    varying = {name for name, series in levels.items() if _varies(series[~np.isnan(series)])}
    pairs = [pair for pair in pairs if varying.issuperset(pair)]
    changes = _test({name: np.diff(series) for name, series in levels.items()}, pairs, "changes", LAGS)
    if len(changes):
        changes = changes.with_columns(p_value=stats.false_discovery_control(changes["p_value"].to_numpy()))
    both = pl.concat([_test(levels, pairs, "levels", lags=0), changes])
    return Correlations.typed(both.with_columns(significant=pl.col("p_value") < LEVEL))


def _varies(values: np.ndarray) -> bool:
    return len(values) > 0 and np.ptp(values) > ROUNDING * np.abs(values).max()


def _test(series: dict[str, np.ndarray], pairs: Sequence[tuple[str, str]], of: str, lags: int) -> pl.DataFrame:
    rows = []
    for first, second in pairs:
        both = np.stack([series[first], series[second]])
        both = both[:, ~np.isnan(both).any(axis=0)]
        if both.shape[1] < LEAST_OBSERVATIONS or not np.ptp(both, axis=1).all():
            continue
        x, y = (both - both.mean(axis=1, keepdims=True)) / both.std(axis=1, keepdims=True)
        r = float(np.clip((x * y).mean(), -1, 1))
        freedom = max(_effective_size(x, y, lags) - 2, 1)
        p_value = special.betainc(freedom / 2, 0.5, 1 - r**2)  # Student's two-sided test
        rows.append({"first": first, "second": second, "of": of, "observations": len(x), "r": r, "p_value": p_value})
    return Correlations.build([row | {"significant": False} for row in rows])


def _effective_size(x: np.ndarray, y: np.ndarray, lags: int) -> float:
    """Bartlett's formula for standardised series: the changes of a moving average are far from independent."""
    size = len(x)
    shared = sum((x[lag:] @ x[:-lag]) * (y[lag:] @ y[:-lag]) for lag in range(1, min(lags, size // 4) + 1))
    return size / max(1 + 2 * shared / size**2, 1)
