"""Influence by attribute and the attributes' correlations (the paper's Tables 7 and 8), in passes over partitions."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numba
import numpy as np
import polars as pl

from tapelab.bellwether.regression import cells
from tapelab.bellwether.regression.terms import ETF, GAP, PREDICTED_UP, Term, dummies, loadings
from tapelab.progress import track
from tapelab.schemas.bellwether import Correlations, Histogram, Influence, InfluenceSummary
from tapelab.schemas.table import DataFrame

PERCENTILES = (5, 25, 75, 95, 99)
# Positive floats sort as their bits do. One pass counts the upper 16 bits, and a second the lower 16 within the
# median's bin, which finds the exact median without holding the scores.
_BINS = 1 << 16
Scores = tuple[np.ndarray, np.ndarray, np.ndarray]  # a stock-day's scores as bits, their cells, each cell's attributes


class Summarised(NamedTuple):
    summary: DataFrame[InfluenceSummary]
    histogram: DataFrame[Histogram]
    correlations: DataFrame[Correlations]


def summarise_influence(influence: Mapping[str, DataFrame[Influence]]) -> Summarised:
    moments = cells.sum_moments(influence.values())
    attributes = _attributes(moments)
    member = loadings(attributes, moments)[:: len(cells.BASIS)].toarray().astype(bool)  # cell by attribute
    attributes = [attribute for attribute, has in zip(attributes, member.any(axis=0), strict=True) if has]
    member = member[:, member.any(axis=0)]
    count, total, squares = moments.products[:, [0, 0, -1], [0, -1, -1]].T @ member
    coarse, least, most = _count_upper_bits(_scores(influence.values(), moments, member), len(attributes))
    below = coarse.cumsum(axis=1)
    summary = {
        "group": [attribute.group for attribute in attributes],
        "attribute": [attribute.name for attribute in attributes],
        "count": count,
        "max": most,
        "min": least,
        "mean": total / count,
        "std": np.sqrt(np.maximum(squares - total**2 / count, 0) / np.where(count > 1, count - 1, np.nan)),
        "median": _medians(_scores(influence.values(), moments, member), below),
    }
    for percent in PERCENTILES:
        middle = _floats(_bin_at(below, count * percent // 100), _BINS // 2)
        summary[f"p{percent}"] = np.clip(middle, least, most)
    filled = np.flatnonzero(coarse[0])
    histogram = Histogram.build({"influence": _floats(filled, 0), "trades": coarse[0, filled]})
    return Summarised(
        InfluenceSummary.build(summary), Histogram.typed(histogram), Correlations.typed(_correlations(moments))
    )


def _attributes(moments: cells.Moments) -> list[Term]:
    groups = {
        "overall": [Term("Overall", {})],
        "prediction": [Term("Predicted down", {"predicted": 0}), PREDICTED_UP],
        "security": [Term("Stock", {"etf": 0}), ETF],
    } | dummies(moments)
    return [term._replace(group=group) for group, terms in groups.items() for term in terms]


def _scores(parts: Iterable[pl.DataFrame], moments: cells.Moments, member: np.ndarray) -> Iterator[Scores]:
    """A cell that has trades has one attribute of each group."""
    used = moments.counts > 0
    attributes = np.zeros((len(member), member[used][0].sum()), np.uint16)
    attributes[used] = member[used].nonzero()[1].reshape(used.sum(), -1)
    by_block = dict(
        zip(moments.blocks, attributes.reshape(len(moments.blocks), moments.cells_in_block, -1), strict=True)
    )
    for day in cells.stock_days(track(parts, "Influence summaries")):
        rows = cells.rows_of(day)
        yield np.abs(rows.influence).view(np.uint32), rows.cell, by_block[cells.block_of(day)]


def _count_upper_bits(scores: Iterable[Scores], attributes: int) -> tuple[np.ndarray, ...]:
    counts = np.zeros((attributes, _BINS), np.int64)
    least, most = np.full(attributes, np.inf, np.float32), np.zeros(attributes, np.float32)
    for day in scores:
        _add_upper_bits(day, counts, least.view(np.uint32), most.view(np.uint32))
    return counts, least.astype(float), most.astype(float)


@numba.njit(cache=True, nogil=True)
def _add_upper_bits(scores: Scores, counts: np.ndarray, least: np.ndarray, most: np.ndarray) -> None:
    bits, cell, attributes = scores
    for row in range(len(bits)):
        for group in range(attributes.shape[1]):
            attribute = attributes[cell[row], group]
            counts[attribute, bits[row] >> 16] += 1
            least[attribute], most[attribute] = min(least[attribute], bits[row]), max(most[attribute], bits[row])


@numba.njit(cache=True, nogil=True)
def _add_lower_bits(scores: Scores, counts: np.ndarray, upper: np.ndarray) -> None:
    bits, cell, attributes = scores
    for row in range(len(bits)):
        for group in range(attributes.shape[1]):
            attribute = attributes[cell[row], group]
            if bits[row] >> 16 == upper[attribute]:
                counts[attribute, bits[row] % _BINS] += 1


def _medians(scores: Iterable[Scores], below: np.ndarray) -> np.ndarray:
    ranks = np.array([(below[:, -1] - 1) // 2, below[:, -1] // 2])  # of the two middle scores
    upper = np.array([_bin_at(below, rank) for rank in ranks])
    fine = np.zeros((2, *below.shape), np.int64)
    for day in scores:
        for side in (0, 1):
            _add_lower_bits(day, fine[side], upper[side])
    middles = []
    for side in (0, 1):
        before = below[np.arange(len(below)), upper[side]] - fine[side].sum(axis=1)
        middles.append(_floats(upper[side], _bin_at(fine[side].cumsum(axis=1), ranks[side] - before)))
    return np.mean(middles, axis=0)


def _bin_at(below: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """For each row of cumulative counts, the bin that holds its score of this rank (from 0)."""
    return (below > rank[:, None]).argmax(axis=1)


def _floats(upper: np.ndarray, lower: np.ndarray | int) -> np.ndarray:
    return (upper * _BINS + lower).astype(np.uint32).view(np.float32).astype(np.float64)


def _correlations(moments: cells.Moments) -> pl.DataFrame:
    terms = [Term("Constant", {}), ETF, GAP, *(term for group in dummies(moments).values() for term in group)]
    gram = moments.gram(loadings(terms, moments))
    centred = gram - np.outer(gram[0], gram[0]) / gram[0, 0]
    varying = np.flatnonzero(np.diag(centred) > 1e-12 * np.diag(gram))
    spread = np.sqrt(np.diag(centred)[varying])
    names = np.array([term.name for term in terms])[varying]
    return Correlations.build(
        {
            "attribute": np.repeat(names, len(names)),
            "other": np.tile(names, len(names)),
            "correlation": (centred[np.ix_(varying, varying)] / np.outer(spread, spread)).ravel(),
        }
    )
