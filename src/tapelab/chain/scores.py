"""Every model's scores on the test days, beside those of the rules that need no model."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from tapelab.chain.boosting import classes
from tapelab.chain.metrics import frequency_losses, roc_auc
from tapelab.chain.predictions import Predicted
from tapelab.schemas.chain import (
    TRENDS,
    ClassScores,
    Indicators,
    PairedPredictions,
    Placebos,
    Predictions,
    Scores,
    SeedScores,
)
from tapelab.schemas.table import DataFrame


class ModelScores(NamedTuple):
    predictions: DataFrame[PairedPredictions]
    walk_forward: DataFrame[PairedPredictions]
    xgboost: DataFrame[PairedPredictions]
    table_1: DataFrame[PairedPredictions]
    scores: DataFrame[Scores]
    class_scores: DataFrame[ClassScores]
    seed_scores: DataFrame[SeedScores]
    placebos: DataFrame[Placebos]


def score_models(
    train: DataFrame[Indicators],
    test: DataFrame[Indicators],
    predicted: dict[str, Predicted],
    placebos: list[DataFrame[Placebos]],
) -> ModelScores:
    """`predicted` is named by model."""
    predictions = {model: one.predictions for model, one in predicted.items()}
    seed_scores = {model: one.seed_scores for model, one in predicted.items()}
    outcomes = classes(test)
    said = {model: classes(days, "prediction") for model, days in predictions.items()}
    measures = {model: _measures(outcomes, predictions[model], seed_scores[model]) for model in predictions}
    if len(train) and len(test):
        said["always_up"] = np.full(len(test), TRENDS.index("up"))
        said["training_majority"] = np.full(len(test), np.bincount(classes(train)).argmax())
        measures["training_majority"] = {"log_loss": frequency_losses(classes(train), outcomes).mean()}
    by_class = {model: _by_class(model, outcomes, said[model]) for model in said}
    rows = [
        dict.fromkeys(Scores.dtypes())
        | {"model": model, "accuracy": (said[model] == outcomes).mean()}
        | by_class[model].select("precision", "recall", "f1").mean().row(0, named=True)
        | measures.get(model, {})
        for model in said
    ]
    return ModelScores(
        predictions=pair(predictions),
        walk_forward=pair(predictions, "_walk_forward"),
        xgboost=pair(predictions, "_xgboost"),
        table_1=pair(predictions, "_table_1"),
        scores=Scores.build(rows),
        class_scores=ClassScores.concat(by_class.values()),
        seed_scores=SeedScores.concat(seed_scores.values()),
        placebos=Placebos.concat(placebos),
    )


def pair(predictions: Mapping[str, pl.DataFrame], variant: str = "") -> DataFrame[PairedPredictions]:
    base, full = (
        predictions.get(model + variant, Predictions.build([])).select(
            "date", "outcome", pl.exclude("date", "outcome", "model").name.prefix(f"{model}_")
        )
        for model in ("base", "full")
    )
    return PairedPredictions.build(
        base.join(full, on=["date", "outcome"], how="left", validate="1:1", maintain_order="left")
    )


def _measures(outcomes: np.ndarray, days: pl.DataFrame, seeds: pl.DataFrame) -> dict[str, Any]:
    return {
        "seed_mean": seeds["accuracy"].mean(),
        "seed_min": seeds["accuracy"].min(),
        "seed_max": seeds["accuracy"].max(),
        "log_loss": days["log_loss"].mean(),
        "auc": roc_auc(outcomes, days.select(f"p_{trend}" for trend in TRENDS).to_numpy()),
    }


def _by_class(model: str, outcomes: np.ndarray, said: np.ndarray) -> pl.DataFrame:
    """A trend that is never forecast has a precision of 0, and one that never occurs a recall of 0."""
    labels = list(range(len(TRENDS)))
    confusion = confusion_matrix(outcomes, said, labels=labels)
    precision, recall, f1, _ = precision_recall_fscore_support(
        outcomes, said, labels=labels, average=None, zero_division=0
    )
    return ClassScores.build(
        {f"said_{trend}": confusion[:, number] for number, trend in enumerate(TRENDS)}
        | {"model": [model] * len(TRENDS), "outcome": TRENDS, "precision": precision, "recall": recall, "f1": f1}
    )
