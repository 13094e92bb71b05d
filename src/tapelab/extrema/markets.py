"""Simulated trades around a hidden fair price, with clustered volatility, fat tails and bid-ask bounce.

In price steps, the fair price moves from one trade to the next by

    drift + volatility × Student's t with 4 degrees of freedom, scaled to a variance of 1.

The bid is the step below it and the ask the step above. A hidden pressure, of about ±1, sets the odds that a trade is
a purchase, or in one world how soon it comes. The worlds differ only in that pressure and in the drift.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.signal import lfilter
from scipy.special import expit

from tapelab.extrema.worlds import WorldName

Floats = NDArray[np.float64]

VOLATILITY = 0.35  # the median, in steps a trade
VOLATILITY_SPREAD, VOLATILITY_MEMORY = 0.35, 3000  # of its logarithm; in trades
PRESSURE_MEMORY = 300  # trades
BUYING = 0.7  # the log odds of a purchase at a pressure of 1
HURRY = 0.5  # how much that pressure shortens the logarithm of the wait for a purchase, in hurried-flow
DRIFT = 0.025  # steps a trade: 2.5% of the first price in a day of 20,000 trades
FORESIGHT, HORIZON = 0.7, 600  # signed flow's correlation with the coming move, and that move's length in trades
CREEP, CRASH = 0.0125, 250  # the rise in steps a trade, and the mean fall in steps of the crashes that undo it
# A breakout starts at the extreme of the last `RANGE` trades, if that has stood for `STOOD` of them.
RANGE, STOOD, BREAKOUT_TRADES, BREAKOUT_DRIFT = 800, 80, 50, 0.15


class Trades(NamedTuple):
    """Each has a value for every trade, in time order."""

    bid: NDArray[np.int64]  # in steps; the ask is one above
    side: NDArray[np.int64]  # 1 a purchase at the ask, -1 a sale at the bid
    pressure: Floats


def simulate_trades(
    world: WorldName, rng: np.random.Generator, moments: Floats, first_price: int, signal: float
) -> Trades:
    """`moments`, of shape (days, trades a day), holds each trade's time as a share of the session."""
    pressures, regimes, shocks, sides, crashes = rng.spawn(5)
    count = moments.size
    volatility = VOLATILITY * np.exp(VOLATILITY_SPREAD * _autoregression(regimes, count, VOLATILITY_MEMORY))
    noise = volatility * shocks.standard_t(4, count) / np.sqrt(2)
    pressure = _autoregression(pressures, count, PRESSURE_MEMORY)
    match world:
        case "signed-flow" | "hurried-flow":
            informed = signal * FORESIGHT
            pressure = informed * _coming_move(noise / volatility) + np.sqrt(1 - informed**2) * pressure
            fair = np.cumsum(noise)
        case "breakouts":
            fair = _with_breakouts(noise, pressure, signal * BREAKOUT_DRIFT)
        case "crashes":
            falls = crashes.exponential(CRASH, count) * (crashes.random(count) < CREEP / CRASH)
            fair = np.cumsum(noise + CREEP - falls)
        case "drift" | "clock" | "trend-days":
            pressure = _direction_of_drift(world, pressures, moments).ravel()
            fair = np.cumsum(noise + DRIFT * pressure)
        case _:
            fair = np.cumsum(noise)
    side = np.where(sides.random(count) < expit(BUYING * pressure * (world != "hurried-flow")), 1, -1)
    return Trades(first_price + np.floor(fair).astype(np.int64), side, pressure)


def hurried(moments: Floats, trades: Trades) -> Floats:
    """The moments again, with a shorter wait before a trade that goes with the pressure and a longer one otherwise."""
    waits = np.diff(moments, prepend=0) * np.exp(-HURRY * trades.side * trades.pressure).reshape(moments.shape)
    return waits.cumsum(axis=1) / waits.sum(axis=1, keepdims=True) * moments[:, -1:]


def _direction_of_drift(world: WorldName, rng: np.random.Generator, moments: Floats) -> Floats:
    if world == "clock":
        return np.where(moments < 0.5, 1.0, -1.0)
    by_day = rng.choice([-1.0, 1.0], (len(moments), 1)) if world == "trend-days" else 1.0
    return np.broadcast_to(by_day, moments.shape)


def _coming_move(shocks: Floats) -> Floats:
    """The sum of the later `shocks`, with weights that fall to 1/e after `HORIZON`, scaled to a variance of 1."""
    kept = np.exp(-1 / HORIZON)
    return lfilter([0, np.sqrt(1 - kept**2)], [1, -kept], shocks[::-1])[::-1]


def _autoregression(rng: np.random.Generator, count: int, memory: float) -> Floats:
    """A stationary series of variance 1, whose correlation falls to 1/e after `memory` values."""
    kept = np.exp(-1 / memory)
    shocks = rng.standard_normal(count)
    shocks[1:] *= np.sqrt(1 - kept**2)
    return lfilter([1], [1, -kept], shocks)


@njit(cache=True, nogil=True)
def _with_breakouts(noise: Floats, pressure: Floats, drift: float) -> Floats:
    """The sum of `noise`, with a run of `drift` each time it passes a standing extreme that `pressure` points at."""
    fair = np.zeros(len(noise))
    direction, until = 0, 0
    for now in range(1, len(noise)):
        fair[now] = fair[now - 1] + noise[now] + (direction * drift if now <= until else 0)
        if now <= until or now < RANGE:
            continue
        pushed, earlier = (1 if pressure[now] > 0 else -1), now - 1
        furthest = earlier
        while earlier >= now - RANGE and pushed * fair[earlier] < pushed * fair[now]:
            if pushed * fair[earlier] > pushed * fair[furthest]:
                furthest = earlier
            earlier -= 1
        if earlier < now - RANGE and furthest <= now - STOOD:
            direction, until = pushed, now + BREAKOUT_TRADES
    return fair
