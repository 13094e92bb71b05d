"""What a saved model needs of its input. It lies in model/card.json, beside a booster for each seed."""

import json
from datetime import date

import polars as pl

from tapelab.chain.search import Choice
from tapelab.errors import InputError
from tapelab.params import Settings

FORMAT = 1


class Card(Settings):
    format: int = FORMAT
    model: str
    choice: Choice
    trained_through: date
    first_price: date  # running averages and totals start here
    first_address: date | None  # and the count of addresses seen here
    first_graph: date | None


def write_card(model: str, choice: Choice, train: pl.DataFrame, first_price: date, counted: list[date]) -> Card:
    """`counted` has the first day of transactions and, if that is before the start, the first day with a graph."""
    return Card(
        model=model,
        choice=choice,
        trained_through=train["date"][-1],
        first_price=first_price,
        first_address=min(counted, default=None),
        first_graph=max(counted, default=None),
    )


def read_card(saved: bytes) -> Card:
    fields = json.loads(saved)
    if fields["format"] != FORMAT:
        raise InputError(f"the model has format {fields['format']}, and this tapelab reads {FORMAT}; train it again")
    return Card.model_validate(fields)
