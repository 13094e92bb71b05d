"""The regressors of the paper's Tables 9 to 14 and of its equation 1, and the sale conditions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from tapelab.bellwether.regression.cells import BASIS, Moments, block_of, rows_of
from tapelab.bellwether.stock_market import is_us, venue_labels
from tapelab.bellwether.traits import SIZES

ROUND_LOT = SIZES.index("Exactly 100")  # a reference, as are the first year and `reference_venue`

_BASIC = ("constant", "attribute", "year")
_FULL = (*_BASIC, "size", "size × year", "gap × year", "venue")
MODELS = {  # the groups of terms in each
    "basic": _BASIC,
    "sizes": _FULL[:-3],
    "size_by_year": _FULL[:-2],
    "gap_by_year": _FULL[:-1],
    "full": _FULL,
    "full_with_position": (*_FULL, "position"),
    "full_with_conditions": (*_FULL, "condition"),
    "equation_1": (*_FULL, "size × venue", "year × venue", "gap × size", "gap × venue"),
}
OWN_MODEL = "full_with_own"  # only in a run with own features
SAMPLES = {"all": (0, 1), "predicted up": (1,), "predicted down": (0,)}


class Term(NamedTuple):
    """A regressor: the number `basis` on the cells that have these levels, and 0 elsewhere."""

    name: str
    levels: dict[str, int]
    basis: str = "one"
    group: str = ""


GAP = Term("Log gap", {}, "log_gap")
ETF = Term("ETF", {"etf": 1})
PREDICTED_UP = Term("Predicted up", {"predicted": 1})
CONDITION_TERMS = {"Sweep": "sweep", "Odd lot": "odd_lot", "Other sale condition": "other_condition"}


def reference_venue(venues: Sequence[str]) -> int:
    """The place of NYSE, as in the paper; in another market, that of the first venue."""
    return venues.index("N") if is_us(venues) else 0


def dummies(moments: Moments) -> dict[str, list[Term]]:
    """A term for every size class, and for every year and venue that has trades."""
    seen = {factor: np.unique(levels[moments.counts > 0]).tolist() for factor, levels in moments.levels().items()}
    labels = venue_labels(moments.venues)
    return {
        "size": [Term(name, {"size": size}) for size, name in enumerate(SIZES)],
        "year": [Term(str(year), {"year": year}) for year in seen["year"]],
        "venue": [Term(labels[venue], {"venue": venue}) for venue in seen["venue"]],
    }


def model_terms(model: str, sample: str, moments: Moments) -> list[Term]:
    every = dummies(moments)
    attributes = [ETF, Term("Time of day", {}, "time_of_day"), GAP, Term("Price", {}, "price")]
    groups = {
        "constant": [Term("Constant", {})],
        "attribute": [*attributes, PREDICTED_UP] if sample == "all" else attributes,
        "year": every["year"][1:],
        "size": [term for term in every["size"] if term.levels["size"] != ROUND_LOT],
        "venue": [term for term in every["venue"] if term.levels["venue"] != reference_venue(moments.venues)],
        "gap": [GAP],
        "condition": [Term(name, {}, basis) for name, basis in CONDITION_TERMS.items()],
        "position": [Term("Mean influence at the position", {}, "position_mean")],
    }
    return [term._replace(group=group) for group in MODELS[model] for term in _group_terms(group, groups)]


def _group_terms(group: str, groups: dict[str, list[Term]]) -> list[Term]:
    if group in groups:
        return groups[group]
    left, right = group.split(" × ")
    return [Term(f"{a.name} × {b.name}", a.levels | b.levels, a.basis) for a in groups[left] for b in groups[right]]


def loadings(terms: list[Term], moments: Moments, sample: str = "all") -> sparse.csr_array:
    """1 where a cell's basis number (a row) belongs to a term (a column). Cells outside the sample have none."""
    levels = moments.levels()
    used = np.flatnonzero(np.isin(levels["predicted"], SAMPLES[sample]) & (moments.counts > 0))
    rows = []
    for term in terms:
        cells = used
        for factor, level in term.levels.items():
            cells = cells[levels[factor][cells] == level]
        rows.append(cells * len(BASIS) + BASIS.index(term.basis))
    starts = np.cumsum([0, *map(len, rows)])
    shape = (len(moments.counts) * len(BASIS), len(terms))
    return sparse.csc_array((np.ones(starts[-1]), np.concatenate(rows), starts), shape=shape).tocsr()


def full_design(days: list[pl.DataFrame], terms: list[Term], moments: Moments) -> sparse.csr_array:
    """Trades × terms of the full model, for pieces of stock-days that `moments` covers."""
    rows = rows_of(pl.concat(days))
    trades = len(rows.cell)
    block = np.repeat([moments.blocks.index(block_of(day)) for day in days], [day.height for day in days])
    values = np.column_stack([np.ones(trades), rows.log_gap, rows.time_of_day, rows.price])  # it needs no more of BASIS
    entries = (block * moments.cells_in_block + rows.cell)[:, None] * len(BASIS) + np.arange(values.shape[1])
    links, starts = loadings(terms, moments), np.arange(trades + 1) * values.shape[1]
    return sparse.csr_array((values.ravel(), entries.ravel(), starts), shape=(trades, links.shape[0])) @ links
