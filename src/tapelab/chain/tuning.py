"""Grid search, then feature selection, both by ROC AUC on forward folds of the training span."""

from typing import NamedTuple

import numpy as np
import polars as pl
import xgboost as xgb

from tapelab.chain.boosting import binned, classes, features_of, grow, grow_seeds, probabilities
from tapelab.chain.features import offered, settled_by
from tapelab.chain.metrics import roc_auc
from tapelab.chain.search import Choice, Hyperparameters, Search
from tapelab.schemas.chain import Candidates, Indicators
from tapelab.schemas.table import DataFrame
from tapelab.statistics.splits import forward_folds


class Tuned(NamedTuple):
    choice: Choice
    candidates: DataFrame[Candidates]


class Fold(NamedTuple):
    train: pl.DataFrame
    test: pl.DataFrame


class Trial(NamedTuple):
    hyperparameters: Hyperparameters
    features: int
    auc: float | None
    rankings: list[list[str]]  # each fold's features, the most important first


def tune_xgboost(train: DataFrame[Indicators], model: str, search: Search, seed: int) -> Tuned:
    """Ties go to the earlier setting in the grid, and to fewer features."""
    features = offered(model, train)
    folds = cut_folds(train, search.folds)
    grid = _search_grid(folds, features, search.grid, seed)
    best = _best(grid)
    selection = [_keep_top(count, best, folds, seed) for count in search.feature_counts if count < len(features)]
    count = _best([*selection, best]).features
    if count < len(features):
        everything = Choice(hyperparameters=best.hyperparameters, features=features)
        features = _ranking(grow_seeds(train, everything, [seed])[seed])[:count]
    rows = [
        {"model": model, "stage": stage, "features": trial.features, "auc": trial.auc} | dict(trial.hyperparameters)
        for stage, trials in (("grid", grid), ("selection", selection))
        for trial in trials
    ]
    return Tuned(Choice(hyperparameters=best.hyperparameters, features=features), Candidates.build(rows))


def cut_folds(train: pl.DataFrame, folds: int) -> list[Fold]:
    """If moves span so many days that none would be left to train a fold, it keeps its first day."""
    cut = [(train[one.train], train[one.test]) for one in forward_folds(range(len(train)), folds=folds)]
    return [Fold(earlier[: max(len(settled_by(earlier, later)), 1)], later) for earlier, later in cut]


def _search_grid(folds: list[Fold], features: list[str], grid: list[Hyperparameters], seed: int) -> list[Trial]:
    """A model with fewer trees is the start of one with more, so settings that differ only in that share one fit."""
    data = [binned(fold.train, features) for fold in folds]
    most_trees = max(setting.n_estimators for setting in grid)
    sharing: dict[Hyperparameters, list[Hyperparameters]] = {}
    for setting in grid:
        sharing.setdefault(setting.model_copy(update={"n_estimators": most_trees}), []).append(setting)
    trials = []
    for longest, settings in sharing.items():
        boosters = [grow(one, features, longest, seed) for one in data]
        rankings = list(map(_ranking, boosters))
        trials += [Trial(one, len(features), _auc(boosters, folds, one.n_estimators), rankings) for one in settings]
    return trials


def _keep_top(count: int, best: Trial, folds: list[Fold], seed: int) -> Trial:
    """Each fold ranks the features on its own training days, or the selection would be scored on days it has seen."""
    boosters = [
        grow(binned(fold.train, ranking[:count]), ranking[:count], best.hyperparameters, seed)
        for fold, ranking in zip(folds, best.rankings, strict=True)
    ]
    return best._replace(features=count, auc=_auc(boosters, folds, best.hyperparameters.n_estimators))


def _auc(boosters: list[xgb.Booster], folds: list[Fold], trees: int) -> float | None:
    pairs = zip(boosters, folds, strict=True)
    areas = [roc_auc(classes(fold.test), probabilities(booster, fold.test, trees)) for booster, fold in pairs]
    defined = [area for area in areas if area is not None]
    return float(np.mean(defined)) if defined else None


def _best(trials: list[Trial]) -> Trial:
    return max(trials, key=lambda trial: trial.auc or 0)


def _ranking(booster: xgb.Booster) -> list[str]:
    gain = booster.get_score(importance_type="total_gain")
    return sorted(features_of(booster), key=lambda feature: gain.get(feature, 0), reverse=True)
