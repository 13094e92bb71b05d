"""What is known of a trained model, and what `score` needs beside its trees."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import NamedTuple, get_args

from pydantic import BaseModel

from tapelab.extrema.instruments import Instrument
from tapelab.extrema.rules import FeatureRules, LevelRules, RealFills, RollRules, Strategy
from tapelab.models import ModelCard
from tapelab.own.code import Stamp
from tapelab.own.features import OwnFeatures
from tapelab.statistics.findings import Finding

CARD_FILE = "model.json"


class Candidate(NamedTuple):
    depth: int
    iterations: int
    l2: float
    learning_rate: float
    has_time: bool = True


class OwnClassifier(BaseModel):
    """A user's classifier, where it beat every candidate of the grid."""

    name: str
    needs: Stamp | None  # None if it is made of scikit-learn's own parts, and so loads without the user's code
    centre: float  # its mean probability on the training touches, which `learners.balanced` moves to a half


class ReboundFit(BaseModel):
    """One rebound size's model. Its precision and profit are those of the folds within the training data."""

    rebound_size: int
    features: list[str]  # in the order of the model's columns
    importance: list[float]  # CatBoost's, of each feature, in percent; empty for a user's classifier
    candidate: Candidate  # the best of the grid
    own: OwnClassifier | None = None  # what is used in its place
    threshold: float
    precision: float
    profit: float
    examples: int
    evidence: float | None = None  # a crossing's, from `training.weaker_evidence`


class ExtremaCard(ModelCard):
    format: int = 2  # every model of format 1 trades rebounds
    strategy: Strategy = "rebound"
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
    own_features: OwnFeatures | None = None  # only if the model uses any of their columns


def headline(fits: Iterable[ReboundFit]) -> ReboundFit:
    """The size that did best in the training folds: a rebound's by its profit, and a crossing's by its evidence."""
    return max(fits, key=lambda fit: (fit.profit if fit.evidence is None else fit.evidence, fit.rebound_size))


def model_file(fit: ReboundFit) -> str:
    return "classifier.skops" if fit.own else "model.cbm"


def oriented_name(column: str) -> str:
    """Of a user's own column, times 1 at a peak and −1 at a trough."""
    return f"oriented_{column}"


def strategy_to_save(findings: Mapping[str, Finding], prefer: Strategy) -> Strategy:
    """The strategy that was found, so that a `signal` is always about the saved model. A tie goes to `prefer`."""
    paying = [name for name in get_args(Strategy) if name in findings and findings[name].found]
    return paying[0] if len(paying) == 1 else prefer


def read_card(card_file: bytes) -> ExtremaCard:
    return ExtremaCard.from_bytes(card_file)
