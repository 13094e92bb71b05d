"""backtesting.py's statistics and chart, for fills that were decided elsewhere. Only this module imports it (AGPL).

Its public `Backtest.run` makes its own fills, a bar at a time. So this calls the private functions behind it, and
pyproject.toml holds its version exactly.
"""

import tempfile
import threading
import warnings
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from bokeh.embed import file_html
from bokeh.io.state import curstate
from bokeh.resources import INLINE
from numpy.typing import NDArray

from tapelab.extrema.instruments import Instrument
from tapelab.extrema.performance import in_currency
from tapelab.extrema.rules import Terms
from tapelab.schemas.extrema import Bars, Statistics, Ticks, Trades
from tapelab.schemas.table import DataFrame

with warnings.catch_warnings(action="ignore", category=UserWarning):  # in Jupyter it warns of how it would show charts
    from backtesting import _stats
    from backtesting._plotting import plot
    from backtesting._util import patch

BARS = 2000  # a contract, in the chart
_GLOBALS = threading.Lock()  # guards Bokeh's current document, and the function that `statistics` replaces


class Backtested(NamedTuple):
    statistics: DataFrame[Statistics]
    bars: DataFrame[Bars]


def backtest_contract(
    ticks: DataFrame[Ticks], trades: DataFrame[Trades], contract: str, test_from: date, terms: Terms, capital: float
) -> Backtested:
    """One contract's statistics under each fill model, over its tested ticks, and the chart's candles."""
    instrument = terms.instrument
    first = min(ticks["day"].search_sorted(test_from), ticks.height - 1)
    trades = Trades.typed(trades.with_columns(pl.col("entry_tick", "exit_tick") - first))
    prices = ticks[first:].select(time="start", price=pl.col("price") * instrument.tick_size)
    rows = [
        {"source": "backtesting.py", "fills": fills, "scope": contract}
        | {"statistic": in_currency(name, instrument), "value": value}
        for fills in terms.fill_models
        for name, value in as_numbers(statistics(prices, trades.filter(fills=fills), instrument, capital)).items()
    ]
    profit = _profit_curve(prices["price"].to_numpy(), trades.filter(fills=terms.fills), instrument)
    return Backtested(Statistics.build(rows), _bars(prices.with_columns(profit=profit)))


def statistics(prices: pl.DataFrame, trades: pl.DataFrame, instrument: Instrument, capital: float) -> pd.Series:
    """What `Backtest.run` would give for these trades with a bar a tick. `prices` has `time` and `price`."""
    price = prices["price"].to_numpy()
    equity = capital + _profit_curve(price, trades, instrument)
    bars = pd.DataFrame({"Close": price}, index=distinct_times(prices["time"]), copy=False)
    entries, exits = trades["entry_tick"].to_numpy(), trades["exit_tick"].to_numpy()
    with _GLOBALS, patch(_stats, "compute_drawdown_duration_peaks", _drawdowns):
        return _compute(bars, equity, trades, entries, exits, instrument)


def draw_chart(
    bars: Mapping[str, DataFrame[Bars]], trades: Mapping[str, DataFrame[Trades]], terms: Terms, capital: float
) -> bytes:
    """A page that needs no network, with all tested contracts one after another."""
    parts, carried = [], 0.0
    for part in bars.values():
        parts.append(part.with_columns(pl.col("profit") + carried))
        carried = parts[-1]["profit"][-1]
    candles = pl.concat(parts)
    made = pl.concat(part.filter(fills=terms.fills) for part in trades.values())
    table = candles.select("open", "high", "low", "close").rename(str.title).to_pandas().assign(Volume=np.nan)
    table.index = distinct_times(candles["time"])
    entries, exits = (candles["time"].search_sorted(made[name], "right") - 1 for name in ("entry_time", "exit_time"))
    equity = capital + candles["profit"].to_numpy()
    with _GLOBALS, tempfile.TemporaryDirectory() as folder:
        results = _compute(table, equity, made, entries.to_numpy(), exits.to_numpy(), terms.instrument)
        # The file that `plot` writes loads Bokeh and a visit counter from the web, so only its layout is kept,
        # freed from the document that holds the counter.
        layout = plot(
            results=results,
            df=table,
            indicators=[],
            filename=str(Path(folder, "chart.html")),
            relative_equity=terms.instrument.currency != "USD",  # it labels any amount in dollars
            superimpose=False,
            resample=False,
            open_browser=False,
        )
        layout.document.remove_root(layout)
        curstate().reset()
        return file_html(layout, INLINE, title=f"extrema: backtest with {terms.fills} fills").encode()


