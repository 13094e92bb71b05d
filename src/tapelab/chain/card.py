"""What a saved model needs of its input. It lies in model/card.json, beside a booster for each seed."""

from datetime import date

import polars as pl

from tapelab.chain.search import Choice
from tapelab.chain.spans import ChainDays, longest_gap
from tapelab.models import ModelCard

CARD = "card.json"


class Card(ModelCard):
    model: str
    choice: Choice
    trained_through: date
    close: float  # on that day: it tells the asset
    first_price: date  # running averages and totals start here
    first_address: date | None  # and the count of addresses seen here
    first_graph: date | None
    price_gap: int  # this and the next: the most days in a row that the run's input lacked
    chain_gap: int


def write_card(model: str, choice: Choice, train: pl.DataFrame, prices: pl.DataFrame, days: ChainDays) -> Card:
    counted = days.before + days.whole
    return Card(
        model=model,
        choice=choice,
        trained_through=train["date"][-1],
        close=train["close"][-1],
        first_price=min(prices["date"]),
        first_address=min(counted, default=None),
        first_graph=min(days.whole, default=None),
        price_gap=longest_gap(prices["date"])[0],
        chain_gap=longest_gap(counted)[0],
    )
