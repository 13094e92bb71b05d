"""The traits that can mark a kind of trade (venue, size, sale conditions and gap), and each trait's levels."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numba
import numpy as np
import polars as pl

from tapelab.bellwether.arrays import read_only
from tapelab.bellwether.attributes import CONDITIONS, VENUES
from tapelab.bellwether.windows import since_open

Trait = Literal["venue", "size", "conditions", "gap"]

SWEEP, ODD_LOT = 1, 2  # bits of a trade's conditions

SIZES = ("Under 100", "Exactly 100", "101 to 1,000", "1,001 to 10,000", "Over 10,000")  # shares
GAP_EDGES_NS = (10**6, 10**8, 10**9)
LEVELS: dict[Trait, tuple[str, ...]] = {
    "venue": tuple(dict.fromkeys(VENUES.values())),  # Nasdaq's two letters are one level
    "size": SIZES,
    "conditions": ("Regular", "Sweep", "Odd lot", "Odd-lot sweep", "Other"),
    "gap": ("Under 1 ms", "1 to 100 ms", "0.1 to 1 s", "1 s or more"),  # since the stock's previous trade
}
TRAITS = tuple(LEVELS)
_VENUE_LEVELS = np.array([LEVELS["venue"].index(name) for name in VENUES.values()], np.uint8)


def trait_levels(tape: pl.DataFrame) -> dict[Trait, np.ndarray]:
    """For each trait, every trade's place in LEVELS. Give the whole stock-day: its first gap runs from the open."""
    gap = np.diff(since_open(tape["time"]), prepend=0)
    return {
        "venue": _VENUE_LEVELS[tape["venue"].to_numpy()],
        "size": size_classes(read_only(tape["size"])).astype(np.uint8),
        "conditions": np.minimum(tape["conditions"].to_numpy(), LEVELS["conditions"].index("Other")),
        "gap": count_reached(gap, GAP_EDGES_NS),
    }


def count_reached(values: np.ndarray, edges: Iterable[float]) -> np.ndarray:
    """How many of a few edges each value equals or exceeds."""
    counts = np.zeros(len(values), np.uint8)
    for edge in edges:
        counts += values >= edge
    return counts


def condition_masks(conditions: pl.Series, kinds: Sequence[str]) -> np.ndarray:
    """Bit n is set where a trade's conditions have any of the letters of the n-th kind."""
    distinct = conditions.unique()
    masks = [sum(1 << bit for bit, kind in enumerate(kinds) if set(kind) & set(letters)) for letters in distinct]
    return np.array(masks, np.uint8).take(conditions.cast(pl.Enum(distinct)).to_physical().to_numpy())


def condition_flags(masks: np.ndarray) -> dict[str, np.ndarray]:
    """A Boolean array for each of CONDITIONS."""
    return {name: (masks >> bit & 1).astype(bool) for bit, name in enumerate(CONDITIONS)}


@numba.njit(cache=True, nogil=True)
def size_classes(shares: np.ndarray) -> np.ndarray:
    """Places in SIZES."""
    classes = np.empty(len(shares), np.uint16)
    for row in range(len(shares)):
        size = shares[row]
        classes[row] = int(size >= 100) + int(size > 100) + int(size > 1_000) + int(size > 10_000)
    return classes
