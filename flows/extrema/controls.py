"""What the paper lacks: what do strategies that need no skill earn on the same days?"""

from tapelab.extrema.params import Params
from tapelab.flows.extrema.market import Contracts
from tapelab.flows.extrema.models import Tests
from tapelab.flows.extrema.trading import ContractTest, Tested, TradesByContract
from tapelab.schemas.extrema import Placebos, Profits
from tapelab.schemas.table import DataFrame
from tapelab.tasks import extrema as steps


def baselines(params: Params, contracts: Contracts, tests: Tests, tested: Tested) -> dict[str, DataFrame[Profits]]:
    """Taking every approach, and the same model trained on shuffled labels."""
    borders, count, seed = params.search().borders, params.shuffle_count(), params.seed
    shuffled = {
        span: steps.train_on_shuffled_labels(
            one.training.examples,
            one.training.features,
            one.fits[one.headline],
            made,
            features,
            borders,
            count,
            seed,
            one.own,
        )
        for span, (_, one, features, made) in tests.items()
    }

    def trade(name: str, test: ContractTest) -> DataFrame[Profits]:
        own, all_days = {span: shuffled[span] for span in test.predictions}, contracts.fronts[name].days
        orders, terms = contracts.orders[name], contracts.terms
        return steps.trade_baselines(orders, test.predictions, own, test.days, all_days, terms, count)

    return {f"{name}, baselines": trade(name, tested.get(name, ContractTest({}, []))) for name in contracts.fronts}


def drift(contracts: Contracts, tested: Tested, trades: TradesByContract) -> dict[str, DataFrame[Profits]]:
    """Buying and holding, and the model less the market's drift."""
    days, terms = {name: test.days for name, test in tested.items()}, contracts.terms
    moves = {name: steps.measure_price_moves(contracts.ticks[name], days[name][0], terms.instrument) for name in days}
    return {"drift": steps.measure_drift(moves, trades, days, terms)}


def placebos(params: Params, contracts: Contracts, tested: Tested) -> DataFrame[Placebos]:
    orders, terms, count, seed = contracts.orders, contracts.terms, params.placebos, params.seed
    each = {name: steps.trade_placebos(orders[name], tested[name].predictions, terms, count, seed) for name in tested}
    return steps.pool_placebos(each)
