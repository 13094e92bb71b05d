"""The models' trades on each tested contract, and their backtest."""

from datetime import date
from typing import NamedTuple

from tapelab.engine.arguments import load
from tapelab.engine.run import Run
from tapelab.extrema.rules import CHART_FILE
from tapelab.flows.extrema.market import Contracts
from tapelab.flows.extrema.models import Tests, predictions_of
from tapelab.schemas.extrema import Predictions, Profits, Statistics, Trades
from tapelab.schemas.table import DataFrame
from tapelab.tasks import extrema as steps


class ContractTest(NamedTuple):
    predictions: dict[str, DataFrame[Predictions]]  # by the name of the training span
    days: list[date]  # from its first test on


Tested = dict[str, ContractTest]  # by the contract's name, as are the next two
TradesByContract = dict[str, DataFrame[Trades]]
ProfitsByContract = dict[str, DataFrame[Profits]]


def by_contract(contracts: Contracts, tests: Tests) -> Tested:
    tested, contract_of = {}, {span: load(test.split.contract) for span, test in tests.items()}
    for name, front in contracts.fronts.items():
        if own := {span: test for span, test in tests.items() if contract_of[span] == name}:
            first = min(load(test.split.days[0], date) for test in own.values())
            days = [day for day in load(front.days, list[date]) if day >= first]
            tested[name] = ContractTest(predictions_of(own), days)
    return tested


def trade(contracts: Contracts, tested: Tested) -> tuple[TradesByContract, ProfitsByContract]:
    orders, terms = contracts.orders, contracts.terms
    made = {
        name: steps.trade_predictions(orders[name], one.predictions, one.days, terms) for name, one in tested.items()
    }
    return {name: one.trades for name, one in made.items()}, {name: one.profits for name, one in made.items()}


def backtest(
    run: Run, contracts: Contracts, tested: Tested, trades: TradesByContract, profits: ProfitsByContract, capital: float
) -> tuple[DataFrame[Statistics], dict[str, bytes]]:
    """The statistics, and the interactive chart by its file name."""
    if not trades:
        return run.empty(Statistics), {}
    terms = contracts.terms
    backtests = {
        name: steps.backtest_contract(contracts.ticks[name], trades[name], name, test.days[0], terms, capital)
        for name, test in tested.items()
    }
    pooled = steps.pool_statistics(trades, profits, {name: one.statistics for name, one in backtests.items()}, terms)
    chart = steps.draw_chart({name: one.bars for name, one in backtests.items()}, trades, terms, capital)
    return pooled, {CHART_FILE: chart}
