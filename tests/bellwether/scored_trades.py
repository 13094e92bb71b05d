"""Random scored trades, and the paper's regressors built the plain way, for tests and benchmarks."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl

from tapelab.bellwether.attributes import CONDITIONS, VENUES
from tapelab.bellwether.stock_market import US_VENUES, alphabetical
from tapelab.schemas.bellwether import Influence


def scored_day(rng, symbol, year, day, windows, window_size, venues, etf=False):
    count = windows * window_size
    window = np.repeat(np.arange(windows), window_size)
    position = np.tile(np.arange(window_size), windows)
    venue = rng.integers(len(venues), size=count)
    log_gap = rng.uniform(0, 22, count)
    context = rng.normal(0, 0.3) + rng.normal(0, 0.5, windows)[window]  # so that clustering matters
    trades = {
        "symbol": symbol,
        "time": datetime(year, 3, 1, 15) + timedelta(days=day),
        "window": window,
        "position": position,
        "venue": pl.Series(list(venues), dtype=pl.Enum(alphabetical(US_VENUES))).gather(venue),
        "size": rng.choice(
            [0.5, 99, 100, 101, 1000, 1001, 10_000, 10_001], count, p=np.array([2, 4, 6, 2, 2, 1, 1, 2]) / 20
        ),
        "price": rng.uniform(10, 300) + rng.normal(0, 0.01, count).cumsum(),
        "etf": etf,
        "time_of_day": np.linspace(0, 1, count),
        "log_gap": log_gap,
        "predicted": rng.integers(2, size=windows)[window],
        "influence": rng.lognormal(2 + context + 0.05 * venue - 0.02 * log_gap + position / window_size, 0.7),
    }
    trades |= {"trade_id": np.arange(count), "side": 1, "midpoint": trades["price"], "position_free": 0.0}
    trades |= dict.fromkeys(CONDITIONS, False) | {"sweep": rng.random(count) < 0.3, "auction": rng.random(count) < 0.1}
    return Influence.build(trades | {"odd_lot": (trades["size"] < 100) & (position % 4 > 0)})


def dense_design(trades: pl.DataFrame) -> pd.DataFrame:
    """Every regressor of every model, under the name that the study gives it."""
    size, years = trades["size"].to_numpy(), trades["time"].dt.year().to_numpy()
    gap = {"Log gap": trades["log_gap"].to_numpy().astype(float)}
    sizes = {
        "Under 100": size < 100,
        "101 to 1,000": (size > 100) & (size <= 1000),
        "1,001 to 10,000": (size > 1000) & (size <= 10_000),
        "Over 10,000": size > 10_000,
    }
    year = {str(one): years == one for one in np.unique(years)[1:]}
    venue = {
        f"{VENUES[one]} ({one})": (trades["venue"] == one).to_numpy() for one in trades["venue"].unique() if one != "N"
    }
    position_mean = trades.select(pl.col("influence").cast(pl.Float64).mean().over("position")).to_series()
    plain = {"ETF": "etf", "Time of day": "time_of_day", "Price": "price", "Predicted up": "predicted"}
    plain |= {"Sweep": "sweep", "Odd lot": "odd_lot", "Other sale condition": "auction"}
    columns = {name: trades[column].to_numpy() for name, column in plain.items()} | gap | sizes | year | venue
    columns |= {"Constant": np.ones(len(size)), "Mean influence at the position": position_mean.to_numpy()}
    for left, right in [(sizes, year), (gap, year), (sizes, venue), (year, venue), (gap, sizes), (gap, venue)]:
        columns |= {f"{a} × {b}": left[a] * right[b] for a in left for b in right}
    return pd.DataFrame(columns)


def clusters(trades: pl.DataFrame, *within: str) -> np.ndarray:
    """A number for each stock-day, or for each value of `within` in each."""
    return trades.select(pl.struct("symbol", pl.col("time").dt.date(), *within).rle_id()).to_series().to_numpy()
