"""Prints that were no trades of the market: those far from their neighbours, at zero, or off the price grid.

Each function takes one instrument's prices of a day, as n integers in time order, and gives a mask of n.
"""

from statistics import median

import numpy as np
from numpy.typing import NDArray

Prices = NDArray[np.int64]
Mask = NDArray[np.bool_]

SAMPLE = 2000  # prices or moves that stand for the day
LONGEST_RUN = 3  # more trades in a row at a far price are a move of the market
FAR_MOVES = 12  # typical moves
FAR_RANGES = {20: 6, 200: 2}  # by the neighbours on each side: how many of their ranges are far
FAR_AT_AN_END = 0.1  # of the price, for a day's first or last print, which has neighbours on one side only
OFF_GRID_SHARE = 0.002


def usual_price(price: NDArray[np.number]) -> float:
    """The size of the median of a few prices from across the day."""
    return abs(float(median(price[:: len(price) // 9 + 1].tolist())))


def typical_move(price: Prices) -> float:
    """The median size of a change of price. A day with hardly any changes gets a thousandth of its price."""
    stride = len(price) // (10 * SAMPLE) + 1
    moves = np.abs(price[1::stride] - price[:-1:stride])
    moves = moves[moves > 0]
    return float(np.median(moves)) if len(moves) >= 5 else abs(float(price[len(price) // 2])) / 1000


def isolated(price: Prices, least_share: float) -> Mask:
    """Up to three prints in a row that leave the market in one jump, which it does not follow.

    Their distance from the trades just before and just after is at least `least_share` of the price, 12 typical moves,
    6 times the range (5th to 95th percentile) of the 40 trades around them, and twice that of the 400. Those ranges
    are wide around a jump that stays and in a wild minute, so neither loses a trade.
    """
    mask = np.zeros(len(price), bool)
    if len(price) < 5:
        return mask
    jumps, level = np.abs(price[1:] - price[:-1]), usual_price(price)
    if jumps.max() <= least_share * level:
        return mask
    far = max(FAR_MOVES * typical_move(price), least_share * level)
    starts = np.flatnonzero(jumps > far) + 1
    for some in np.array_split(starts, len(starts) // 5000 + 1):
        for length in range(1, LONGEST_RUN + 1):
            mask[_isolated_runs(price, some[some + length < len(price)], length, far)] = True
    for end, inner in ((0, price[1:5]), (-1, price[-5:-1])):
        distance = np.abs(inner - price[end]).min()
        mask[end] = distance > max(far, FAR_AT_AN_END * level, 6 * np.ptp(inner))
    return mask


def _isolated_runs(price: Prices, starts: NDArray[np.intp], length: int, far: float) -> NDArray[np.intp]:
    """The positions, of shape (runs, length), of those runs from `starts` that are isolated."""
    runs = starts[:, None] + np.arange(length)
    before, after = price[starts - 1, None], price[starts + length, None]
    distance = np.maximum(price[runs] - np.maximum(before, after), np.minimum(before, after) - price[runs]).min(axis=1)
    runs, distance = runs[distance > far], distance[distance > far]
    for neighbours, ranges in FAR_RANGES.items():
        if len(runs):
            offsets = np.r_[-neighbours:0, length : length + neighbours]
            around = np.sort(price[(runs[:, :1] + offsets).clip(0, len(price) - 1)], axis=1)
            low, high = around[:, neighbours // 10], around[:, -1 - neighbours // 10]
            first = price[runs[:, 0]]  # within the range, it is a good trade between two bad prints
            apart = (distance > ranges * (high - low)) & ((first < low) | (first > high))
            runs, distance = runs[apart], distance[apart]
    return runs


def placeholders(price: Prices) -> Mask:
    """Prices of 0, unless the market comes near 0, as a spread does and as crude oil once did."""
    zero = price == 0
    if zero.any() and not zero.all() and np.abs(price[~zero]).min() <= 20 * typical_move(price[~zero]):
        return np.zeros(len(price), bool)
    return zero


def off_grid(price: Prices) -> Mask:
    """The rare prices between the steps on which all the others lie, such as a block trade's or an average."""
    values, counts = np.unique(price[:: len(price) // SAMPLE + 1], return_counts=True)
    if len(levels := values[counts > 1]) >= 8:
        between = (price - levels[0]) % np.gcd.reduce(np.diff(levels)) != 0
        if np.count_nonzero(between) <= max(2, OFF_GRID_SHARE * len(price)):
            return between
    return np.zeros(len(price), bool)
