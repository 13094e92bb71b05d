"""The trades of a simulated stock-day: their venues, sizes, conditions, speeds and sides."""

from typing import NamedTuple

import numpy as np

from tapelab.bellwether.attributes import VENUES
from tapelab.bellwether.traits import GAPS, SIZES, Trait
from tapelab.bellwether.worlds import Design, Informed

QUOTING_VENUES = list("NPTZKJYBVXA")
TRADING_VENUES = [*QUOTING_VENUES, "D"]  # FINRA reports trades and has no quote
SIZE_RANGES = np.array([(1, 99), (100, 100), (101, 1_000), (1_001, 10_000), (10_001, 50_000)])  # as traits.SIZES
SHARES: dict[Trait, dict[str, float]] = {  # of all trades; the traits are drawn independently
    "venue": {VENUES[letter]: 1 / len(TRADING_VENUES) for letter in TRADING_VENUES},
    "size": dict(zip(SIZES, (0.38, 0.42, 0.17, 0.025, 0.005), strict=True)),
    "conditions": {"Regular": 0.75, "Sweep": 0.25},
    "gap": {GAPS[0]: 0.25, "Slower": 0.75},
}
OPEN_ORDERS, ORDER_TAIL = 4, 1.5  # split orders at work at once; one has k trades or more with probability k ** -1.5


class Orders(NamedTuple):
    """An element for each trade."""

    venue: np.ndarray  # its place in TRADING_VENUES
    size: np.ndarray  # shares
    sweep: np.ndarray
    fast: np.ndarray  # within a millisecond of the previous trade
    levels: dict[Trait, np.ndarray]  # its place in SHARES


def draw_orders(rng: np.random.Generator, count: int, design: Design) -> Orders:
    shares = {trait: _shares(trait, design.informed) for trait in SHARES}
    levels = {trait: rng.choice(len(share), count, p=share) for trait, share in shares.items()}
    if design.clock_drift:  # NYSE gains on the others through the day, so that the mix of venues tells the time
        levels["venue"][rng.random(count) < np.linspace(0, 0.3, count)] = TRADING_VENUES.index("N")
    smallest, largest = SIZE_RANGES[levels["size"]].T
    size = np.asarray(rng.integers(smallest, largest, endpoint=True))
    return Orders(levels["venue"], size, levels["conditions"] == 1, levels["gap"] == 0, levels)


def draw_sides(
    rng: np.random.Generator, orders: Orders, coming: np.ndarray, design: Design, signal: float
) -> tuple[np.ndarray, np.ndarray]:
    """Which trades are buys, and which are informed. `coming` is the sign of the move after each window."""
    count, plant = len(orders.size), design.informed
    if plant is None:
        return _split_orders(rng, count) if design.split_orders else rng.random(count) < 0.5, np.zeros(count, bool)
    view = np.repeat(np.where(rng.random(len(coming)) < plant.accuracy, coming, -coming), count // len(coming))
    level = orders.levels[plant.trait]
    lean = signal * _leans(plant)[level]  # the mean of side × view
    leaning = (rng.random(count) < np.abs(lean)) & (view != 0)
    buys = np.where(leaning, lean * view > 0, rng.random(count) < 0.5)
    return buys, leaning & (level == list(SHARES[plant.trait]).index(plant.level))


def _shares(trait: Trait, plant: Informed | None) -> np.ndarray:
    shares = np.array(list(SHARES[trait].values()))
    if plant is None or plant.trait != trait:
        return shares
    marked = np.array(list(SHARES[trait])) == plant.level
    return np.where(marked, plant.level_share, shares * (1 - plant.level_share) / shares[~marked].sum())


def _leans(plant: Informed) -> np.ndarray:
    """For each of the trait's levels, the mean of its trades' side × the informed view.

    To hide the informed, the other levels lean so that Σ share × lean = 0. Whatever the view, every side is then a fair
    coin, so neither the prices nor the net number of buys give it away. Where size is the mark, the net volume must
    not either: Σ share × mean size × lean = 0. Trades of up to 100 shares and of 1,001 to 10,000 then meet both.
    """
    shares = _shares(plant.trait, plant)
    marked = np.array(list(SHARES[plant.trait])) == plant.level
    leans = plant.share * marked
    if not plant.hidden:
        return leans
    if plant.trait == "size":
        totals = np.array([shares, shares * SIZE_RANGES.mean(axis=1)])  # 2 totals × levels
        groups = np.array([(SIZE_RANGES[:, 1] <= 100) & ~marked, SIZE_RANGES[:, 0] == 1_001]).T  # levels × 2 groups
    else:
        totals, groups = shares[None], ~marked[:, None]
    return leans - groups @ np.linalg.solve(totals @ groups, totals @ leans)


def _split_orders(rng: np.random.Generator, count: int) -> np.ndarray:
    """Each trade belongs to one of a few open orders. Their lengths follow a power law, as the sides' memory does."""
    order, buys = rng.integers(OPEN_ORDERS, size=count), np.empty(count, bool)
    for slot in range(OPEN_ORDERS):
        trades = np.flatnonzero(order == slot)
        ends = (1 + rng.pareto(ORDER_TAIL, len(trades))).astype(np.int64).cumsum()
        buys[trades] = (rng.random(len(trades)) < 0.5)[np.searchsorted(ends, np.arange(len(trades)), side="right")]
    return buys
