"""Plain files for the record's tests, written apart from tapelab's simulators."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl

FIRST_DAY = date(2024, 2, 5)
# Short peaks give many levels from few ticks.
QUICK_EXTREMA = {"window": 60, "min_width": 10, "max_width": 50, "long_window": 30, "short_window": 5, "offsets": 1}
QUICK_EXTREMA |= {"rebound_sizes": (7,), "shuffles": 1, "depths": (3,), "learning_rates": (0.3,)}
QUICK_EXTREMA |= {"elimination_iterations": 5, "thresholds": (0.25,), "timezone": "UTC"}


def weekdays(count, first=FIRST_DAY):
    return [day.item() for day in np.busday_offset(first, np.arange(count), roll="forward")]


def futures_day(day, opening, seed, trades=1500, contract=None):
    """A CME trading day of a walk with gaps, in whole seconds. It begins on the UTC day before."""
    rng = np.random.default_rng([seed, day.toordinal()])
    steps = rng.choice([-3, -1, 0, 1, 3], trades, p=[0.02, 0.38, 0.2, 0.38, 0.02]).cumsum()
    seconds = np.sort(rng.integers(0, 21 * 3600, trades)).astype("m8[s]")
    time = np.datetime64(datetime(day.year, day.month, day.day) - timedelta(hours=1), "us") + seconds
    rows = pl.DataFrame({"time": time, "price": opening + steps / 4, "size": rng.integers(1, 9, trades)})
    return rows.with_columns(contract=pl.lit(contract)) if contract else rows


def futures_days(days, opening=5000.0, seed=0, **options):
    """By day. Each opens where the last one closed."""
    tables = {}
    for day in days:
        tables[day] = futures_day(day, opening, seed, **options)
        opening = tables[day]["price"][-1]
    return tables


def write(path, *tables):
    path.parent.mkdir(parents=True, exist_ok=True)
    pl.concat(tables).write_csv(path)
    return path


def candles(days, seed=0, opening=100.0):
    close = (opening * np.exp(np.random.default_rng(seed).normal(0, 0.03, days).cumsum())).round(3)
    dates = [date(2020, 1, 1) + timedelta(day) for day in range(days)]
    return pl.DataFrame({"date": dates, "open": close, "high": close * 1.01, "low": close * 0.99, "close": close})
