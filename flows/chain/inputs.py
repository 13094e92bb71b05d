"""The chain study's prices, transactions and social series."""

from datetime import date
from typing import NamedTuple

from tapelab.chain.params import Params, Score
from tapelab.chain.spans import Span, closed_candles
from tapelab.engine.arguments import load
from tapelab.engine.run import Run
from tapelab.flows.reading import read
from tapelab.readers.combine import Account
from tapelab.schemas.inputs import Prices, Social, Transactions
from tapelab.schemas.table import DataFrame


class Inputs(NamedTuple):
    prices: DataFrame[Prices]
    social: DataFrame[Social] | None
    transactions: dict[date, DataFrame[Transactions]]
    candles: Span
    fetched: set[date]  # the days that a fetch knows to be whole
    accounts: list[Account]


def read_inputs(run: Run, params: Params | Score) -> Inputs:
    prices = read(run, Prices, params.prices, params)
    chain = read(run, Transactions, params.transactions, params)
    social = read(run, Social, params.social, params)
    dates = load(prices.parts["all"])["date"]
    return Inputs(
        prices=prices.parts["all"],
        social=social.parts.get("all"),
        transactions={date.fromisoformat(day): part for day, part in chain.parts.items()},
        candles=closed_candles(min(dates), max(dates)),
        fetched=set(map(date.fromisoformat, chain.whole_days)),
        accounts=prices.accounts + chain.accounts + social.accounts,
    )
