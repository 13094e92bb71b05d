"""A run's saved model, ready to predict."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from catboost import CatBoostClassifier
from numpy.typing import NDArray

from tapelab.extrema.boosting import from_bytes, matrix, rebound_probability
from tapelab.extrema.card import CARD_FILE, MODEL_FILE, Card


class SavedModel(NamedTuple):
    card: Card
    classifier: CatBoostClassifier

    def probability(self, features: pl.DataFrame) -> NDArray[np.float64]:
        """Of a rebound, for each row of a `features` table. The model takes those above `card.fit.threshold`."""
        return rebound_probability(self.classifier, matrix(features, self.card.fit.features))


def load(files: Mapping[str, bytes]) -> SavedModel:
    return SavedModel(Card.from_bytes(files[CARD_FILE]), from_bytes(files[MODEL_FILE]))
