"""What a saved model needs besides its network: how its windows were made, and its fitted baselines."""

from collections.abc import Mapping
from datetime import date

import numpy as np
from pydantic import BaseModel

from tapelab.bellwether.attributes import Label
from tapelab.bellwether.stock_market import US_STOCKS, StockMarket
from tapelab.models import ModelCard
from tapelab.own.code import Stamp
from tapelab.own.features import OwnFeatures

NETWORK_FILE, CARD_FILE = "network.safetensors", "card.json"


class Logistic(BaseModel):
    intercept: float
    weights: dict[str, float]  # by name in calls.regressors

    def logits(self, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
        windows = len(next(iter(inputs.values())))
        return sum((weight * inputs[name] for name, weight in self.weights.items()), np.full(windows, self.intercept))


class Rules(BaseModel):
    majority: bool  # true: up
    logistic: Logistic
    price_logistic: Logistic | None  # None without quotes, and for a symbol with too few windows
    up_share: float | None = None  # the majority's probability of a rise; a saved model may lack it, as the next
    bounce_up_shares: tuple[float, float] | None = None  # where the bounce rule calls down, and where up


class Trees(BaseModel):
    """Boosted trees, which start from a logistic regression on the same inputs."""

    logistic: Logistic  # by name in trees.obvious_inputs
    bounds: dict[str, tuple[float, float]]  # to which each input is clipped
    symbols: list[str]  # a symbol's place is its category
    booster: str  # XGBoost's JSON; empty if no tree helped


class Baselines(BaseModel):
    pooled: Rules
    by_symbol: dict[str, Rules]
    fitted_until: date  # the last day of the training and validation windows
    trees: Trees | None = None


class BellwetherCard(ModelCard):
    format: int = 3  # 2 needed no code of the user's; 1 had no `stock_market`, and was always of US stocks
    window_size: int
    label: Label
    quotes: bool  # whether the network saw quotes
    etfs: list[str]  # of the study's sample; scoring falls back on them
    baselines: Baselines
    stock_market: StockMarket = US_STOCKS
    own_features: OwnFeatures | None = None
    own_network: Stamp | None = None  # only if the user's module won the search

    def symbols(self) -> set[str]:
        """Those that the model was trained on."""
        return {*self.baselines.by_symbol, *(self.baselines.trees.symbols if self.baselines.trees else [])}


def note_own_code(card: BellwetherCard, features: OwnFeatures | None, network: Stamp | None) -> BellwetherCard:
    """A step apart from `write_card`, so that a change in the user's code fits no baseline again."""
    return card.model_copy(update={"own_features": features, "own_network": network})


def read_card(saved: bytes) -> BellwetherCard:
    return BellwetherCard.from_bytes(saved)
