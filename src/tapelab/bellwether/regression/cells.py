"""Scored trades as cells, so that no design matrix is ever built.

A cell is a year, a kind of security, a prediction, a venue and a size class. Every regressor is one of a few numbers
(BASIS) on some cells and 0 on the rest, so the cells' cross-products hold all that least squares needs.
"""

from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import groupby
from operator import or_
from typing import NamedTuple

import numba
import numpy as np
import polars as pl
from scipy import sparse

from tapelab.bellwether.arrays import read_only
from tapelab.bellwether.attributes import CONDITIONS
from tapelab.bellwether.traits import SIZES, size_classes
from tapelab.schemas.bellwether import Influence

BASIS = ("one", "log_gap", "time_of_day", "price", "position_mean", "sweep", "odd_lot", "other_condition")
VENUE_LETTERS: list[str] = Influence.dtypes()["venue"].categories.to_list()  # type: ignore[attr-defined]

_SHAPE = (2, len(VENUE_LETTERS), len(SIZES))  # of a stock-day's cells: predicted, venue, size
CELLS = int(np.prod(_SHAPE))
_WIDTH = len(BASIS)
_OTHER_CONDITIONS = [name for name in CONDITIONS if name not in BASIS]
_NO_MEANS = np.zeros(np.iinfo(np.int16).max)


class Rows(NamedTuple):
    """A stock-day's trades as the kernels take them."""

    cell: np.ndarray
    log_gap: np.ndarray
    time_of_day: np.ndarray
    price: np.ndarray
    position: np.ndarray
    influence: np.ndarray
    conditions: np.ndarray  # three bits: sweep, odd lot, any other
    position_means: np.ndarray  # by position, not by trade


class Moments(NamedTuple):
    blocks: list[tuple[int, bool]]  # the year and ETF flag of each run of CELLS cells
    products: np.ndarray  # for each cell, the sums of products of BASIS and influence

    @property
    def counts(self) -> np.ndarray:
        return self.products[:, 0, 0]

    def levels(self) -> dict[str, np.ndarray]:
        """Each cell's level of each factor."""
        block, predicted, venue, size = np.indices((len(self.blocks), *_SHAPE)).reshape(4, -1)
        year, etf = np.array(self.blocks, dtype=int).reshape(-1, 2)[block].T
        return {"year": year, "etf": etf, "predicted": predicted, "venue": venue, "size": size}

    def gram(self, loadings: sparse.csr_array) -> np.ndarray:
        """X'X, where `loadings` has a row for each cell and basis number, and a column for each regressor."""
        cells = np.arange(len(self.products) + 1)
        by_cell = sparse.bsr_array((np.ascontiguousarray(self.products[:, :-1, :-1]), cells[:-1], cells))
        return (loadings.T @ (by_cell.tocsr() @ loadings)).toarray()


