"""A simulated stock-day on twelve venues, in any of the worlds that `worlds.py` lists.

Trades never move the midpoint. Informed traders see some of its future, so with none of them no window foretells more
than its bounce, its total flow and the clock do.
"""

from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.signal import lfilter

from tapelab.bellwether.order_flow import QUOTING_VENUES, TRADING_VENUES, draw_orders, draw_sides
from tapelab.bellwether.params import WorldName
from tapelab.bellwether.traits import GAP_EDGES_NS
from tapelab.bellwether.worlds import DESIGNS
from tapelab.markets.calendars import Calendar
from tapelab.markets.options import US_CALENDAR
from tapelab.schemas.inputs import EquityQuotes, EquityTrades

INFORMED_VENUE = "K"  # in the default world

MOVES_PER_WINDOW = 10  # steps of the midpoint, on average; the bounce rule then scores about 61%, as on real stocks
STEP_TAIL = 3.5  # a step is k cents or more with probability k ** -STEP_TAIL
RATE_SPREAD, RATE_MEMORY = 0.6, 0.95  # of the log rate of steps: its deviation, and its correlation between windows
REFRESH_SHARE = 0.02  # of trades, before which the venues quote new sizes though the price stays
_CONDITIONS = pl.Series(["@", "@F", "@I", "@FI"])  # by sweep + 2 × odd lot


class SimulatedDay(NamedTuple):
    trades: pl.DataFrame
    quotes: pl.DataFrame
    informed: np.ndarray  # the planted truth, a flag a trade


def simulate_day(
    rng: np.random.Generator,
    day: date,
    windows: int,
    signal: float,
    window_size: int = 289,
    dollars: int = 40,
    world: WorldName = "strong-venue",
    calendar: str = US_CALENDAR,
    decimals: int = 2,
) -> SimulatedDay:
    """A day of so many labelled windows. Informed traders have a view on the next window's mean midpoint.

    The price moves in steps of its last decimal, called cents here, and starts at 100 × `dollars` of them.
    """
    session, in_zone = Calendar(calendar).session(day), pl.Datetime("ns", Calendar(calendar).timezone)
    if session is None:
        raise ValueError(f"{day} is no trading day of {calendar}")
    design, count = DESIGNS[world], (windows + 1) * window_size
    orders = draw_orders(rng, count, design)
    elapsed = _trade_times(rng, orders.fast, session.length)
    steps = _steps(rng, window_size, lean=design.clock_drift * np.sign(session.length / 2 - elapsed))
    bid = np.abs(100 * dollars + steps.cumsum()) + 2  # cents; the spread is one cent
    by_window = bid.reshape(-1, window_size)
    coming = np.append(np.sign((by_window[1:] - by_window[:-1, -1:]).sum(axis=1)), 0)
    buys, informed = draw_sides(rng, orders, coming, design, signal)

    price = bid + buys
    if design.midpoint_venue:
        price = np.where(orders.venue == TRADING_VENUES.index(design.midpoint_venue), bid + 0.5, price)
    times = pl.Series(session.moments(elapsed))
    trades = pl.DataFrame(
        {
            "time": times.cast(in_zone),
            "venue": pl.Series(TRADING_VENUES).gather(orders.venue),
            "price": price / 10**decimals,
            "size": orders.size,
            "conditions": _CONDITIONS.gather(orders.sweep + 2 * (orders.size < 100)),
        }
    ).with_columns(sequence=pl.row_index() + 1, correction=0, suspicious=False)

    quoted_bid = bid[np.maximum(np.arange(count) - design.quote_delay, 0)]
    requoted = (np.diff(quoted_bid, prepend=0) != 0) | (rng.random(count) < REFRESH_SHARE)
    quotes = _quotes(rng, (times.filter(requoted) - 1).cast(in_zone), quoted_bid[requoted], decimals)
    return SimulatedDay(EquityTrades.build(trades), quotes, informed)


def _trade_times(rng: np.random.Generator, fast: np.ndarray, session: int) -> np.ndarray:
    """Bursty times in nanoseconds since the open. A fast trade's gap is under a millisecond, and no other's is."""
    millisecond = GAP_EDGES_NS[0]
    gaps = np.where(fast, np.exp(rng.uniform(np.log(5_000), np.log(millisecond / 2), len(fast))), millisecond)
    waits = rng.lognormal(sigma=1.5, size=len(fast) + 1) * np.append(~fast, True)  # the last one runs to the close
    return (gaps + waits[:-1] / waits.sum() * (session - gaps.sum())).astype(np.int64).cumsum()


def _steps(rng: np.random.Generator, window_size: int, lean: np.ndarray) -> np.ndarray:
    """The midpoint's move before each trade, in cents. Moves come in clusters, and their sizes have a fat tail."""
    shocks = rng.standard_normal(len(lean) // window_size)
    shocks[1:] *= np.sqrt(1 - RATE_MEMORY**2)
    rate = np.exp(RATE_SPREAD * lfilter([1], [1, -RATE_MEMORY], shocks) - RATE_SPREAD**2 / 2)
    moves = np.flatnonzero(rng.random(len(lean)) < np.repeat(rate, window_size) * MOVES_PER_WINDOW / window_size)
    steps = np.zeros(len(lean), np.int64)
    direction = np.where(rng.uniform(-1, 1, len(moves)) < lean[moves], 1, -1)
    steps[moves] = direction * (1 + rng.pareto(STEP_TAIL, len(moves))).astype(np.int64)
    return steps


def _quotes(rng: np.random.Generator, times: pl.Series, bid: np.ndarray, decimals: int) -> pl.DataFrame:
    """Every venue quotes at each time, at the best price or a cent behind it."""
    venues = len(QUOTING_VENUES)
    behind = rng.random((2, len(times), venues))
    behind = behind > np.maximum(behind.min(axis=2, keepdims=True), 0.7)
    bid_size, ask_size = 100 * rng.geometric(0.2, (2, len(times) * venues))
    quotes = pl.DataFrame(
        {
            "time": times.gather(np.repeat(np.arange(len(times)), venues)),
            "venue": pl.Series(QUOTING_VENUES).gather(np.tile(np.arange(venues), len(times))),
            "bid": (bid[:, None] - behind[0]).ravel() / 10**decimals,
            "bid_size": bid_size,
            "ask": (bid[:, None] + 1 + behind[1]).ravel() / 10**decimals,
            "ask_size": ask_size,
        }
    )
    return EquityQuotes.build(quotes.with_columns(sequence=pl.row_index() + 1, firm=True, best_only=False))
