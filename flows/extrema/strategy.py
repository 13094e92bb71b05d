"""One strategy from its first model to its evidence. The rebound and the crossing both take this path."""

from typing import TYPE_CHECKING, NamedTuple

from tapelab.engine.run import Run, Tables
from tapelab.extrema.params import Params
from tapelab.extrema.rolls import Calendar
from tapelab.extrema.walk import SplitPlan
from tapelab.flows.extrema import controls, models, trading
from tapelab.flows.extrema.market import Contracts
from tapelab.schemas.extrema import Placebos, Predictions, Profits, Selection, Shap, Trades
from tapelab.schemas.table import DataFrame
from tapelab.tasks import extrema as steps

if TYPE_CHECKING:
    from tapelab.extrema.verdict import Earnings


class Traded(NamedTuple):
    """A strategy's models, and their trades on the test days."""

    contracts: Contracts
    plan: SplitPlan
    trained: models.ModelsBySpan
    tests: models.Tests
    tested: trading.Tested
    trades: trading.TradesByContract
    profits: trading.ProfitsByContract

    @property
    def predictions(self) -> dict[str, DataFrame[Predictions]]:
        return models.predictions_of(self.tests)


class Controlled(NamedTuple):
    """What a strategy's finding rests on."""

    profits: trading.ProfitsByContract  # the model's own, and those that the drift gives
    placebos: DataFrame[Placebos]
    earnings: "Earnings"


def train_and_trade(params: Params, calendar: Calendar, contracts: Contracts, to_save: bool = True) -> Traded:
    """Train on each contract and trade the next. `to_save` also trains a model on the latest days."""
    plan = steps.plan_splits(contracts.levels, calendar, params.min_examples, params.test_from)
    trained = models.train(params, contracts, plan.trainings if to_save else [one.training for one in plan.splits])
    tests = models.predict(contracts, plan, trained)
    tested = trading.by_contract(contracts, tests)
    return Traded(contracts, plan, trained, tests, tested, *trading.trade(contracts, tested))


def control(params: Params, traded: Traded) -> Controlled:
    profits = traded.profits | controls.drift(traded.contracts, traded.tested, traded.trades)
    placebos = controls.placebos(params, traded.contracts, traded.tested)
    earnings = steps.gather_earnings(profits, placebos, traded.predictions, traded.contracts.terms.fills)
    return Controlled(profits, placebos, earnings)


def tables(
    run: Run,
    traded: Traded,
    shap: dict[str, DataFrame[Shap]],
    profits: dict[str, DataFrame[Profits]],
    placebos: DataFrame[Placebos],
) -> Tables:
    selection = {f"{name} {size}": part for name, one in traded.trained.items() for size, part in one.selection.items()}
    return {
        "levels": traded.contracts.levels,
        "selection": selection or run.empty(Selection),
        "predictions": traded.predictions or run.empty(Predictions),
        "shap": shap or run.empty(Shap),
        "trades": traded.trades or run.empty(Trades),
        "profits": profits,
        "placebos": placebos,
    }
