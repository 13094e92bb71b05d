"""The chain study's prices, transactions and social series."""

from datetime import date
from typing import NamedTuple

from tapelab.chain.params import Params, Score
from tapelab.chain.spans import Span, closed_candles
from tapelab.engine.arguments import load
from tapelab.engine.run import Run
from tapelab.flows.reading import read
from tapelab.schemas.inputs import Prices, RowCounts, Social, Transactions
from tapelab.schemas.table import DataFrame


class Inputs(NamedTuple):
    prices: DataFrame[Prices]
    social: DataFrame[Social] | None
    transactions: dict[date, DataFrame[Transactions]]
    candles: Span
    fetched: set[date]  # the days that a fetch knows to be whole
    rows_read: list[DataFrame[RowCounts]]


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
        rows_read=prices.rows_read + chain.rows_read + social.rows_read,
    )
