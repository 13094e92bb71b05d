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
from tapelab.chain.own_classifier import OwnClassifier
from tapelab.chain.search import Search
from tapelab.chain.tuning import tune_xgboost
from tapelab.own import classifier as shared
from tapelab.schemas.chain import Indicators
from tapelab.schemas.table import DataFrame


@dataclass(frozen=True)
class Forecaster:
    """It forecasts by `winner` if it has one, and otherwise by XGBoost."""

    boosters: Mapping[int, xgb.Booster]  # by seed
    winner: Linear | OwnClassifier | None = None

    @classmethod
    def load(
        cls, boosters: Mapping[str, bytes], contest: Contest | None = None, classifier: bytes | None = None
    ) -> Self:
        """`boosters` are named by their seeds. Without a contest, XGBoost forecasts."""
        if contest and contest.own and classifier:
            return cls({}, OwnClassifier.load(contest.own.scaling, classifier, contest.own.code))
        if contest and contest.winning_linear:
            return cls({}, contest.winning_linear)
        return cls({int(seed): boosting.load(saved) for seed, saved in boosters.items()})

    @property
    def seeds(self) -> list[int]:
        """The linear model draws no random numbers, and counts as the one seed 0. So does the user's classifier."""
        return [0] if self.winner else sorted(self.boosters)

    def by_seed(self, days: pl.DataFrame) -> np.ndarray:
        """Probabilities, as seeds × days × trends."""
        if self.winner:
            return self.winner.probabilities(days)[None]
        return np.stack([boosting.probabilities(self.boosters[seed], days) for seed in self.seeds])


def fit_winner(
    train: DataFrame[Indicators], model: str, contest: Contest, search: Search, seeds: list[int]
) -> Forecaster:
    """XGBoost is searched and grown only if it won."""
    if contest.winning_own:
        return Forecaster({}, OwnClassifier.fit(contest.winning_own.code, train, model, seeds[0]))
    if contest.learner == "linear":
        return Forecaster({}, contest.linear)
    return Forecaster(boosting.grow_seeds(train, tune_xgboost(train, model, search, seeds[0]).choice, seeds))


def fit_classifier(train: DataFrame[Indicators], model: str, contest: Contest, seed: int) -> Mapping[str, bytes]:
    """The user's classifier as a file of model/, if it won."""
    if (own := contest.winning_own) is None:
        return {}
    return {shared.CLASSIFIER_FILE: shared.to_bytes(OwnClassifier.fit(own.code, train, model, seed).pipeline, own.code)}
