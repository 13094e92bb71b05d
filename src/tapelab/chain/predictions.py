"""Forecasts of the test days: from a fixed model, from Table 1's parameters, and with refits."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
import xgboost as xgb

from tapelab.chain.boosting import classes, grow_seeds, load, probabilities
from tapelab.chain.features import offered
from tapelab.chain.metrics import log_losses
from tapelab.chain.search import TABLE_1, Choice
from tapelab.progress import track
from tapelab.schemas.chain import TRENDS, Forecasts, Predictions, SeedScores


class Predicted(NamedTuple):
    predictions: pl.DataFrame
    seed_scores: pl.DataFrame


def predict(test: pl.DataFrame, boosters: Mapping[str, bytes], model: str) -> Predicted:
    """`boosters` are named by their seeds."""
    return predict_with({int(seed): load(saved) for seed, saved in boosters.items()}, test, model)


def predict_with(boosters: Mapping[int, xgb.Booster], test: pl.DataFrame, model: str) -> Predicted:
    return _predicted(test, model, sorted(boosters), by_seed(boosters, test))


def table_1(train: pl.DataFrame, test: pl.DataFrame, model: str, seeds: list[int]) -> Predicted:
    """The paper's parameters on every feature, with no search."""
    choice = Choice(hyperparameters=TABLE_1[model], features=offered(model, train))
    return predict_with(grow_seeds(train, choice, seeds), test, f"{model}_table_1")


def walk_forward(
    train: pl.DataFrame, test: pl.DataFrame, model: str, choice: Choice, seeds: list[int], refit_days: int
) -> Predicted:
    """Refit the chosen model on all earlier days. The last one's outcome is known at the next day's close."""
    spans = [
        by_seed(grow_seeds(pl.concat([train, test[:first]]), choice, seeds), test[first : first + refit_days])
        for first in track(range(0, len(test), refit_days), f"refits of the {model} model")
    ]
    return _predicted(test, f"{model}_walk_forward", sorted(seeds), np.concatenate(spans, axis=1))


def by_seed(boosters: Mapping[int, xgb.Booster], days: pl.DataFrame) -> np.ndarray:
    """Seeds × days × trends."""
    return np.stack([probabilities(boosters[seed], days) for seed in sorted(boosters)])


def as_forecasts(days: pl.DataFrame, model: str, chances: np.ndarray) -> pl.DataFrame:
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
