"""XGBoost on rows of the indicators table."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import xgboost as xgb

from tapelab.chain.search import Choice, Hyperparameters
from tapelab.schemas.chain import TRENDS, Indicators
from tapelab.schemas.table import DataFrame

BINS = 32  # of each feature. A leaf needs some 30 days, so finer cuts add little, and 256 take 3 times as long


def values(days: pl.DataFrame, features: Sequence[str]) -> np.ndarray:
    """A null becomes NaN, which XGBoost takes as missing."""
    return days.select(pl.col(features).cast(pl.Float32)).to_numpy(order="c")


def classes(days: pl.DataFrame, column: str = "outcome") -> np.ndarray:
    return days[column].cast(pl.Enum(TRENDS)).to_physical().to_numpy()


def binned(days: pl.DataFrame, features: Sequence[str]) -> xgb.DMatrix:
    return xgb.QuantileDMatrix(values(days, features), classes(days), max_bin=BINS, nthread=1)


def grow(data: xgb.DMatrix, features: Sequence[str], hyperparameters: Hyperparameters, seed: int) -> xgb.Booster:
    """On one thread: the tables are too small to share, and the result is then the same on any number of cores."""
    fixed = {"objective": "multi:softprob", "num_class": len(TRENDS), "max_bin": BINS, "nthread": 1, "seed": seed}
    booster = xgb.Booster(fixed | hyperparameters.model_dump(exclude={"n_estimators"}), [data])
    for step in range(hyperparameters.n_estimators):
        booster.update(data, step)
    booster.feature_names = list(features)
    return booster


def grow_seeds(days: pl.DataFrame, choice: Choice, seeds: Sequence[int]) -> dict[int, xgb.Booster]:
    data = binned(days, choice.features)
    return {seed: grow(data, choice.features, choice.hyperparameters, seed) for seed in seeds}


def features_of(booster: xgb.Booster) -> list[str]:
    return list(booster.feature_names or ())


def probabilities(booster: xgb.Booster, days: pl.DataFrame, trees: int = 0) -> np.ndarray:
    """Days × trends, from the first `trees` rounds; 0 takes them all."""
    return booster.inplace_predict(values(days, features_of(booster)), iteration_range=(0, trees)).astype(np.float64)


def fit_xgboost(train: DataFrame[Indicators], choice: Choice, seed: int) -> bytes:
    """One seed's model, in XGBoost's own binary JSON."""
    return bytes(grow_seeds(train, choice, [seed])[seed].save_raw("ubj"))


def load(model: bytes) -> xgb.Booster:
    return xgb.Booster({"nthread": 1}, model_file=bytearray(model))
