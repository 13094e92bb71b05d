"""The models' decisions at each approach, and those of the same model trained on shuffled labels."""

from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np
import polars as pl
from catboost import CatBoostClassifier

from tapelab.extrema.boosting import classifier, from_bytes, matrix, quantised, win_probability
from tapelab.extrema.card import ReboundFit, headline
from tapelab.extrema.features import KEY
from tapelab.extrema.training import labelled
from tapelab.extrema.turns import one_to_a_process
from tapelab.progress import track
from tapelab.schemas.extrema import Examples, Features, Levels, Predictions, Shuffled
from tapelab.schemas.table import DataFrame


def decide(model: CatBoostClassifier, fit: ReboundFit, levels: pl.DataFrame, features: pl.DataFrame) -> pl.DataFrame:
    """The approaches among `levels` at the model's rebound size, each with its decision."""
    approaches = levels.filter(rebound_size=fit.rebound_size).drop_nulls("approached").sort("approached", "peak")
    probability = win_probability(model, matrix(with_features(approaches, features), fit.features))
    return approaches.with_columns(probability=probability, threshold=fit.threshold, take=probability > fit.threshold)


def predict_rebounds(
    models: Mapping[int, bytes],
    fits: Sequence[ReboundFit],
    name: str,
    levels: DataFrame[Levels],
    features: DataFrame[Features],
    first: date,
    last: date,
) -> DataFrame[Predictions]:
    tested = levels.filter(pl.col("day").is_between(first, last))
    decided = pl.concat(decide(from_bytes(models[fit.rebound_size]), fit, tested, features) for fit in fits)
    return Predictions.build(
        decided.with_columns(model=pl.lit(name), headline=pl.col("rebound_size") == headline(fits).rebound_size)
    )


@one_to_a_process
def train_on_shuffled_labels(
    examples: DataFrame[Examples],
    training_features: DataFrame[Features],
    fit: ReboundFit,
    predictions: DataFrame[Predictions],
    features: DataFrame[Features],
    borders: int,
    shuffles: int,
    seed: int,
) -> DataFrame[Shuffled]:
    """Each shuffled model takes as many approaches as the real one: those that it rates highest."""
    _, x, y = labelled(examples, training_features, fit.rebound_size, fit.features)
    approaches = predictions.filter("headline")
    test = matrix(with_features(approaches, features), fit.features)
    rng = np.random.default_rng(seed)
    taken = []
    for shuffle in track(range(1, shuffles + 1), "shuffled labels"):
        model = classifier(fit.candidate, seed).fit(quantised(x, rng.permutation(y), borders))
        best = np.argsort(-win_probability(model, test), kind="stable")[: int(approaches["take"].sum())]
        taken.append(approaches[np.sort(best)].with_columns(shuffle=shuffle))
    return Shuffled.build(pl.concat(taken))


def with_features(approaches: pl.DataFrame, features: pl.DataFrame) -> pl.DataFrame:
    return approaches.join(features, on=KEY, how="left", validate="1:1", maintain_order="left")