def stock_days(parts: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Whole stock-days from partitions that are cut anywhere, so long as a stock-day's rows follow each other."""
    seen = set()
    for name, pieces in groupby(_pieces(parts), key=lambda piece: _stock_day(piece, 0)):
        if name in seen:
            raise ValueError(f"The rows of {name[0]} on {name[1]} do not follow each other.")
        seen.add(name)
        yield pl.concat(pieces)


def _pieces(parts: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    for part in parts:
        if part.height and _stock_day(part, 0) == _stock_day(part, -1):
            yield part
        else:
            runs = part.select(pl.struct("symbol", pl.col("time").dt.date()).rle().struct.field("len"))["len"]
            yield from (part.slice(end - length, length) for length, end in zip(runs, runs.cum_sum(), strict=True))


def _stock_day(trades: pl.DataFrame, row: int) -> tuple[str, object]:
    return trades["symbol"][row], trades["time"][row].date()


def block_of(day: pl.DataFrame) -> tuple[int, bool]:
    return day["time"][0].year, day["etf"][0]


def rows_of(day: pl.DataFrame, position_means: np.ndarray | None = None) -> Rows:
    venue = day["predicted"].to_numpy().view(np.uint8) * _SHAPE[1] + day["venue"].to_physical().to_numpy()
    cell = venue * np.uint16(_SHAPE[2]) + size_classes(read_only(day["size"]))
    log_gap, time_of_day, price, position, influence = (read_only(day.get_column(name)) for name in Rows._fields[1:-2])
    other = reduce(or_, map(day.get_column, _OTHER_CONDITIONS))
    sweep, odd_lot, other_condition = (flag.to_numpy().view(np.uint8) for flag in (day["sweep"], day["odd_lot"], other))
    means = _NO_MEANS if position_means is None else position_means
    return Rows(
        cell,
        log_gap,
        time_of_day,
        price,
        position.view(np.uint16),
        influence,
        sweep + 2 * odd_lot + 4 * other_condition,
        means,
    )


class MomentSums:
    """The first pass, a stock-day at a time."""

    def __init__(self) -> None:
        self._lower: dict[tuple[int, bool], np.ndarray] = {}

    def add(self, block: tuple[int, bool], rows: Rows) -> None:
        self._lower[block] = self._lower.get(block, 0) + _products(tuple(rows))

    def total(self) -> Moments:
        blocks = sorted(self._lower)
        lower = np.array([self._lower[block] for block in blocks]).reshape(-1, _WIDTH + 1, _WIDTH + 1)
        return Moments(blocks, lower + np.tril(lower, -1).transpose(0, 2, 1))


def sum_moments(parts: Iterable[pl.DataFrame], position_means: np.ndarray | None = None) -> Moments:
    sums = MomentSums()
    for day in stock_days(parts):
        sums.add(block_of(day), rows_of(day, position_means))
    return sums.total()


@numba.njit(inline="always")
def _numbers(rows: tuple[np.ndarray, ...], row: np.uint64) -> tuple[float, ...]:
    """A trade's BASIS and influence. Unsigned indices, here and below, spare Numba its test for negative ones."""
    _, gap, clock, price, position, y, conditions, means = rows
    bits = conditions[row]
    papers = 1.0, np.float64(gap[row]), np.float64(clock[row]), price[row], means[position[row]]
    return papers + (np.float64(bits & 1), np.float64(bits >> 1 & 1), np.float64(bits >> 2), np.float64(y[row]))  # noqa: RUF005


@numba.njit(cache=True, nogil=True)
def _products(rows: tuple[np.ndarray, ...]) -> np.ndarray:
    lower = np.zeros((CELLS, _WIDTH + 1, _WIDTH + 1))
    cell = rows[0]
    for row in range(len(cell)):
        values, place = _numbers(rows, np.uint64(row)), cell[row]
        for i in range(_WIDTH + 1):
            for j in range(i + 1):
                lower[place, i, j] += values[i] * values[j]
    return lower


@numba.njit(cache=True, nogil=True)
def window_scores(
    rows: tuple[np.ndarray, ...], bounds: np.ndarray, slopes: np.ndarray, links: np.ndarray, k: int
) -> np.ndarray:
    """X'e within each window, for the second pass.

    `bounds` holds the windows' first and end rows. `slopes` is loadings × coefficients, and `links` the row and
    column of each loading in row order, both for this stock-day's block of cells.
    """
    cell = rows[0]
    scores, sums = np.zeros((len(bounds), k)), np.zeros(CELLS * _WIDTH)
    first_up = np.sum(links[:, 0] < len(sums) // 2)  # a window has one prediction, so it needs half of the links
    for window in range(len(bounds)):
        sums[:] = 0.0
        for row in range(bounds[window, 0], bounds[window, 1]):
            values, first = _numbers(rows, np.uint64(row)), cell[np.uint64(row)] * _WIDTH
            residual = values[_WIDTH]
            for i in range(_WIDTH):
                residual -= slopes[np.uint64(first + i)] * values[i]
            for i in range(_WIDTH):
                sums[np.uint64(first + i)] += residual * values[i]
        own = links[first_up:] if cell[bounds[window, 0]] >= CELLS // 2 else links[:first_up]
        for link in range(len(own)):
            scores[window, own[link, 1]] += sums[own[link, 0]]
    return scores
