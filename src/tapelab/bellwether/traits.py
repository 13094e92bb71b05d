"""The traits that can mark a kind of trade (venue, size, sale conditions and gap), and each trait's levels."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal, cast

import numba
import numpy as np
import polars as pl

from tapelab.bellwether.arrays import read_only
from tapelab.bellwether.attributes import CONDITIONS
from tapelab.bellwether.stock_market import US_VENUES, venue_names

Trait = Literal["venue", "size", "conditions", "gap"]

SWEEP, ODD_LOT = 1, 2  # bits of a trade's conditions

SIZES = ("Under 100", "Exactly 100", "101 to 1,000", "1,001 to 10,000", "Over 10,000")  # shares
GAP_EDGES_NS = (10**6, 10**8, 10**9)
KINDS_OF_SALE = ("Regular", "Sweep", "Odd lot", "Odd-lot sweep", "Other")
GAPS = ("Under 1 ms", "1 to 100 ms", "0.1 to 1 s", "1 s or more")  # since the stock's previous trade


@cache
def level_names(venues: tuple[str, ...] = US_VENUES) -> dict[Trait, tuple[str, ...]]:
    """Each trait's levels in a market with these venues. Nasdaq's two letters are one level."""
    return {"venue": tuple(dict.fromkeys(venue_names(venues))), "size": SIZES, "conditions": KINDS_OF_SALE, "gap": GAPS}


TRAITS = tuple(level_names())


def venues_of(trades: pl.DataFrame) -> tuple[str, ...]:
    """All the venues of the market that a tape or a table of influence is from, in the order of their codes."""
    return tuple(cast(pl.Enum, trades["venue"].dtype).categories)


@cache
def _venue_levels(venues: tuple[str, ...]) -> np.ndarray:
    return np.array([level_names(venues)["venue"].index(name) for name in venue_names(venues)], np.uint8)


def trait_levels(tape: pl.DataFrame) -> dict[Trait, np.ndarray]:
    """Every trade's place in each trait's `level_names`. Give the whole stock-day: its first gap runs from the open."""
    gap = np.diff(tape["elapsed"].to_numpy(), prepend=0)
    return {
        "venue": _venue_levels(venues_of(tape))[tape["venue"].to_physical().to_numpy()],
        "size": size_classes(read_only(tape["size"])).astype(np.uint8),
        "conditions": np.minimum(tape["conditions"].to_numpy(), KINDS_OF_SALE.index("Other")),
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
