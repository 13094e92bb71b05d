"""Splits that run forward in time."""

from collections.abc import Iterable, Mapping
from datetime import date
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


class DaySplit(NamedTuple):
    train: list[date]
    validation: list[date]
    test: list[date]


class Fold(NamedTuple):
    train: NDArray[np.intp]
    test: NDArray[np.intp]


def split_days(
    days: Iterable[date] | Mapping[date, int],
    *,
    test_share: float,
    test_from: date | None = None,
    validation_share: float = 0.0,
) -> DaySplit:
    """Whole days in order. `test_from` overrides `test_share`; `validation_share` is of the days before the test.

    A mapping gives each day's number of examples, and the shares are then of examples and not of days.
    A part with a share above zero gets a day at least, as long as one is left to train on.
    """
    ordered = sorted(set(days))
    weights = [days[day] if isinstance(days, Mapping) else 1 for day in ordered]
    if test_from:
        test_at = sum(day < test_from for day in ordered)
    else:
        test_at = _before_last(weights, test_share, spared=1 + (validation_share > 0 and len(ordered) > 2))
    validation_at = _before_last(weights[:test_at], validation_share, spared=1)
    return DaySplit(ordered[:validation_at], ordered[validation_at:test_at], ordered[test_at:])


def forward_folds(starts: ArrayLike, ends: ArrayLike | None = None, *, folds: int) -> list[Fold]:
    """Cut examples, sorted by start, into `folds + 1` blocks, and test each later block on all that went before.

    An example whose outcome (`ends`, on the clock of `starts`) is not known before the test block starts is no
    training example. Examples of one moment stay in one block. A fold with nothing on either side is left out.
    """
    started = np.asarray(starts)
    ended = started if ends is None else np.asarray(ends)
    if np.any(started[1:] < started[:-1]):
        raise ValueError("the examples must be sorted by their start")
    if not len(started):
        return []
    cuts = np.searchsorted(started, started[np.arange(1, folds + 1) * len(started) // (folds + 1)])
    made = [
        Fold(np.flatnonzero(ended[:first] < started[first]), np.arange(first, last))
        for first, last in pairwise([*cuts, len(started)])
    ]
    return [fold for fold in made if len(fold.train) and len(fold.test)]


def _before_last(weights: list[int], share: float, spared: int) -> int:
    """How many days precede the last ones, whose weight is nearest in ratio to `share` of all.

    The first `spared` days always do.
    """
    last = 0
    if share > 0 and weights:
        ratios = np.cumsum(weights[::-1]).clip(min=0.5) / max(share * sum(weights), 0.5)
        last = 1 + int(np.abs(np.log(ratios)).argmin())
    return max(len(weights) - last, min(len(weights), spared))
