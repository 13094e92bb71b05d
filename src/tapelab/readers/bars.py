"""Bars and running totals that were given as trades, in whatever layout."""

import numpy as np
import polars as pl

from tapelab.errors import InputError
from tapelab.readers.clocks import MINUTE
from tapelab.readers.recognition import BARS
from tapelab.readers.rows import Rows

LEAST_ROWS = 120


def refuse_bars(rows: Rows) -> None:
    """A trade's row may show an open, high and low too: its own price, its quotes, or the session's so far."""
    if "high" not in rows or "low" not in rows:
        return
    opened, high, low, price, trades = (rows.glance(role) for role in ("open", "high", "low", "price", "trades"))
    moved = (opened != price) & opened.is_between(low, high)
    narrowed = (high.diff() < 0) | (low.diff() > 0)  # as a session's range does only when it starts again
    if (trades > 1).any() or (moved.sum() > 0.1 * len(moved) and narrowed.sum() > 0.1 * len(moved)):
        raise InputError(BARS)


def refuse_summaries(trades: pl.DataFrame) -> None:
    """Bars that show only a close and a volume are known by their clock, and a running volume by its growth."""
    if trades.height < LEAST_ROWS:
        return
    moments, sizes = trades["time"].to_physical().to_numpy(), trades["size"].to_numpy()
    if moments[1] % MINUTE == 0 and (moments % MINUTE == 0).all() and np.diff(moments).all():
        raise InputError("it holds bars, since it has one row on each whole minute. Export it with one trade a row")
    changes = np.diff(sizes[:1000])
    if np.count_nonzero(changes > 0) > 100 + 50 * np.count_nonzero(changes < 0):
        raise InputError(
            "its sizes only grow, so they are the day's volume so far. Name each trade's own with --columns.size NAME"
        )
