"""What a saved model needs besides its network: how its windows were made, and its fitted baselines."""

from datetime import date
from typing import Literal, Self

from pydantic import BaseModel

FORMAT = 1
Label = Literal["mean", "midpoint", "vwap"]


class Rules(BaseModel):
    """The majority class (true: up), and the weights of the logistic regression."""

    majority: bool
    intercept: float
    weights: dict[str, float]  # by name in baselines.REGRESSORS


class Baselines(BaseModel):
    pooled: Rules
    by_symbol: dict[str, Rules]
    fitted_until: date  # the last day of the training and validation windows

    def only(self, symbol: str) -> Self:
        return self.model_copy(update={"by_symbol": {symbol: self.by_symbol.get(symbol, self.pooled)}})


class Card(BaseModel):
    format: int = FORMAT
    window_size: int
    label: Label
    quotes: bool  # whether the network saw quotes
    etfs: list[str]  # of the study's sample; scoring falls back on them
    baselines: Baselines


def describe_model(window_size: int, label: Label, quotes: bool, etfs: list[str], baselines: Baselines) -> Card:
    return Card(window_size=window_size, label=label, quotes=quotes, etfs=etfs, baselines=baselines)
