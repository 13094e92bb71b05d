"""The models' decisions at each approach, and those of the same model trained on shuffled labels."""

from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np
import polars as pl

from tapelab.extrema.boosting import classifier, matrix, quantised, win_probability
from tapelab.extrema.card import ReboundFit, headline
from tapelab.extrema.features import at_approaches
from tapelab.extrema.learners import Fitted, balanced, chance_of_win, fit_own, open_model
from tapelab.extrema.training import labelled
from tapelab.extrema.turns import one_to_a_process
from tapelab.own.code import Code
from tapelab.progress import track
from tapelab.schemas.extrema import Examples, Features, Levels, Predictions, Shuffled
from tapelab.schemas.table import DataFrame


def decide(model: Fitted, fit: ReboundFit, levels: pl.DataFrame, features: pl.DataFrame) -> pl.DataFrame:
    """The approaches among `levels` at the model's rebound size, each with its decision."""
    approaches = levels.filter(rebound_size=fit.rebound_size).drop_nulls("approached").sort("approached", "peak")
    probability = chance_of_win(model, fit, matrix(at_approaches(approaches, features), fit.features))
    return approaches.with_columns(probability=probability, threshold=fit.threshold, take=probability > fit.threshold)


def predict_rebounds(
    models: Mapping[int, bytes],
    fits: Sequence[ReboundFit],
    name: str,
    levels: DataFrame[Levels],
    features: DataFrame[Features],
    first: date,
    last: date,
    own: Code | None = None,
) -> DataFrame[Predictions]:
    tested = levels.filter(pl.col("day").is_between(first, last))
    decided = pl.concat(decide(open_model(models[fit.rebound_size], fit, own), fit, tested, features) for fit in fits)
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
    own: Code | None = None,
) -> DataFrame[Shuffled]:
    """Each shuffled model takes as many approaches as the real one: those that it rates highest."""
    _, x, y = labelled(examples, training_features, fit.rebound_size, fit.features)
    approaches = predictions.filter("headline")
    test = matrix(at_approaches(approaches, features), fit.features)
    rng = np.random.default_rng(seed)
    taken = []
    for shuffle in track(range(1, shuffles + 1), "shuffled labels"):
        labels = rng.permutation(y)
        if own and fit.own:
            fitted, centre = fit_own(own, x, labels, seed)
            chance = balanced(fitted, test, centre)
        else:
            chance = win_probability(classifier(fit.candidate, seed).fit(quantised(x, labels, borders)), test)
        best = np.argsort(-chance, kind="stable")[: int(approaches["take"].sum())]
        taken.append(approaches[np.sort(best)].with_columns(shuffle=shuffle))
    return Shuffled.build(pl.concat(taken))
