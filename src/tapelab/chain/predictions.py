"""Forecasts of the test days: from a fixed model, from Table 1's parameters, and with refits."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from tapelab.chain.boosting import classes, grow_seeds
from tapelab.chain.contest import Contest
from tapelab.chain.features import offered, settled_by
from tapelab.chain.forecaster import Forecaster
from tapelab.chain.linear import fit_linear
from tapelab.chain.metrics import log_losses
from tapelab.chain.own_classifier import OwnClassifier
from tapelab.chain.search import TABLE_1, Choice
from tapelab.progress import track
from tapelab.schemas.chain import TRENDS, Forecasts, Indicators, Predictions, SeedScores
from tapelab.schemas.table import DataFrame


class Predicted(NamedTuple):
    predictions: DataFrame[Predictions]
    seed_scores: DataFrame[SeedScores]


def predict(
    test: DataFrame[Indicators],
    boosters: Mapping[str, bytes],
    contest: Contest | None,
    model: str,
    classifier: bytes | None = None,
) -> Predicted:
    """By the contest's winner, or with no contest by XGBoost. `boosters` are named by their seeds."""
    return predict_with(Forecaster.load(boosters, contest, classifier), test, model)


def predict_with(forecaster: Forecaster, test: pl.DataFrame, model: str) -> Predicted:
    return _predicted(test, model, forecaster.seeds, forecaster.by_seed(test))


def predict_as_in_table_1(
    train: DataFrame[Indicators], test: DataFrame[Indicators], model: str, seeds: list[int]
) -> Predicted:
    """The paper's parameters on every feature, with no search."""
    choice = Choice(hyperparameters=TABLE_1[model], features=offered(model, train))
    return predict_with(Forecaster(grow_seeds(train, choice, seeds)), test, f"{model}_table_1")


def walk_forward(
    train: DataFrame[Indicators],
    test: DataFrame[Indicators],
    model: str,
    choice: Choice,
    contest: Contest,
    seeds: list[int],
    refit_days: int,
) -> Predicted:
    """Refit the contest's winner on all the earlier days whose outcomes are known by then."""
    spans = []
    for first in track(range(0, len(test), refit_days), f"refits of the {model} model"):
        earlier = settled_by(pl.concat([train, test[:first]]), test[first:])
        if contest.winning_own:
            refitted = Forecaster({}, OwnClassifier.fit(contest.winning_own.code, earlier, model, seeds[0]))
        elif contest.learner == "linear":
            refitted = Forecaster({}, fit_linear(earlier, model, contest.linear.penalties))
        else:
            refitted = Forecaster(grow_seeds(earlier, choice, seeds))
        spans.append(refitted.by_seed(test[first : first + refit_days]))
    return _predicted(test, f"{model}_walk_forward", refitted.seeds, np.concatenate(spans, axis=1))


def as_forecasts(days: pl.DataFrame, model: str, chances: np.ndarray) -> DataFrame[Forecasts]:
    """The mean over the seeds, and its likeliest trend."""
    mean = chances.mean(axis=0)
    columns = {f"p_{trend}": mean[:, number] for number, trend in enumerate(TRENDS)}
    likeliest = np.array(TRENDS)[mean.argmax(axis=1)]
    return Forecasts.build({"date": days["date"], "model": [model] * len(days), "prediction": likeliest} | columns)


def _predicted(test: pl.DataFrame, model: str, seeds: list[int], chances: np.ndarray) -> Predicted:
    outcomes = classes(test)
    losses, hits = log_losses(outcomes, chances), chances.argmax(axis=2) == outcomes
    days = as_forecasts(test, model, chances).with_columns(test["outcome"], log_loss=losses.mean(axis=0))
    scores = {"model": [model] * len(seeds), "seed": seeds, "accuracy": hits.mean(axis=1), "log_loss": losses.mean(1)}
    return Predicted(Predictions.build(days), SeedScores.build(scores))
