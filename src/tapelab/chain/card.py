"""What a saved model needs of its input, and the linear model if that won. It lies in model/card.json."""

from datetime import date

import polars as pl

from tapelab.chain.contest import Contest
from tapelab.chain.linear import Linear
from tapelab.chain.search import Choice
from tapelab.chain.spans import ChainDays, longest_gap
from tapelab.models import ModelCard

CARD = "card.json"


class Card(ModelCard):
    format: int = 2  # 1 has no `linear`
    model: str
    choice: Choice  # XGBoost's
    linear: Linear | None = None  # if it won in training, it forecasts in place of the boosters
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
        return self.linear.features if self.linear else self.choice.features

    @property
    def counts_addresses(self) -> bool:
        return any(feature.startswith("active_ratio") for feature in self.features)


def write_card(
    model: str, choice: Choice, contest: Contest, train: pl.DataFrame, prices: pl.DataFrame, days: ChainDays
) -> Card:
    counted = days.before + days.whole
    return Card(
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
