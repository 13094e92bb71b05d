"""A simulated stock-day on twelve venues, with bid-ask bounce and, on one venue, informed trades.

The midpoint is a random walk and trades do not move it, so with nothing planted no window of any size foretells
more than its last trade's bounce.
"""

from datetime import date, datetime, time
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from tapelab.bellwether.labels import CENT
from tapelab.bellwether.sample import session_ns
from tapelab.schemas.inputs import EquityQuotes, EquityTrades

QUOTING_VENUES = list("NPTZKJYBVXA")
TRADING_VENUES = [*QUOTING_VENUES, "D"]  # FINRA reports trades and has no quote
INFORMED_VENUE = "K"
INFORMED_SHARE = 0.7  # of that venue's trades, at full signal; the others take a side at random

MOVES_PER_WINDOW = 10  # one-cent steps of the midpoint; the bounce rule then scores about 61%, as on real stocks
REFRESH_SHARE = 0.02  # of trades, before which the venues quote new sizes though the price stays
SIZE_RANGES = np.array([(1, 99), (100, 100), (101, 1_000), (1_001, 10_000), (10_001, 50_000)])
SIZE_SHARES = (0.38, 0.42, 0.17, 0.025, 0.005)


class SimulatedDay(NamedTuple):
    trades: pl.DataFrame
    quotes: pl.DataFrame
    informed: np.ndarray  # the planted truth, a flag a trade


def simulate_day(
    rng: np.random.Generator, day: date, windows: int, signal: float, window_size: int = 289, dollars: int = 40
) -> SimulatedDay:
    """A day of so many labelled windows. An informed trade buys if the next window's mean midpoint is higher."""
    count = (windows + 1) * window_size
    times = _trade_times(rng, day, count)
    steps = rng.choice([-1, 1], count) * (rng.random(count) < MOVES_PER_WINDOW / window_size)
    bid = np.abs(100 * dollars + steps.cumsum()) + 2  # cents; the spread is one cent
    venue = rng.integers(len(TRADING_VENUES), size=count)
    by_window = bid.reshape(-1, window_size)
    coming = np.repeat([*np.sign((by_window[1:] - by_window[:-1, -1:]).sum(axis=1)), 0], window_size)
    chosen = (venue == TRADING_VENUES.index(INFORMED_VENUE)) & (rng.random(count) < INFORMED_SHARE * signal)
    informed = chosen & (coming != 0)
    buys = np.where(informed, coming > 0, rng.random(count) < 0.5)
    smallest, largest = SIZE_RANGES[rng.choice(len(SIZE_RANGES), count, p=SIZE_SHARES)].T
    trades = pl.DataFrame(
        {
            "time": times,
            "venue": pl.Series(TRADING_VENUES).gather(venue),
            "price": (bid + buys) * CENT,
            "size": rng.integers(smallest, largest, endpoint=True),
        }
    ).with_columns(sequence=pl.row_index() + 1, conditions=pl.lit("@"), correction=0, suspicious=False)
    requoted = (steps != 0) | (rng.random(count) < REFRESH_SHARE)
    requoted[0] = True
    return SimulatedDay(EquityTrades.build(trades), _quotes(rng, times[requoted] - 1, bid[requoted]), informed)


def _trade_times(rng: np.random.Generator, day: date, count: int) -> np.ndarray:
    """Bursty times in nanoseconds, all different and within the day's hours."""
    opening = int(datetime.combine(day, time(9, 30), ZoneInfo("America/New_York")).timestamp()) * 10**9
    elapsed = rng.lognormal(sigma=2.0, size=count + 1).cumsum()
    spacing = 2 * np.arange(1, count + 1)  # leaves room for the quotes, a nanosecond before their trade
    return opening + spacing + (elapsed[:-1] / elapsed[-1] * (session_ns(day) - 4 * count)).astype(np.int64)


def _quotes(rng: np.random.Generator, times: np.ndarray, bid: np.ndarray) -> pl.DataFrame:
    """Every venue quotes at each time, at the best price or a cent behind it."""
    venues = len(QUOTING_VENUES)
    behind = rng.random((2, len(times), venues))
    behind = behind > np.maximum(behind.min(axis=2, keepdims=True), 0.7)
    bid_size, ask_size = 100 * rng.geometric(0.2, (2, len(times) * venues))
    quotes = pl.DataFrame(
        {
            "time": np.repeat(times, venues),
            "venue": pl.Series(QUOTING_VENUES).gather(np.tile(np.arange(venues), len(times))),
            "bid": (bid[:, None] - behind[0]).ravel() * CENT,
            "bid_size": bid_size,
            "ask": (bid[:, None] + 1 + behind[1]).ravel() * CENT,
            "ask_size": ask_size,
        }
    )
    return EquityQuotes.build(quotes.with_columns(sequence=pl.row_index() + 1, firm=True, best_only=False))
