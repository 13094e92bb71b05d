"""Each trade's midpoint, and its side by Lee and Ready's rule. Both use nothing that came after the trade."""

import numba
import numpy as np
import polars as pl

from tapelab.bellwether.attributes import NBBO
from tapelab.bellwether.labels import live_quotes


def midpoints(tape: pl.DataFrame) -> np.ndarray:
    """The NBBO's midpoint before each of a stock-day's trades, in the tape's units. NaN if not live, or crossed."""
    bid, ask = tape["national_bid"].to_numpy(), tape["national_ask"].to_numpy()
    return np.where(live_at_trades(tape) & (bid <= ask), (bid + ask) / 2, np.nan)


def live_at_trades(tape: pl.DataFrame) -> np.ndarray:
    return live_quotes({name: tape[name].to_numpy() for name in NBBO})


@numba.njit(cache=True, nogil=True)
def trade_sides(price: np.ndarray, midpoint: np.ndarray) -> np.ndarray:
    """1 above the midpoint and -1 below it. At it, or with none, the sign of the last change of price; else 0."""
    sides, tick = np.empty(len(price), np.int8), 0
    for trade in range(len(price)):
        if trade and price[trade] != price[trade - 1]:
            tick = 2 * (price[trade] > price[trade - 1]) - 1
        by_quote = int(price[trade] > midpoint[trade]) - int(price[trade] < midpoint[trade])
        sides[trade] = by_quote if by_quote else tick
    return sides
