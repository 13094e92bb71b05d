"""One rebound size's model: elimination, then the grid, then the threshold, all within the training data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tapelab.extrema.boosting import Labels, Matrix, classifier, matrix, quantised, to_bytes, varying
from tapelab.extrema.card import ReboundFit
from tapelab.extrema.features import KEY
from tapelab.extrema.rules import Search, Strategy
from tapelab.extrema.search import eliminate, feature_counts, grid, learnable, ranker
from tapelab.extrema.turns import one_to_a_process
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
) -> TrainedTrees:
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
    profits = rows["profit"].to_numpy()[np.concatenate([fold.test for fold in folds])]
    threshold, profit = choose_threshold(trials[best].probability, profits, search)
    model = classifier(best, seed).fit(quantised(x, y, search.borders, names))
    fit = ReboundFit(
        rebound_size=rebound_size,
        features=names,
        importance=np.nan_to_num(model.feature_importances_).tolist(),
        candidate=best,
        threshold=threshold,
        precision=trials[best].precision,
        profit=profit,
        examples=rows.height,
        evidence=weaker_evidence(trials[best].probability > threshold, profits) if strategy == "crossing" else None,
    )
    tried = [
        ("elimination", count, *ranker(search), score, count == len(names))
        for count, score in elimination.precision.items()
    ] + [("grid", len(names), *candidate, trial.precision, candidate == best) for candidate, trial in trials.items()]
    selection = [dict(zip(Selection.dtypes(), (name, rebound_size, *row), strict=True)) for row in tried]
    return TrainedTrees(to_bytes(model), fit, Selection.build(selection))


def labelled(
    examples: pl.DataFrame, features: pl.DataFrame, rebound_size: int, names: Sequence[str]
) -> tuple[pl.DataFrame, Matrix, Labels]:
    rows = examples.filter(rebound_size=rebound_size).join(features, on=KEY, validate="1:1", maintain_order="left")
    return rows, matrix(rows, names), rows["won"].to_numpy()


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
