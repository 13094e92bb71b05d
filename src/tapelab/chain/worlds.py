"""The simulated chains in which the findings are tested, as the hidden series behind their prices and graphs.

Every world but `cohesion` has clustered volatility and fat tails. `signal` scales what is planted, and nothing else.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

from tapelab.statistics.worlds import World

DAILY_VOLATILITY = 0.03
PERSISTENCE = 0.3  # of a hidden series, from day to day
EXPLAINED = 0.6  # the share of the next return's variance that the mood explains in `cohesion`
WEAKLY_EXPLAINED = 0.15  # the same in the other worlds of direction; `cohesion` has it at half its signal
VOLATILITY_LOADING = 0.38  # of log volatility on the day before's activity; it explains under 15% of |return|

WORLDS = {
    "cohesion": World(
        "A mood makes transfers mutual, and explains 60% of the next return.", ("direction",), also_true=("volatility",)
    ),
    "weak-cohesion": World("The same mood explains 15% of the next return.", ("direction",)),
    "hub-inflow": World("The share of transfers into one hub explains 15% of the next return.", ("direction",)),
    "growth": World("Activity wanders upwards, and its daily change explains 15% of the next return.", ("direction",)),
    "volatility": World("A busy day precedes a volatile one, and every sign is a coin's.", ("volatility",)),
    "skewed-volatility": World("The same, while returns drift upwards and are skewed to the left.", ("volatility",)),
    "noise": World("The graph follows the price, and foretells nothing."),
    "trends": World("Activity, cohesion and volatility all rise through the years."),
    "weekly": World("The graph, the mean return and volatility all follow the days of the week."),
    "echo": World("Returns have momentum, and the graph echoes the day's return and its size."),
    "wicks": World("A long lower wick explains 15% of the next return, and none of the study's features sees it."),
}


class Hidden(NamedTuple):
    """A value for each day. The graph of day t is known at the close that ends `shock[t]`."""

    shock: np.ndarray  # the log return, in units of DAILY_VOLATILITY
    mood: np.ndarray  # sets how often transfers are returned or close a triangle
    log_activity: np.ndarray | float = 0.0
    inflow: np.ndarray | float = 0.0  # the share of the links that go into one hub, beyond its usual ones
    lower_wick: np.ndarray | None = None  # its share of both wicks; by default they are independent


def draw_world(world: str, days: int, signal: float, rng: np.random.Generator) -> Hidden:
    return _DRAW[world](days, signal, rng)


def _cohesion(days: int, signal: float, rng: np.random.Generator) -> Hidden:
    mood = _driver(days + 1, rng)
    return Hidden(_foretold(mood, signal**2 * EXPLAINED, rng.normal(size=days)), mood[1:])


def _weak_cohesion(days: int, signal: float, rng: np.random.Generator) -> Hidden:
    mood = _driver(days + 1, rng)
    return Hidden(_foretold(mood, signal**2 * WEAKLY_EXPLAINED, _shocks(days, rng)), mood[1:])


def _hub_inflow(days: int, signal: float, rng: np.random.Generator) -> Hidden:
    """Deposits at an exchange come before a fall."""
    deposits = _driver(days + 1, rng)
    shock = _foretold(-deposits, signal**2 * WEAKLY_EXPLAINED, _shocks(days, rng))
    return Hidden(shock, _driver(days, rng), inflow=np.clip(0.25 + 0.1 * deposits[1:], 0, 1))


def _growth(days: int, signal: float, rng: np.random.Generator) -> Hidden:
    change = rng.normal(size=days + 1)
    shock = _foretold(change, signal**2 * WEAKLY_EXPLAINED, _shocks(days, rng))
    wandering = lfilter([0.2], [1, -0.95], change[1:])
    return Hidden(shock, _driver(days, rng), log_activity=wandering + np.linspace(-0.5, 0.5, days))


def _volatility(days: int, signal: float, rng: np.random.Generator, drift: float = 0, skewed: bool = False) -> Hidden:
    busy, loading = _driver(days + 1, rng), signal * VOLATILITY_LOADING
    shock = drift + np.exp(loading * busy[:-1] - loading**2) * _shocks(days, rng, skewed)
    return Hidden(shock, _driver(days, rng), log_activity=0.4 * busy[1:])


def _skewed_volatility(days: int, signal: float, rng: np.random.Generator) -> Hidden:
    """Calm days are then up more often than wild ones, though the mean return is the same."""
    return _volatility(days, signal, rng, drift=0.2, skewed=True)


def _noise(days: int, signal: float, rng: np.random.Generator) -> Hidden:
    return Hidden(_shocks(days, rng), _driver(days, rng))


def _trends(days: int, signal: float, rng: np.random.Generator) -> Hidden:
    time = np.linspace(-1, 1, days)
    return Hidden(np.exp(0.8 * time - 0.3) * _shocks(days, rng), 0.5 * _driver(days, rng) + time, log_activity=time)


def _weekly(days: int, signal: float, rng: np.random.Generator) -> Hidden:
    pattern = rng.permutation(np.linspace(-1.5, 1.5, 7))[np.arange(days + 1) % 7]
    shock = 0.4 * pattern[:-1] + np.exp(0.35 * pattern[:-1] - 0.2) * _shocks(days, rng)
    return Hidden(shock, pattern[1:] + 0.3 * _driver(days, rng), log_activity=0.3 * pattern[1:])


def _echo(days: int, signal: float, rng: np.random.Generator) -> Hidden:
    shock = lfilter([1], [1, -0.35], _shocks(days, rng))
    return Hidden(shock, shock + 0.3 * _driver(days, rng), log_activity=0.5 * np.log(0.3 + np.abs(shock)))


def _wicks(days: int, signal: float, rng: np.random.Generator) -> Hidden:
    buying = _driver(days + 1, rng)
    shock = _foretold(buying, signal**2 * WEAKLY_EXPLAINED, _shocks(days, rng))
    return Hidden(shock, _driver(days, rng), lower_wick=expit(buying[1:]))


def _driver(days: int, rng: np.random.Generator) -> np.ndarray:
    """A Gaussian series of variance 1 that keeps a little of the day before."""
    series = rng.normal(size=days)
    for day in range(1, days):
        series[day] = PERSISTENCE * series[day - 1] + np.sqrt(1 - PERSISTENCE**2) * series[day]
    return series


def _shocks(days: int, rng: np.random.Generator, skewed: bool = False) -> np.ndarray:
    """GARCH(1, 1) of mean 0 and variance 1, on Student's t with 5 degrees of freedom or on a reversed gamma."""
    shocks = (2 - rng.gamma(2, size=days)) / np.sqrt(2) if skewed else rng.standard_t(5, days) * np.sqrt(3 / 5)
    variance = 1.0
    for day in range(days):
        shocks[day] *= np.sqrt(variance)
        variance = 0.05 + 0.08 * shocks[day] ** 2 + 0.87 * variance
    return shocks


def _foretold(driver: np.ndarray, share: float, noise: np.ndarray) -> np.ndarray:
    """Shocks of whose variance the day before's `driver` explains `share`. It has one day more than `noise`."""
    return np.sqrt(share) * driver[:-1] + np.sqrt(1 - share) * noise


_DRAW: dict[str, Callable[[int, float, np.random.Generator], Hidden]] = {
    "cohesion": _cohesion,
    "weak-cohesion": _weak_cohesion,
    "hub-inflow": _hub_inflow,
    "growth": _growth,
    "volatility": _volatility,
    "skewed-volatility": _skewed_volatility,
    "noise": _noise,
    "trends": _trends,
    "weekly": _weekly,
    "echo": _echo,
    "wicks": _wicks,
}
