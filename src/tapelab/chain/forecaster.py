"""A fitted model of the next day's trend, whichever learner made it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
import xgboost as xgb

from tapelab.chain import boosting
from tapelab.chain.contest import Contest
from tapelab.chain.linear import Linear
from tapelab.chain.search import Search
from tapelab.chain.tuning import tune_xgboost
from tapelab.schemas.chain import Indicators
from tapelab.schemas.table import DataFrame


@dataclass(frozen=True)
class Forecaster:
    """It forecasts by its linear model if it has one, and otherwise by XGBoost."""

    boosters: Mapping[int, xgb.Booster]  # by seed
    linear: Linear | None = None

    @classmethod
    def load(cls, boosters: Mapping[str, bytes], contest: Contest | None = None) -> Self:
        """`boosters` are named by their seeds. Without a contest, XGBoost forecasts."""
        linear = contest.winning_linear if contest else None
        return cls({} if linear else {int(seed): boosting.load(saved) for seed, saved in boosters.items()}, linear)

    @property
    def seeds(self) -> list[int]:
        """The linear model draws no random numbers, and counts as the one seed 0."""
        return [0] if self.linear else sorted(self.boosters)

    def by_seed(self, days: pl.DataFrame) -> np.ndarray:
        """Probabilities, as seeds × days × trends."""
        if self.linear:
            return self.linear.probabilities(days)[None]
        return np.stack([boosting.probabilities(self.boosters[seed], days) for seed in self.seeds])


def fit_winner(
    train: DataFrame[Indicators], model: str, contest: Contest, search: Search, seeds: list[int]
) -> Forecaster:
    """XGBoost is searched and grown only if it won."""
    if contest.learner == "linear":
        return Forecaster({}, contest.linear)
    return Forecaster(boosting.grow_seeds(train, tune_xgboost(train, model, search, seeds[0]).choice, seeds))
