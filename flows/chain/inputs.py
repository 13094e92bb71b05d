"""The chain study's prices, transactions and social series, and the user's own columns."""

from datetime import date
from typing import NamedTuple

from tapelab.chain.params import Params, Score
from tapelab.chain.spans import Span, closed_candles
from tapelab.engine.arguments import load
from tapelab.engine.run import Run
from tapelab.flows.reading import read
from tapelab.markets.landmarks import Landmarks
from tapelab.own.code import Code
from tapelab.readers.combine import Account, labelled
from tapelab.schemas.chain import Extra, NetworkDaily, OwnDays
from tapelab.schemas.inputs import Prices, Social, Transactions
from tapelab.schemas.table import DataFrame
from tapelab.tasks import chain as steps


class Inputs(NamedTuple):
    prices: DataFrame[Prices]
    social: DataFrame[Social] | None
    extra: DataFrame[Extra] | None
    transactions: dict[date, DataFrame[Transactions]]
    candles: Span
    fetched: set[date]  # the days that a fetch knows to be whole
    accounts: list[Account]


def read_inputs(run: Run, params: Params | Score) -> Inputs:
    prices = read(run, Prices, params.prices, params)
    chain = read(run, Transactions, params.transactions, params)
    social = read(run, Social, params.social, params)
    files = labelled(run.sources(params.extra))
    extra = steps.read_extra(files, params.for_reading(), params.extra_skip) if files else None
    closes = dict(load(prices.parts["all"]).select("date", "close").iter_rows())
    transactions = {date.fromisoformat(day): part for day, part in chain.parts.items()}
    counts = {day: len(transactions[day]) for day in sorted(transactions)[:-1]}  # the last day may be unfinished
    run.recognise(Landmarks(prices=closes, transactions=counts, token=chain.series), prices.series)
    return Inputs(
        prices=prices.parts["all"],
        social=social.parts.get("all"),
        extra=None if extra is None else extra.table,
        transactions=transactions,
        candles=closed_candles(min(closes), max(closes)),
        fetched=set(map(date.fromisoformat, chain.whole_days)),
        accounts=prices.accounts + chain.accounts + social.accounts + ([] if extra is None else [extra.account]),
    )


def own_days(
    inputs: Inputs,
    network: DataFrame[NetworkDaily],
    known: Span,
    function: Code | None,
    check: bool,
) -> DataFrame[OwnDays] | None:
    """None if the user has no columns. `known` are the days on which they are made, from the first candle on."""
    if function is None and inputs.extra is None:
        return None
    days = steps.join_indicators(inputs.prices, inputs.social, network, known, known)
    return steps.make_own_days(days, inputs.prices, inputs.extra, function, check)
