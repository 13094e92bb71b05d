"""Windows of consecutive trades: the network's inputs, the labels, and what the baselines see."""

from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from tapelab.bellwether.attributes import MEAN_GAPS
from tapelab.bellwether.card import Label
from tapelab.bellwether.matching import NBBO
from tapelab.schemas.bellwether import Labels, Windows
from tapelab.schemas.inputs import EQUITY_PRICE_UNITS

SESSION_NS = 23_400 * 10**9  # 09:30 to 16:00
CENT = EQUITY_PRICE_UNITS // 100
FIRST_YEAR = 2017  # of the paper's sample
STALE_TRADES = 256  # an NBBO that outlasts so many trades, sizes and all, is from a feed that has stopped
_SIDES = ("bid", "ask", "national_bid", "national_ask")


class Cut(NamedTuple):
    windows: pl.DataFrame
    labels: pl.DataFrame


def cut_windows(tape: pl.DataFrame, window_size: int, etf: bool, label: Label = "mean") -> Cut:
    """A stock-day's complete windows. Only `up` and `label_end` depend on anything after a window's last trade."""
    count = tape.height // window_size
    tape = tape.head(count * window_size)
    if not count:
        return Cut(pl.DataFrame(schema=Windows.dtypes()), pl.DataFrame(schema=Labels.dtypes()))
    grid = {name: tape[name].to_numpy().reshape(count, window_size) for name in tape.columns}
    up = pl.Series([*_next_is_higher(grid, label).tolist(), None], dtype=pl.Int8)
    window = np.repeat(np.arange(count, dtype=np.int32), window_size)
    inputs = {name: values.ravel() for name, values in _inputs(grid).items()}
    windows = tape.select("venue", *clock(tape), window=window, up=up.gather(window), **inputs).with_columns(
        etf=etf, year=tape["time"][0].year - FIRST_YEAR
    )
    ends = tape["time"].gather_every(window_size, offset=window_size - 1)
    labels = {"window": np.arange(count), "start": tape["time"].gather_every(window_size), "end": ends, "up": up}
    return Cut(Windows.build(windows), Labels.build(labels | {"label_end": ends.shift(-1)} | _last_quote(grid)))


def clock(tape: pl.DataFrame) -> list[pl.Series]:
    """Each trade's time of day and log gap. The day's first gap runs from the open."""
    first: datetime = tape["time"][0]
    opening = int(first.replace(hour=9, minute=30, second=0, microsecond=0).timestamp()) * 10**9
    elapsed = tape["time"].to_physical().to_numpy() - opening
    return [pl.Series("time_of_day", elapsed / SESSION_NS), pl.Series("log_gap", np.log1p(np.diff(elapsed, prepend=0)))]


def _inputs(grid: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    price = grid["price"]
    inputs = {"price_offset": _offset(price, price[:, -1:]), "log_size": np.log1p(grid["size"].astype(np.float32))}
    for side in _SIDES:
        inputs[f"{side}_offset"] = _offset(np.where(grid[side] > 0, grid[side], price), price)
        inputs[f"log_{side}_size"] = np.log1p(grid[f"{side}_size"].astype(np.float32))
    return inputs


def _offset(price: np.ndarray, origin: np.ndarray) -> np.ndarray:
    return np.arcsinh(((price - origin) * 1e4 / origin).astype(np.float32))


def _next_is_higher(grid: dict[str, np.ndarray], label: Label) -> np.ndarray:
    price = grid["price"]
    if label == "midpoint":
        price = np.where(_two_sided(grid), grid["national_bid"] + grid["national_ask"], 2 * price)
    moves = price[1:] - price[:-1, -1:]  # integers, so an unchanged mean is exactly 0
    if label == "vwap":
        moves = moves * grid["size"][1:]
    return moves.sum(axis=1) > 0


def _last_quote(grid: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Midpoint minus last price, and queue imbalance, at each window's last trade.

    With no NBBO or a stale one, the window's last different price stands for the other side of the quote
    (the tick test), and the means of its latest prices are further guesses at the midpoint.
    """
    price = grid["price"]
    last = {name: values[:, -1] for name, values in grid.items()}
    earlier = price[:, ::-1] - price[:, -1:]
    other_side = earlier[np.arange(len(price)), (earlier != 0).argmax(axis=1)]
    quoted = _two_sided(last) & (_quote_age(grid)[:, -1] < STALE_TRADES)
    twice_gap = np.where(quoted, last["national_bid"] + last["national_ask"] - 2 * last["price"], other_side)
    bid_size, ask_size = last["national_bid_size"], last["national_ask_size"]
    return {
        "midpoint_gap": twice_gap / 2 / CENT,
        "imbalance": quoted * (bid_size - ask_size) / np.maximum(bid_size + ask_size, 1),
    } | {name: ~quoted * earlier[:, :trades].mean(axis=1) / CENT for name, trades in MEAN_GAPS.items()}


def _quote_age(grid: dict[str, np.ndarray]) -> np.ndarray:
    """For each trade, the number of earlier ones since the NBBO last changed."""
    changed = np.any([np.diff(grid[name].ravel(), prepend=0) != 0 for name in NBBO], axis=0)
    trade = np.arange(len(changed))
    return (trade - np.maximum.accumulate(trade * changed)).reshape(grid["price"].shape)


def _two_sided(quotes: dict[str, np.ndarray]) -> np.ndarray:
    return (quotes["national_bid"] > 0) & (quotes["national_ask"] > 0)
