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
from tapelab.bellwether.traits import SIZES, size_classes, venues_of

BASIS = ("one", "log_gap", "time_of_day", "price", "position_mean", "sweep", "odd_lot", "other_condition")

_WIDTH = len(BASIS)
_NUMBERS, _FLAGS = 5, 3  # BASIS is so many numbers, then the flags of the sale conditions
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
    blocks: list[tuple[int, bool]]  # the year and ETF flag of each run of cells
    venues: tuple[str, ...]  # a block has a cell for each prediction, venue and size, in that order
    products: np.ndarray  # for each cell, the sums of products of BASIS and influence

    @property
    def counts(self) -> np.ndarray:
        return self.products[:, 0, 0]

    @property
    def cells_in_block(self) -> int:
        return _cell_count(self.venues)

    def levels(self) -> dict[str, np.ndarray]:
        """Each cell's level of each factor."""
        block, predicted, venue, size = np.indices((len(self.blocks), 2, len(self.venues), len(SIZES))).reshape(4, -1)
        year, etf = np.array(self.blocks, dtype=int).reshape(-1, 2)[block].T
        return {"year": year, "etf": etf, "predicted": predicted, "venue": venue, "size": size}

    def gram(self, loadings: sparse.csr_array) -> np.ndarray:
        """X'X, where `loadings` has a row for each cell and basis number, and a column for each regressor."""
        cells = np.arange(len(self.products) + 1)
        by_cell = sparse.bsr_array((np.ascontiguousarray(self.products[:, :-1, :-1]), cells[:-1], cells))
        return (loadings.T @ (by_cell.tocsr() @ loadings)).toarray()


def _cell_count(venues: tuple[str, ...]) -> int:
    return 2 * len(venues) * len(SIZES)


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
    venue = day["predicted"].to_numpy().view(np.uint8) * len(venues_of(day)) + day["venue"].to_physical().to_numpy()
    cell = venue * np.uint16(len(SIZES)) + size_classes(read_only(day["size"]))
    log_gap, time_of_day, price, position, influence = (read_only(day.get_column(name)) for name in Rows._fields[1:-2])
    other = reduce(or_, map(day.get_column, _OTHER_CONDITIONS))
    sweep, odd_lot, other = (flag.cast(pl.UInt8) for flag in (day["sweep"], day["odd_lot"], other))
    conditions = read_only(sweep + 2 * odd_lot + 4 * other)
    means = _NO_MEANS if position_means is None else position_means
    return Rows(cell, log_gap, time_of_day, price, position.view(np.uint16), influence, conditions, means)


class MomentSums:
    """The first pass, a stock-day at a time."""

    def __init__(self) -> None:
        self._lower: dict[tuple[int, bool], np.ndarray] = {}
        self._venues: tuple[str, ...] = ()

    def add(self, day: pl.DataFrame, position_means: np.ndarray | None = None) -> None:
        if (block := block_of(day)) not in self._lower:
            self._venues = venues_of(day)
            self._lower[block] = np.zeros((1 << _FLAGS, _cell_count(self._venues), _NUMBERS + 1, _NUMBERS + 1))
        _add_products(tuple(rows_of(day, position_means)), self._lower[block])

    def total(self) -> Moments:
        """Products P are summed apart for each mix of conditions, in which a flag is a constant. So all are Σ T P T'.

        T takes a trade's numbers and influence to its BASIS and influence.
        """
        blocks = sorted(self._lower)
        products = np.zeros((len(blocks), _cell_count(self._venues), _WIDTH + 1, _WIDTH + 1))
        for conditions in range(1 << _FLAGS):
            flags = np.outer(conditions >> np.arange(_FLAGS) & 1, np.eye(_NUMBERS + 1)[0])
            widen = np.insert(np.eye(_NUMBERS + 1), _NUMBERS, flags, axis=0)
            for number, block in enumerate(blocks):
                lower = self._lower[block][conditions]
                products[number] += widen @ (lower + np.tril(lower, -1).transpose(0, 2, 1)) @ widen.T
        return Moments(blocks, self._venues, products.reshape(-1, _WIDTH + 1, _WIDTH + 1))


def sum_moments(parts: Iterable[pl.DataFrame], position_means: np.ndarray | None = None) -> Moments:
    sums = MomentSums()
    for day in stock_days(parts):
        sums.add(day, position_means)
    return sums.total()


@numba.njit(inline="always")
def _numbers(rows: tuple[np.ndarray, ...], row: np.uint64) -> tuple[float, ...]:
    """A trade's numbers and influence. Unsigned indices, here and below, spare Numba its test for negative ones."""
    _, gap, clock, price, position, y, _, means = rows
    return 1.0, np.float64(gap[row]), np.float64(clock[row]), price[row], means[position[row]], np.float64(y[row])


@numba.njit(cache=True, nogil=True)
def _add_products(rows: tuple[np.ndarray, ...], lower: np.ndarray) -> None:
    cell, conditions = rows[0], rows[6]
    for row in range(len(cell)):
        values, mix, place = _numbers(rows, np.uint64(row)), conditions[row], cell[row]
        for i in range(_NUMBERS + 1):
            for j in range(i + 1):
                lower[mix, place, i, j] += values[i] * values[j]


@numba.njit(cache=True, nogil=True)
def window_scores(
    rows: tuple[np.ndarray, ...], bounds: np.ndarray, slopes: np.ndarray, links: np.ndarray, k: int
) -> np.ndarray:
    """X'e within each window, for the second pass.

    `bounds` holds the windows' first and end rows. `slopes` is loadings × coefficients, and `links` the row and
    column of each loading in row order, both for this stock-day's block of cells.
    """
    cell, conditions = rows[0], rows[6]
    scores, sums = np.zeros((len(bounds), k)), np.zeros(len(slopes))
    half = len(sums) // 2
    first_up = np.sum(links[:, 0] < half)  # a window has one prediction, so it needs half of the sums and the links
    with_flags = np.any(links[:, 0] % _WIDTH >= _NUMBERS)
    for window in range(len(bounds)):
        up = cell[bounds[window, 0]] * _WIDTH >= half
        sums[half * up : half * (up + 1)] = 0.0
        for row in range(bounds[window, 0], bounds[window, 1]):
            values, first = _numbers(rows, np.uint64(row)), cell[np.uint64(row)] * _WIDTH
            residual = values[_NUMBERS]
            for i in range(_NUMBERS):
                residual -= slopes[np.uint64(first + i)] * values[i]
            if with_flags:
                mix = conditions[np.uint64(row)]
                for bit in range(_FLAGS):
                    residual -= slopes[np.uint64(first + _NUMBERS + bit)] * (mix >> bit & 1)
                for bit in range(_FLAGS):
                    sums[np.uint64(first + _NUMBERS + bit)] += residual * (mix >> bit & 1)
            for i in range(_NUMBERS):
                sums[np.uint64(first + i)] += residual * values[i]
        own = links[first_up:] if up else links[:first_up]
        for link in range(len(own)):
            scores[window, own[link, 1]] += sums[own[link, 0]]
    return scores
