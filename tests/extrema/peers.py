"""The plain way to do each part of the extrema study, on tapelab's frames: the tests' reference and the peer."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn.feature_selection import RFECV
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV

from tapelab.extrema.backtest import distinct_times
from tapelab.extrema.boosting import classifier
from tapelab.extrema.instruments import Instrument
from tapelab.extrema.rules import FeatureRules, LevelRules, Search
from tapelab.extrema.search import precision, ranker, ranking_model
from tapelab.statistics.splits import Fold
from tests.extrema import plain


def sliding_levels(price: np.ndarray, rules: LevelRules) -> pl.DataFrame:
    levels = pl.from_pandas(plain.sliding_levels(price, rules))
    return levels.cast(dict.fromkeys(["approached", "touched", "ended"], pl.Int64))


def looped_features(ticks: pl.DataFrame, levels: pl.DataFrame, rules: FeatureRules) -> pl.DataFrame:
    return pl.from_pandas(plain.looped_features(ticks.to_pandas(), levels.to_pandas(), rules), include_index=True)


def plain_backtest(
    prices: pl.DataFrame, approaches: pl.DataFrame, instrument: Instrument, stop: int, capital: float
) -> pd.Series:
    series = pd.Series(prices["price"].to_numpy(), distinct_times(prices["time"]))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return plain.backtest(series, approaches.to_pandas(), instrument, stop, capital).run()


def rfecv(x: np.ndarray, y: np.ndarray, folds: Sequence[Fold], step: int, search: Search, seed: int) -> RFECV:
    model = ranking_model(search, seed, border_count=search.borders)
    selector = RFECV(model, step=step, min_features_to_select=search.fewest_features, cv=folds, scoring=_scorer(search))
    return selector.fit(x, y.astype(np.int8))


def grid_search(x: np.ndarray, y: np.ndarray, folds: Sequence[Fold], search: Search, seed: int) -> GridSearchCV:
    candidates = {
        "depth": search.depths,
        "iterations": search.iterations,
        "l2_leaf_reg": search.l2,
        "learning_rate": search.learning_rates,
        "has_time": search.has_time,
    }
    model = classifier(ranker(search), seed, border_count=search.borders)
    return GridSearchCV(model, candidates, cv=folds, scoring=_scorer(search), refit=False).fit(x, y.astype(np.int8))


def _scorer(search: Search) -> Any:
    return make_scorer(lambda rebound, predicted: precision(rebound == 1, predicted == 1, search.min_share))
