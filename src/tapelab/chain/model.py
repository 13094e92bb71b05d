"""A run's model/: card.json, and a booster for each seed."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Self

import polars as pl
import xgboost as xgb

from tapelab.chain import boosting
from tapelab.chain.card import CARD, ChainCard
from tapelab.chain.contest import Contest
from tapelab.chain.forecaster import Forecaster
from tapelab.chain.predictions import as_forecasts
from tapelab.chain.search import Choice
from tapelab.chain.spans import ChainDays, longest_gap
from tapelab.models import SavedModel
from tapelab.schemas.chain import TRENDS, Indicators
from tapelab.schemas.inputs import Prices
from tapelab.schemas.table import DataFrame


@dataclass(frozen=True)
class Model(SavedModel):
    card: ChainCard
    boosters: dict[int, xgb.Booster]  # the paper's model, by seed; `predict` uses `card.linear` instead if it is set

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        """Boosters are named like `full-0.ubj`, by their model and seed."""
        seeds = {name: int(PurePath(name).stem.partition("-")[2]) for name in files if name != CARD}
        return cls(ChainCard.from_bytes(files[CARD]), {n: boosting.load(files[name]) for name, n in seeds.items()})

    def predict(self, indicators: pl.DataFrame) -> pl.DataFrame:
        """The next day's trend, and each trend's probability, for each row of an `indicators` table."""
        chances = Forecaster(self.boosters, self.card.linear).by_seed(indicators)
        likeliest = pl.max_horizontal(f"p_{trend}" for trend in TRENDS)
        return as_forecasts(indicators, self.card.model, chances).with_columns(probability=likeliest)


def write_card(
    model: str,
    choice: Choice,
    contest: Contest,
    train: DataFrame[Indicators],
    prices: DataFrame[Prices],
    days: ChainDays,
) -> ChainCard:
    counted = days.before + days.whole
    return ChainCard(
        model=model,
        choice=choice,
        linear=contest.winning_linear,
        trained_through=train["date"][-1],
        close=train["close"][-1],
        first_price=min(prices["date"]),
        first_address=min(counted, default=None),
        first_graph=min(days.whole, default=None),
        price_gap=longest_gap(prices["date"])[0],
        chain_gap=longest_gap(counted)[0],
    )
