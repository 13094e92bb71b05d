"""A run's model/: card.json, and a booster for each seed."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath

import polars as pl
import xgboost as xgb

from tapelab.chain import boosting
from tapelab.chain.card import CARD, Card
from tapelab.chain.model import Forecaster
from tapelab.chain.predictions import as_forecasts


@dataclass(frozen=True)
class Model:
    card: Card
    boosters: dict[int, xgb.Booster]  # the paper's model, by seed; `predict` uses `card.linear` instead if it is set

    def predict(self, indicators: pl.DataFrame) -> pl.DataFrame:
        """The next day's trend and its probabilities, for each row of an `indicators` table."""
        return as_forecasts(
            indicators, self.card.model, Forecaster(self.boosters, self.card.linear).by_seed(indicators)
        )


def load(files: Mapping[str, bytes]) -> Model:
    """Boosters are named like `full-0.ubj`, by their model and seed."""
    seeds = {name: int(PurePath(name).stem.partition("-")[2]) for name in files if name != CARD}
    return Model(Card.from_bytes(files[CARD]), {seed: boosting.load(files[name]) for name, seed in seeds.items()})
