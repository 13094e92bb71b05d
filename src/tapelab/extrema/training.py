"""One rebound size's model: elimination, then the grid, then the threshold, all within the training data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tapelab.extrema.boosting import Labels, Matrix, classifier, matrix, quantised, to_bytes, varying
from tapelab.extrema.card import OwnClassifier, ReboundFit
from tapelab.extrema.features import KEY, at_approaches
from tapelab.extrema.learners import fit_own
from tapelab.extrema.rules import Search, Strategy
from tapelab.extrema.search import eliminate, feature_counts, grid, learnable, ranker, try_own
from tapelab.extrema.turns import one_to_a_process
from tapelab.own import classifier as own_classifier
from tapelab.own.code import Code
from tapelab.schemas.extrema import Examples, Features, Selection
from tapelab.schemas.table import DataFrame
from tapelab.statistics.splits import forward_folds


class TrainedTrees(NamedTuple):
    model: bytes
    fit: ReboundFit | None  # None: no fold has both rebounds and crossings to learn from
    selection: DataFrame[Selection]


@one_to_a_process
def train_catboost(
    examples: DataFrame[Examples],
    features: DataFrame[Features],
    name: str,
    rebound_size: int,
    search: Search,
    seed: int,
    strategy: Strategy = "rebound",
    own: Code | None = None,
) -> TrainedTrees:
    """A user's `own` classifier gets the features that the elimination keeps, and wins if it beats the whole grid."""
    names = features.drop(KEY).columns
    rows, x, y = labelled(examples, features, rebound_size, names)
    starts, ends = (rows[column].to_physical().to_numpy() for column in ("time", "known"))
    folds = learnable(x, y, forward_folds(starts, ends, folds=search.folds))
    if not folds:
        return TrainedTrees(b"", None, Selection.build([]))

    usable = np.flatnonzero(varying(x))
    elimination = eliminate(x[:, usable], y, folds, feature_counts(len(usable), search), search, seed)
    columns = usable[elimination.columns]
    x, names = x[:, columns], [names[column] for column in columns]
    folds = learnable(x, y, folds)
    if not folds:
        return TrainedTrees(b"", None, Selection.build([]))

    trials = grid(x, y, folds, search, seed)
    best = max(trials, key=lambda candidate: trials[candidate].precision)
    own_trial = try_own(own, x, y, folds, search, seed) if own else None
    if own and own_trial and own_trial.precision > trials[best].precision:
        winner, importance, (model, own_fit) = own_trial, [], _final_own(own, x, y, seed)
    else:
        trees = classifier(best, seed).fit(quantised(x, y, search.borders, names))
        winner, importance = trials[best], np.nan_to_num(trees.feature_importances_).tolist()
        model, own_fit = to_bytes(trees), None

    profits = rows["profit"].to_numpy()[np.concatenate([fold.test for fold in folds])]
    threshold, profit = choose_threshold(winner.probability, profits, search)
    fit = ReboundFit(
        rebound_size=rebound_size,
        features=names,
        importance=importance,
        candidate=best,
        own=own_fit,
        threshold=threshold,
        precision=winner.precision,
        profit=profit,
        examples=rows.height,
        evidence=weaker_evidence(winner.probability > threshold, profits) if strategy == "crossing" else None,
    )
    tried: list[tuple[object, ...]] = [
        ("elimination", count, *ranker(search), score, count == len(names))
        for count, score in elimination.precision.items()
    ]
    tried += [("grid", len(names), *one, trial.precision, one == best and not own_fit) for one, trial in trials.items()]
    if own_trial:
        tried.append(("own", len(names), *[None] * len(best), own_trial.precision, bool(own_fit)))
    selection = [dict(zip(Selection.dtypes(), (name, rebound_size, *row), strict=True)) for row in tried]
    return TrainedTrees(model, fit, Selection.build(selection))


def _final_own(code: Code, x: Matrix, y: Labels, seed: int) -> tuple[bytes, OwnClassifier]:
    fitted, centre = fit_own(code, x, y, seed)
    saved = own_classifier.to_bytes(fitted, code)
    return saved, OwnClassifier(name=code.name, needs=own_classifier.stamp_if_needed(saved, code), centre=centre)


def labelled(
    examples: pl.DataFrame, features: pl.DataFrame, rebound_size: int, names: Sequence[str]
) -> tuple[pl.DataFrame, Matrix, Labels]:
    rows = examples.filter(rebound_size=rebound_size)
    return rows, matrix(at_approaches(rows, features), names), rows["won"].to_numpy()


def choose_threshold(
    probability: NDArray[np.float64], profit: NDArray[np.float64], search: Search
) -> tuple[float, float]:
    """The threshold that earns most while it keeps to the floor on predicted rebounds, and what it earns.

    Both arrays have shape (touches,), and a threshold earns Σ profit[i] over the touches with probability[i] above it.
    """
    kept = [one for one in search.thresholds if (probability > one).mean() >= search.min_share]
    earned = {one: float(profit[probability > one].sum()) for one in sorted(kept or [min(search.thresholds)])}
    return max(earned.items(), key=lambda item: item[1])


def weaker_evidence(taken: Labels, profit: NDArray[np.float64]) -> float:
    """The lesser of two z-scores: that the touches taken make money, and that they beat as many taken at random.

    The finding needs both. Where all breakouts pay, the largest target earns most though the model's choice matters
    least there, so profit alone would pick the size that tests the choice worst. With k of the n touches taken, and
    both arrays of shape (n,), they are Σ profit / √Σ profit² and Σ (profit − mean) / (deviation × √(k (1 − k / n))).
    """
    own = profit[taken]
    errors = np.sqrt([own @ own, profit.var() * len(own) * (1 - taken.mean())])
    return float(np.divide([own.sum(), (own - profit.mean()).sum()], errors, out=np.zeros(2), where=errors > 0).min())
