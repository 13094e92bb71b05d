"""What a saved model needs besides its network: how its windows were made, and its fitted baselines."""

from datetime import date

from pydantic import BaseModel

from tapelab.bellwether.attributes import Label
from tapelab.models import ModelCard

NETWORK_FILE, CARD_FILE = "network.safetensors", "card.json"


class Logistic(BaseModel):
    intercept: float
    weights: dict[str, float]  # by name in calls.regressors


class Rules(BaseModel):
    majority: bool  # true: up
    logistic: Logistic
    price_logistic: Logistic | None  # None without quotes, and for a symbol with too few windows


class Baselines(BaseModel):
    pooled: Rules
    by_symbol: dict[str, Rules]
    fitted_until: date  # the last day of the training and validation windows


class Card(ModelCard):
    window_size: int
    label: Label
    quotes: bool  # whether the network saw quotes
    etfs: list[str]  # of the study's sample; scoring falls back on them
    baselines: Baselines