def distinct_times(times: pl.Series) -> pd.DatetimeIndex:
    """UTC, with ticks of one moment moved a nanosecond apart, since backtesting.py looks bars up by time."""
    count = np.arange(len(times))
    return pd.DatetimeIndex((np.maximum.accumulate(times.to_physical().to_numpy() - count) + count).view("M8[ns]"))


def _profit_curve(price: NDArray[np.float64], trades: pl.DataFrame, instrument: Instrument) -> NDArray[np.float64]:
    """The profit at each tick, of shape (ticks,): cash[t] + held[t] × price[t]. Half the fee is paid on entry."""
    cash, held, quantity = np.zeros(len(price)), np.zeros(len(price)), trades["quantity"].to_numpy()
    for end, sign in (("entry", 1), ("exit", -1)):
        bought = sign * instrument.point_value * trades["direction"].to_numpy() * quantity
        np.add.at(held, trades[f"{end}_tick"].to_numpy(), bought)
        np.add.at(
            cash,
            trades[f"{end}_tick"].to_numpy(),
            -bought * trades[f"{end}_price"].to_numpy() - quantity * instrument.fee / 2,
        )
    return (cash.cumsum() + held.cumsum() * price).round(6)


def _drawdowns(drawdown: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Each drawdown's length and depth. backtesting.py loops over them, and a rising curve of ticks has thousands."""
    depth, time = drawdown.to_numpy(), drawdown.index.to_numpy()
    highs = np.append(np.flatnonzero(depth[:-1] == 0), len(depth) - 1)
    fell = np.diff(highs) > 1
    starts, ends = highs[:-1][fell], highs[1:][fell]
    lengths = np.full(len(depth), np.timedelta64("NaT", "ns"))
    lengths[ends] = time[ends] - time[starts]
    return pd.Series(lengths, drawdown.index, copy=False), pd.Series(np.maximum.reduceat(depth, starts))


def _compute(
    bars: pd.DataFrame, equity: NDArray, trades: pl.DataFrame, entries: NDArray, exits: NDArray, instrument: Instrument
) -> pd.Series:
    table = trades.select(
        Size=pl.col("direction") * pl.col("quantity") * instrument.point_value,
        EntryPrice="entry_price",
        ExitPrice="exit_price",
        PnL="profit",
        ReturnPct=pl.col("profit") / (instrument.point_value * pl.col("quantity") * pl.col("entry_price").abs()),
    ).to_pandas()
    table = table.assign(EntryBar=entries, ExitBar=exits, EntryTime=bars.index[entries], ExitTime=bars.index[exits])
    table["Duration"] = table["ExitTime"] - table["EntryTime"]
    # With no trades, or a single day, many ratios are undefined. They come out as NaN, which is reported as missing.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return _stats.compute_stats(table, equity, bars, None)


def as_numbers(results: pd.Series) -> dict[str, float | None]:
    numbers = {}
    for name, value in results.items():
        if name.startswith("_") or name in ("Start", "End"):
            continue
        if "Duration" in name:
            name, value = f"{name} [hours]", pd.Timedelta(value) / pd.Timedelta(hours=1)
        numbers[name] = float(value) if np.isfinite(value) else None
    return numbers


def _bars(prices: pl.DataFrame) -> DataFrame[Bars]:
    price = pl.col("price")
    return Bars.build(
        prices.group_by(bar=pl.int_range(pl.len()) // -(-prices.height // BARS), maintain_order=True).agg(
            pl.col("time").first(),
            pl.col("profit").last(),
            open=price.first(),
            high=price.max(),
            low=price.min(),
            close=price.last(),
        )
    )
