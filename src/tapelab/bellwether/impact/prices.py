"""The prices against which trades are measured: the midpoint, or what stands in for it where quotes cannot."""

import numpy as np
import polars as pl

from tapelab.bellwether.sides import midpoints

BASIS_POINTS = 10_000
MEAN_TRADES = 16  # whose mean price stands in for a midpoint
MOST_OUTSIDE = 0.05  # the share of a stock-day's trades outside the NBBO above which its quotes count as late


def next_mean_price(tape: pl.DataFrame) -> np.ndarray:
    """The mean price of the MEAN_TRADES trades after each trade, or NaN at the end of the day.

    The trade's own price would hold its half-spread, and earlier prices the move from which its side was inferred.
    """
    totals = tape["price"].to_numpy().cumsum()
    means = np.full(len(totals), np.nan)
    means[:-MEAN_TRADES] = (totals[MEAN_TRADES:] - totals[:-MEAN_TRADES]) / MEAN_TRADES
    return means


def outside_quotes(tape: pl.DataFrame, midpoint: np.ndarray) -> np.ndarray:
    """Whether each trade printed beyond a live NBBO."""
    spread = tape["national_ask"].to_numpy() - tape["national_bid"].to_numpy()
    return 2 * np.abs(tape["price"].to_numpy() - midpoint) > spread


def impact_over_trades(tape: pl.DataFrame, horizon: int) -> tuple[np.ndarray, bool]:
    """Each trade's 2D(M later − M) / M in basis points, `horizon` trades on; and whether M came from quotes.

    It is NaN where either M is missing, and for a print at the midpoint, whose side is only a guess. A late quote
    catches up with the trades, which would pass for impact. So M is `next_mean_price` on a stock-day whose quotes are
    late, or missing for most trades.
    """
    midpoint, side = midpoints(tape), tape["side"].to_numpy()
    live = np.count_nonzero(np.isfinite(midpoint))
    quoted = bool(2 * live > tape.height and outside_quotes(tape, midpoint).sum() <= MOST_OUTSIDE * live)
    reference = midpoint if quoted else next_mean_price(tape)
    impact = np.full(tape.height, np.nan)
    impact[:-horizon] = 2 * BASIS_POINTS * (reference[horizon:] / reference[:-horizon] - 1)
    return np.where((side == 0) | (tape["price"].to_numpy() == midpoint), np.nan, side * impact), quoted
