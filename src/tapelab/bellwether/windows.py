"""Windows of consecutive trades as the network sees them. They are cut from the tape on demand and never stored."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from tapelab.bellwether.attributes import CONDITIONS, Label
from tapelab.schemas.bellwether import Tape
from tapelab.schemas.bellwether_learning import Windows

FIRST_YEAR = 2017  # of the paper's sample
Grid = dict[str, np.ndarray]  # a tape's columns, with a row for each complete window

_SIDES = ("bid", "ask", "national_bid", "national_ask")
_COLUMNS = Windows.dtypes()


@dataclass(frozen=True)
class Cut(Mapping[str, pl.DataFrame]):
    """Each stock-day's windows, cut on each access."""

    tapes: Mapping[str, pl.DataFrame]
    window_size: int
    label: Label

    def __getitem__(self, stock_day: str) -> pl.DataFrame:
        return cut_windows(self.tapes[stock_day], self.window_size, self.label)

    def __iter__(self) -> Iterator[str]:
        return iter(self.tapes)

    def __len__(self) -> int:
        return len(self.tapes)


def cut_windows(tape: pl.DataFrame, window_size: int, label: Label = "mean") -> pl.DataFrame:
    """A stock-day's complete windows. Only `up` depends on anything after a window's last trade."""
    own = [tape[name].cast(pl.Float32) for name in Tape.own_names(tape)]
    if tape.height < window_size:
        return pl.DataFrame(schema=_COLUMNS).hstack([column.clear() for column in own])
    grid = fold(columns_of(tape), window_size)
    rows = grid["price"].size
    window = np.arange(rows, dtype=np.int32) // window_size
    up = pl.Series(next_is_higher(grid, label).astype(np.int8)).extend_constant(None, 1)
    inputs = _inputs(grid) | {name: values[:rows] for name, values in clock(tape).items()}
    inputs |= {"venue": grid["venue"], "etf": grid["etf"].astype(np.float32), "window": window}
    inputs["year"] = np.full(rows, tape["time"][0].year - FIRST_YEAR, np.float32)
    windows = pl.DataFrame({name: up[window] if name == "up" else inputs[name].ravel() for name in _COLUMNS})
    return windows.hstack([column.head(rows) for column in own])


def columns_of(tape: pl.DataFrame) -> dict[str, np.ndarray]:
    """As numbers: a time is its nanoseconds since 1970, and a venue its code."""
    return {column.name: column.to_physical().to_numpy() for column in tape}


def fold(columns: dict[str, np.ndarray], window_size: int) -> Grid:
    return {
        name: values[: len(values) - len(values) % window_size].reshape(-1, window_size)
        for name, values in columns.items()
    }


def clock(tape: pl.DataFrame) -> dict[str, np.ndarray]:
    """Each trade's time of day and log gap. The day's first gap runs from the open, and no gap counts a break."""
    gap = np.diff(tape["elapsed"].to_numpy(), prepend=0).astype(np.float32)
    return {"time_of_day": tape["time_of_day"].to_numpy(), "log_gap": np.log1p(gap)}


def next_is_higher(grid: Grid, label: Label) -> np.ndarray:
    """The label of every window but the last."""
    price = grid["price"]
    if label == "midpoint":
        price = np.where(two_sided(grid), grid["national_bid"] + grid["national_ask"], 2 * price)
    moves = price[1:] - price[:-1, -1:]  # integers, so an unchanged mean is exactly 0
    if label == "vwap":
        moves = moves * grid["size"][1:]
    return moves.sum(axis=1) > 0


def two_sided(quotes: dict[str, np.ndarray]) -> np.ndarray:
    return (quotes["national_bid"] > 0) & (quotes["national_ask"] > 0)


def _inputs(grid: Grid) -> Grid:
    price = grid["price"]
    inputs = {"price_offset": _offset(price, price[:, -1:]), "log_size": np.log1p(grid["size"].astype(np.float32))}
    inputs["side"] = grid["side"].astype(np.float32)
    inputs |= {name: (grid["conditions"] >> bit & 1).astype(np.float32) for bit, name in enumerate(CONDITIONS)}
    for side in _SIDES:
        inputs[f"{side}_offset"] = _offset(np.where(grid[side] > 0, grid[side], price), price)
        inputs[f"log_{side}_size"] = np.log1p(grid[f"{side}_size"].astype(np.float32))
    return inputs


def _offset(price: np.ndarray, origin: np.ndarray) -> np.ndarray:
    return np.arcsinh(((price - origin) * 1e4 / origin).astype(np.float32))
