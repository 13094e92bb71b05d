"""A row a window: its times, its label, and what the baselines see: its last trade and its totals."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tapelab.bellwether.attributes import MEAN_GAPS, NBBO, RECENT_TRADES, Label
from tapelab.bellwether.windows import Grid, columns_of, fold, next_is_higher, two_sided
from tapelab.schemas.bellwether import Tape
from tapelab.schemas.bellwether_learning import Labels
from tapelab.schemas.table import DataFrame

STALE_TRADES = 256  # an NBBO that outlasts so many trades, sizes and all, is from a feed that has stopped
_COLUMNS = Labels.dtypes()


def label_windows(tape: DataFrame[Tape], window_sizes: Sequence[int], label: Label = "mean") -> DataFrame[Labels]:
    """Only `up` and `label_end` depend on anything after a window's last trade."""
    columns = columns_of(tape)
    columns["quoted"] = live_quotes(columns)
    grids = [fold(columns, size) for size in window_sizes if size <= tape.height]
    dtypes = _COLUMNS | dict.fromkeys(["start", "end", "label_end"], tape["time"].dtype)
    if not grids:
        return Labels.typed(pl.DataFrame(schema=dtypes))
    by_size = [_outcomes(grid, label) | _last_trade(grid) | _totals(grid) for grid in grids]
    rows = {name: pl.Series(name, np.concatenate([one[name] for one in by_size])) for name in _COLUMNS}
    for name in ("up", "label_end"):
        rows[name].scatter(np.cumsum([len(grid["price"]) for grid in grids]) - 1, None)
    return Labels.typed(pl.DataFrame([rows[name].cast(dtype) for name, dtype in dtypes.items()]))


def live_quotes(columns: dict[str, np.ndarray]) -> np.ndarray:
    """Whether each trade has an NBBO with both sides, from a feed that has not stopped."""
    return two_sided(columns) & (_quote_age(columns) < STALE_TRADES)


def _outcomes(grid: Grid, label: Label) -> dict[str, np.ndarray]:
    """The last window's `up` and `label_end` only hold their place."""
    (count, size), ends = grid["time"].shape, grid["time"][:, -1]
    return {
        "window_size": np.full(count, size),
        "window": np.arange(count),
        "start": grid["time"][:, 0],
        "end": ends,
        "label_end": np.append(ends[1:], 0),
        "up": np.append(next_is_higher(grid, label), 0),
    }


def _last_trade(grid: Grid) -> dict[str, np.ndarray]:
    """With no live NBBO, the window's last different price stands for the other side of the quote: the tick test.

    Gaps are in hundredths of the currency, or as shares of the price if that is less. Those of a coin that costs
    0.00002 would otherwise be too small for a regression to weigh.
    """
    last = {name: values[:, -1] for name, values in grid.items()}
    cent = np.minimum(last["price_units"] // 100, last["price"])
    earlier = grid["price"][:, ::-1] - grid["price"][:, -1:]
    tick_gap = earlier[np.arange(len(earlier)), (earlier != 0).argmax(axis=1)] / 2 / cent
    quote_gap = (last["national_bid"] + last["national_ask"] - 2 * last["price"]) / 2 / cent
    bid_size, ask_size = last["national_bid_size"], last["national_ask_size"]
    return {
        "quoted": last["quoted"],
        "midpoint_gap": np.where(last["quoted"], quote_gap, tick_gap),
        "imbalance": _imbalance(last["quoted"], bid_size, ask_size),
        "tick_gap": tick_gap,
    } | {name: earlier[:, :trades].mean(axis=1) / cent for name, trades in MEAN_GAPS.items()}


def _totals(grid: Grid) -> dict[str, np.ndarray]:
    """The price path, the order flow and the last quotes: nothing that tells one trade's traits from another's."""
    price, side, size, last = grid["price"], grid["side"], grid["size"], grid["price"][:, -1]
    bid, bid_size, ask, ask_size = (grid[name][:, -RECENT_TRADES[-1] :] for name in NBBO)
    quoted = grid["quoted"][:, -RECENT_TRADES[-1] :]
    midpoint = np.where(quoted, (bid + ask) / 2, price[:, -RECENT_TRADES[-1] :])
    imbalance = _imbalance(quoted, bid_size, ask_size)
    volume = size.sum(axis=1)
    totals = {
        "last_side": side[:, -1].astype(np.float64),
        "volume_flow": np.einsum("wt,wt->w", size, side) / volume,
        "log_volume": np.log(volume),
        "spread": 1e4 * quoted[:, -1] * (ask[:, -1] - bid[:, -1]) / last,
        "log_bid_size": np.log1p(bid_size[:, -1] * quoted[:, -1]),
        "log_ask_size": np.log1p(ask_size[:, -1] * quoted[:, -1]),
        "price_range": 1e4 * np.ptp(price, axis=1) / last,
    }
    for span, trades in {**{str(trades): trades for trades in RECENT_TRADES}, "all": price.shape[1]}.items():
        totals[f"flow_{span}"] = side[:, -trades:].mean(axis=1)
        totals[f"return_{span}"] = 1e4 * (last - price[:, -trades:][:, 0]) / last
    for trades in RECENT_TRADES:
        totals[f"imbalance_{trades}"] = imbalance[:, -trades:].mean(axis=1)
        totals[f"midpoint_rise_{trades}"] = 1e4 * (midpoint[:, -1] - midpoint[:, -trades:].mean(axis=1)) / last
    return totals


def _imbalance(quoted: np.ndarray, bid_size: np.ndarray, ask_size: np.ndarray) -> np.ndarray:
    return quoted * (bid_size - ask_size) / np.where(quoted, bid_size + ask_size, 1)


def _quote_age(columns: dict[str, np.ndarray]) -> np.ndarray:
    """For each trade, the number of earlier ones since the NBBO last changed."""
    changed = np.any([np.diff(columns[name], prepend=0) != 0 for name in NBBO], axis=0)
    trade = np.arange(len(changed))
    return trade - np.maximum.accumulate(trade * changed)
