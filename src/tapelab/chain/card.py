"""What a saved model needs of its input, and the linear model if that won. It lies in model/card.json."""

from datetime import date
from typing import Self

import polars as pl
from pydantic import BaseModel, Field

from tapelab.chain.linear import Linear
from tapelab.chain.own_classifier import Scaling
from tapelab.chain.search import Choice
from tapelab.chain.target import PAPER_TARGET, Target
from tapelab.models import ModelCard
from tapelab.own.code import Stamp

CARD = "card.json"
RECENT_DAYS = 90
USUAL_GAPS = 0.1  # the share of recent days from which a column's missing values are taken as its nature


class OwnColumn(BaseModel):
    """How one of the user's columns looked at the end of training, so that scoring can tell another from it."""

    value: float | None  # on the last training day
    spread: float  # its standard deviation
    has_gaps: bool

    @classmethod
    def of(cls, training: pl.Series) -> Self:
        gaps = training.tail(RECENT_DAYS).is_null().to_numpy().mean() >= USUAL_GAPS
        return cls.model_validate({"value": training[-1], "spread": training.std() or 0, "has_gaps": bool(gaps)})


class ChainCard(ModelCard):
    format: int = 3  # 2 has no `target` and nothing of the user's own; 1 has no `linear`
    model: str
    choice: Choice  # XGBoost's
    linear: Linear | None = None  # if it won in training, it forecasts in place of the boosters
    classifier: Scaling | None = None  # the inputs of the user's own, if that won and forecasts
    classifier_code: Stamp | None = None  # if it holds more than scikit-learn's own parts
    own_features: Stamp | None = None  # the function of `--features`
    own_columns: dict[str, OwnColumn] = Field({})  # that it and `--extra` gave
    target: Target = PAPER_TARGET
    base: Linear | None = None  # the record's baseline, unless XGBoost won and `base-SEED.ubj` are saved too
    trained_through: date
    close: float  # on that day: it tells the asset
    first_price: date  # running averages and totals start here
    first_address: date | None  # and the count of addresses seen here
    first_graph: date | None
    price_gap: int  # this and the next: the most days in a row that the run's input lacked
    chain_gap: int

    @property
    def features(self) -> list[str]:
        """The indicators that a forecast needs."""
        return (self.classifier or self.linear or self.choice).features

    @property
    def counts_addresses(self) -> bool:
        return any(feature.startswith("active_ratio") for feature in self.features)
