"""A run's model/: CatBoost's trees or a user's classifier, and the card."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tapelab.extrema.boosting import matrix
from tapelab.extrema.card import CARD_FILE, ExtremaCard, ReboundFit, model_file, oriented_name
from tapelab.extrema.features import KEY
from tapelab.extrema.learners import Fitted, chance_of_win, open_model
from tapelab.extrema.rolls import Front, root_of
from tapelab.extrema.rules import FeatureRules, RollRules, Strategy, Terms
from tapelab.extrema.walk import Training
from tapelab.models import SavedModel
from tapelab.own.code import Code
from tapelab.own.features import OwnFeatures


@dataclass(frozen=True)
class Model(SavedModel):
    card: ExtremaCard
    classifier: Fitted

    @classmethod
    def load(cls, files: Mapping[str, bytes], own: Code | None = None) -> Self:
        """`own` is the `--classifier`, which only a model with a class of the user's needs."""
        card = ExtremaCard.from_bytes(files[CARD_FILE])
        return cls(card, open_model(files[model_file(card.fit)], card.fit, own))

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
        return chance_of_win(self.classifier, self.card.fit, matrix(features, self.card.fit.features))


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
    own: OwnFeatures | None,
) -> bytes:
    """The card's file. Its exact bytes are part of the model's name."""
    uses_own = own and any({name, oriented_name(name)} & set(fit.features) for name in own.columns)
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
        own_features=own if uses_own else None,
    ).to_bytes()
