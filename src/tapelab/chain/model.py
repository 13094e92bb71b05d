"""A run's model/: card.json, a booster for each seed, and the user's own classifier if it won."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Self

import polars as pl
import xgboost as xgb

from tapelab.chain import boosting
from tapelab.chain.card import CARD, ChainCard, OwnColumn
from tapelab.chain.contest import Contest
from tapelab.chain.forecaster import Forecaster
from tapelab.chain.linear import Linear
from tapelab.chain.own_classifier import OwnClassifier
from tapelab.chain.predictions import as_forecasts
from tapelab.chain.search import Choice
from tapelab.chain.spans import ChainDays, longest_gap
from tapelab.chain.target import PAPER_TARGET, Target
from tapelab.models import SavedModel
from tapelab.own.classifier import CLASSIFIER_FILE, stamp_if_needed
from tapelab.own.code import Code, Stamp, code_for
from tapelab.schemas.chain import TRENDS, Indicators
from tapelab.schemas.inputs import Prices
from tapelab.schemas.table import DataFrame


@dataclass(frozen=True)
class Model(SavedModel):
    card: ChainCard
    boosters: dict[int, xgb.Booster]  # the paper's model, by seed; `predict` uses the card's winner if it names one
    classifier: bytes | None = None  # the user's own, in skops' format
    code: Code | None = None  # that it needs
    base: Forecaster | None = None  # the model without the graph, which the record holds this one to

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        """Boosters are named like `full-0.ubj`, by their model and seed."""
        card, boosters = ChainCard.from_bytes(files[CARD]), defaultdict[str, dict[int, xgb.Booster]](dict)
        for name in (name for name in files if name.endswith(".ubj")):
            model, _, seed = PurePath(name).stem.partition("-")
            boosters[model][int(seed)] = boosting.load(files[name])
        base = Forecaster(boosters["base"], None if boosters["base"] else card.base) if card.base else None
        return cls(card, boosters[card.model], files.get(CLASSIFIER_FILE), base=base)

    def with_classifier(self, classifier: object) -> Self:
        """`classifier` is the study's option of that name. It is needed only if it won, and holds your own code."""
        needed = self.card.classifier_code
        return replace(self, code=code_for(needed, classifier, "classifier")) if needed else self

    def predict(self, indicators: pl.DataFrame) -> pl.DataFrame:
        """The next day's trend, and each trend's probability, for each row of an `indicators` table."""
        winner: Linear | OwnClassifier | None = self.card.linear
        if self.card.classifier and self.classifier:
            winner = OwnClassifier.load(self.card.classifier, self.classifier, self.with_classifier(self.code).code)
        chances = Forecaster(self.boosters, winner).by_seed(indicators)
        likeliest = pl.max_horizontal(f"p_{trend}" for trend in TRENDS)
        return as_forecasts(indicators, self.card.model, chances).with_columns(probability=likeliest)


def write_card(
    model: str,
    choice: Choice,
    contest: Contest,
    train: DataFrame[Indicators],
    prices: DataFrame[Prices],
    days: ChainDays,
    target: Target = PAPER_TARGET,
    own_features: Stamp | None = None,
    classifier: bytes | None = None,
    base: Contest | None = None,
) -> ChainCard:
    counted, own = days.before + days.whole, contest.winning_own
    return ChainCard(
        model=model,
        choice=choice,
        linear=contest.winning_linear,
        classifier=own.scaling if own else None,
        classifier_code=stamp_if_needed(classifier, own.code) if own and classifier else None,
        own_features=own_features,
        own_columns={name: OwnColumn.of(train[name]) for name in Indicators.own_names(train)},
        target=target,
        base=base.linear if base else None,
        trained_through=train["date"][-1],
        close=train["close"][-1],
        first_price=min(prices["date"]),
        first_address=min(counted, default=None),
        first_graph=min(days.whole, default=None),
        price_gap=longest_gap(prices["date"])[0],
        chain_gap=longest_gap(counted)[0],
    )
