"""Recursive feature elimination and the grid, both scored by precision over forward folds."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from catboost import CatBoostClassifier, Pool
from numpy.typing import NDArray

from tapelab.extrema.boosting import THREADS, Labels, Matrix, classifier, quantised, varying, win_probability
from tapelab.extrema.card import Candidate
from tapelab.extrema.learners import balanced, fit_own
from tapelab.extrema.rules import Search
from tapelab.own.code import Code
from tapelab.progress import track
from tapelab.statistics.splits import Fold

Columns = NDArray[np.intp]
DEFAULT_L2 = 3.0  # CatBoost's


class Elimination(NamedTuple):
    precision: dict[int, float]  # by the number of features
    columns: Columns  # of the best number


class GridTrial(NamedTuple):
    precision: float
    probability: NDArray[np.float64]  # of the folds' test rows, in their order


def precision(rebound: Labels, predicted: Labels, min_share: float) -> float:
    """Hits / max(predicted rebounds, min_share × touches), from two arrays of shape (touches,).

    Too few predicted rebounds count as if misses made up the floor, so that one lucky guess cannot win.
    """
    return float((rebound & predicted).sum() / max(predicted.sum(), min_share * len(rebound)))


def learnable(x: Matrix, y: Labels, folds: Sequence[Fold]) -> list[Fold]:
    return [fold for fold in folds if 0 < y[fold.train].mean() < 1 and varying(x[fold.train]).any()]


def feature_counts(features: int, search: Search) -> list[int]:
    counts = [features]
    while counts[-1] > search.fewest_features:
        counts.append(max(counts[-1] - max(int(counts[-1] * search.elimination_share), 1), search.fewest_features))
    return counts


def ranker(search: Search) -> Candidate:
    return Candidate(
        search.elimination_depth, search.elimination_iterations, DEFAULT_L2, search.elimination_learning_rate
    )


def ranking_model(search: Search, seed: int, **options: Any) -> CatBoostClassifier:
    steady = {} if search.elimination_random else {"bootstrap_type": "No", "random_strength": 0}
    return classifier(ranker(search), seed, **steady, **options)


def eliminate(
    x: Matrix, y: Labels, folds: Sequence[Fold], counts: Sequence[int], search: Search, seed: int
) -> Elimination:
    """As scikit-learn's RFECV: each fold ranks for itself, and the best count is then reached on all the rows."""
    scores = np.zeros((len(folds), len(counts)))
    for row, fold in enumerate(folds):
        test = Pool(x[fold.test], thread_count=THREADS)
        for column, (model, _) in enumerate(_rounds(x[fold.train], y[fold.train], counts, search, seed)):
            scores[row, column] = precision(y[fold.test], win_probability(model, test) > 0.5, search.min_share)
    by_count = dict(zip(counts, scores.mean(axis=0).tolist(), strict=True))
    best = max(counts, key=lambda count: (by_count[count], -count))
    columns = np.arange(x.shape[1])
    for _, ranked in _rounds(x, y, counts[: counts.index(best)], search, seed):
        columns = ranked
    return Elimination(by_count, np.sort(columns[-best:]))


def grid(x: Matrix, y: Labels, folds: Sequence[Fold], search: Search, seed: int) -> dict[Candidate, GridTrial]:
    """Every candidate, simplest first.

    A shorter run is the first trees of the longest. `has_time` orders the rows for categorical features and ordered
    boosting, and there are neither here, so its two values share a model.
    """
    pools = [
        (quantised(x[fold.train], y[fold.train], search.borders), Pool(x[fold.test], thread_count=THREADS))
        for fold in folds
    ]
    trials: dict[Candidate, GridTrial] = {}
    for depth, l2, rate in track(list(product(search.depths, search.l2, search.learning_rates)), "grid"):
        longest = Candidate(depth, max(search.iterations), l2, rate)
        models = [(classifier(longest, seed).fit(train), test) for train, test in pools]
        for iterations in search.iterations:
            trial = _scored([win_probability(model, test, iterations) for model, test in models], y, folds, search)
            trials |= {Candidate(depth, iterations, l2, rate, has_time): trial for has_time in search.has_time}
    return dict(sorted(trials.items(), key=lambda item: item[0][:4]))


def try_own(code: Code, x: Matrix, y: Labels, folds: Sequence[Fold], search: Search, seed: int) -> GridTrial:
    """A user's classifier, as one more candidate of the grid."""
    fits = [fit_own(code, x[fold.train], y[fold.train], seed) for fold in folds]
    chances = [balanced(fitted, x[fold.test], centre) for fold, (fitted, centre) in zip(folds, fits, strict=True)]
    return _scored(chances, y, folds, search)


def _scored(chances: Sequence[NDArray[np.float64]], y: Labels, folds: Sequence[Fold], search: Search) -> GridTrial:
    scores = [precision(y[fold.test], p > 0.5, search.min_share) for fold, p in zip(folds, chances, strict=True)]
    return GridTrial(float(np.mean(scores)), np.concatenate(chances))


def _rounds(
    x: Matrix, y: Labels, counts: Sequence[int], search: Search, seed: int
) -> Iterator[tuple[CatBoostClassifier, Columns]]:
    """Each round's model and its columns, least important first. The rows are quantised once for all rounds."""
    pool = quantised(x, y, search.borders)
    everything = ranked = np.arange(x.shape[1])
    importance = np.ones(x.shape[1])
    for number, count in enumerate(track(counts, "feature elimination")):
        kept = np.sort(ranked[-count:])
        # With no randomness, dropping features that no tree used would only give the same model again.
        if not number or search.elimination_random or importance[ranked[:-count]].any():
            model = ranking_model(search, seed, ignored_features=np.setdiff1d(everything, kept).tolist()).fit(pool)
            importance = model.feature_importances_
        ranked = kept[np.argsort(importance[kept], kind="stable")]
        yield model, ranked
