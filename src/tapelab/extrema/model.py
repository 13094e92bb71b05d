"""A run's model/: CatBoost's trees, and their card."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from catboost import CatBoostClassifier
from numpy.typing import NDArray

from tapelab.extrema.boosting import from_bytes, matrix, win_probability
from tapelab.extrema.card import CARD_FILE, MODEL_FILE, ExtremaCard, ReboundFit
from tapelab.extrema.features import KEY
from tapelab.extrema.rolls import Front, root_of
from tapelab.extrema.rules import FeatureRules, RollRules, Strategy, Terms
from tapelab.extrema.walk import Training
from tapelab.models import SavedModel


@dataclass(frozen=True)
class Model(SavedModel):
    card: ExtremaCard
    classifier: CatBoostClassifier

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        return cls(ExtremaCard.from_bytes(files[CARD_FILE]), from_bytes(files[MODEL_FILE]))

    def predict(self, features: pl.DataFrame) -> pl.DataFrame:
        """`rebound` or `crossing` for each row of a `features` table, and the probability of that call."""
        wins = pl.Series(self.probability(features))
        taken = wins > self.card.fit.threshold
        return features.select(KEY).with_columns(
            prediction=called(pl.lit(taken), self.card.strategy),
            probability=pl.when(taken).then(wins).otherwise(1 - wins),
        )

    def probability(self, features: pl.DataFrame) -> NDArray[np.float64]:
        """Of `card.strategy`'s outcome, for each row of `features`. The model takes those above its threshold."""
        return win_probability(self.classifier, matrix(features, self.card.fit.features))


def called(taken: pl.Expr, strategy: Strategy) -> pl.Expr:
    """A decision in a word: taking an approach predicts the strategy's own outcome, and leaving it the other."""
    return pl.when(taken == (strategy == "rebound")).then(pl.lit("rebound")).otherwise(pl.lit("crossing"))


def write_card(
    fit: ReboundFit,
    training: Training,
    last_front: Front,
    terms: Terms,
    rolls: RollRules,
    features: FeatureRules,
    preset: str | None,
    root: str | None,
) -> bytes:
    """The card's file. Its exact bytes are part of the model's name."""
    return ExtremaCard(
        strategy=terms.strategy,
        trained_on=training.name,
        data_end=last_front.days[-1],
        fit=fit,
        instrument=terms.instrument,
        preset=preset,
        root=root or (None if preset else root_of(last_front.contract)),
        rolls=rolls,
        levels=terms.levels.model_copy(update={"rebound_sizes": (fit.rebound_size,)}),
        features=features,
        fills=terms.fills,
        latency_ms=terms.latency_ms,
    ).to_bytes()
