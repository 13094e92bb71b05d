"""Daily TAQ files from the simulator, with informed trades planted."""

from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.case import Case
from tapelab.bellwether.params import Simulation
from tapelab.bellwether.simulate import simulate


def _write(size: dict[str, int], options: dict[str, Any], folder: Path) -> dict[str, Any]:
    return simulate(Simulation(signal=1, **size), folder) | options


def _case(symbols: int, days: int, windows: int, years: int = 1, note: str = "", **options: Any) -> Case:
    """`windows` counts a stock-day's complete windows of 289 trades."""
    stock_days, trades = symbols * years * days, 289 * windows
    size = {"symbols": symbols, "years": years, "days": days, "windows": windows - 1}
    description = f"{stock_days:,} stock-day{'s' * (stock_days > 1)} of {trades:,} trades{note}"
    return Case(description, partial(_write, size, options))


CASES = {
    "tiny": _case(symbols=1, days=5, windows=15),
    "usual": _case(symbols=3, days=10, windows=57),  # as the paper's mean stock-day
    "tenfold": _case(symbols=30, days=10, windows=57),
    "large": _case(symbols=16, days=10, windows=57),
    "small-stock-days": _case(symbols=250, days=20, windows=4, min_trades=1_000),
    "one-stock-day": _case(symbols=1, days=1, windows=6_921),
    "long-windows": _case(symbols=3, days=10, windows=400, note=", in windows of 1,936", window_sizes=[1_936]),
    "paper-sample": _case(symbols=40, years=5, days=10, windows=50, note=": 28.9M in all"),
}
