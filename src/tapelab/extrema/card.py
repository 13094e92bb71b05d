"""What is known of a trained model, and what `score` needs beside its trees."""

from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

from pydantic import BaseModel

from tapelab.extrema.instruments import Instrument
from tapelab.extrema.rules import FeatureRules, LevelRules, RealFills, RollRules
from tapelab.models import ModelCard

MODEL_FILE, CARD_FILE = "model.cbm", "model.json"


class Candidate(NamedTuple):
    depth: int
    iterations: int
    l2: float
    learning_rate: float
    has_time: bool = True


class ReboundFit(BaseModel):
    """One rebound size's model. Its precision and profit are those of the folds within the training data."""

    rebound_size: int
    features: list[str]  # in the order of the model's columns
    importance: list[float]  # CatBoost's, of each feature, in percent
    candidate: Candidate
    threshold: float
    precision: float
    profit: float  # dollars
    examples: int


class ExtremaCard(ModelCard):
    trained_on: str
    data_end: date
    fit: ReboundFit
    instrument: Instrument
    preset: str | None  # these two as given, so that another product's ticks are refused
    root: str | None
    rolls: RollRules
    levels: LevelRules
    features: FeatureRules
    fills: RealFills
    latency_ms: float


def headline(fits: Iterable[ReboundFit]) -> ReboundFit:
    """The rebound size that earned most in the training folds."""
    return max(fits, key=lambda fit: (fit.profit, fit.rebound_size))


def read_card(card_file: bytes) -> ExtremaCard:
    return ExtremaCard.from_bytes(card_file)
