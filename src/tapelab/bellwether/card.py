"""What a saved model needs besides its network: how its windows were made, and its fitted baselines."""

from datetime import date
from typing import Literal

from pydantic import BaseModel

Label = Literal["mean", "midpoint", "vwap"]


class Rules(BaseModel):
    """The majority class (true: up), and the weights of the logistic regression."""

    majority: bool
    intercept: float
    midpoint_gap: float
    imbalance: float


class Baselines(BaseModel):
    pooled: Rules
    by_symbol: dict[str, Rules]
    fitted_until: date  # the last day of the training and validation windows


class Card(BaseModel):
    format: Literal[1] = 1
    window_size: int
    label: Label
    quotes: bool  # whether the network saw quotes
    baselines: Baselines


def describe_model(window_size: int, label: Label, quotes: bool, baselines: Baselines) -> Card:
    return Card(window_size=window_size, label=label, quotes=quotes, baselines=baselines)
