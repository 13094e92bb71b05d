"""How finely an asset's prices are counted, so that comparing and adding them is exact."""

from math import floor, log10

import numpy as np

DECIMALS = 6  # at least; no US stock's price has more
MOST_DECIMALS = 18
SAMPLED_PRICES = 99


def price_units(prices: np.ndarray) -> int:
    """Units to the currency for one day's prices: a million, or more where that leaves under seven digits.

    A stock at 40 is counted in millionths, and a coin at 0.00002 in hundred-billionths.
    """
    positive = prices[prices > 0]
    if not len(positive):
        return 10**DECIMALS
    sample = np.sort(positive[:: len(positive) // SAMPLED_PRICES + 1])
    return 10 ** min(DECIMALS - min(floor(log10(sample[len(sample) // 2])), 0), MOST_DECIMALS)


def in_units(prices: np.ndarray, units: int) -> np.ndarray:
    """The prices as whole numbers of units. An absurd one is capped, so that sums of a few cannot overflow."""
    return np.rint(prices * units).clip(-1e18, 1e18).astype(np.int64)
