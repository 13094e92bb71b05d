"""A model for each training span and rebound size, its predictions on the days that follow, and the one to save."""

from typing import NamedTuple, cast

from tapelab.engine.arguments import load
from tapelab.extrema.card import CARD_FILE, ReboundFit, headline, model_file
from tapelab.extrema.params import Params, group
from tapelab.extrema.rules import FeatureRules, RollRules
from tapelab.extrema.walk import ContractSplit, SplitPlan, Training, TrainingSet
from tapelab.flows.extrema.market import Contracts
from tapelab.own.code import Code
from tapelab.own.features import OwnFeatures
from tapelab.schemas.extrema import Features, Predictions, Selection, Shap
from tapelab.schemas.table import DataFrame
from tapelab.tasks import extrema as steps


class SpanModels(NamedTuple):
    """The models of one training span, by rebound size."""

    training: TrainingSet
    fits: dict[int, ReboundFit]
    trees: dict[int, bytes]
    selection: dict[int, DataFrame[Selection]]
    own: Code | None  # the user's classifier, which took part in the searches
    headline: int  # the size that did best in the training folds


class SpanTest(NamedTuple):
    split: ContractSplit
    models: SpanModels
    features: DataFrame[Features]  # of the tested contract
    predictions: DataFrame[Predictions]


ModelsBySpan = dict[str, SpanModels]
Tests = dict[str, SpanTest]  # by the name of the training span


def train(params: Params, contracts: Contracts, spans: list[Training]) -> ModelsBySpan:
    """A size with nothing to learn from is left out, and so is a span with no other size."""
    sets = {load(span.name): training_set(contracts, span) for span in spans}
    search, sizes, seed, models = params.search(), params.rebound_sizes, params.seed, {}
    strategy, own = contracts.terms.strategy, Code.of(params.classifier)
    attempts = {
        name: {
            size: steps.train_catboost(one.examples, one.features, name, size, search, seed, strategy, own)
            for size in sizes
        }
        for name, one in sets.items()
    }
    for name, by_size in attempts.items():
        if fits := {size: cast(ReboundFit, one.fit) for size, one in by_size.items() if load(one.fit)}:
            trees = {size: by_size[size].model for size in fits}
            selection = {size: by_size[size].selection for size in fits}
            best = headline(load(fit, ReboundFit) for fit in fits.values())
            models[name] = SpanModels(sets[name], fits, trees, selection, own, best.rebound_size)
    return models


def predict(contracts: Contracts, plan: SplitPlan, trained: ModelsBySpan) -> Tests:
    def test(name: str, split: ContractSplit) -> SpanTest:
        models, contract, first, last = trained[name], load(split.contract), split.days[0], split.days[-1]
        fits, levels, features = list(models.fits.values()), contracts.levels[contract], contracts.features[contract]
        predictions = steps.predict_rebounds(models.trees, fits, name, levels, features, first, last, models.own)
        return SpanTest(split, models, features, predictions)

    return {name: test(name, split) for split in plan.splits if (name := load(split.training.name)) in trained}


def predictions_of(tests: Tests) -> dict[str, DataFrame[Predictions]]:
    return {name: test.predictions for name, test in tests.items()}


def fits_of(trained: ModelsBySpan) -> dict[str, list[ReboundFit]]:
    return {name: list(one.fits.values()) for name, one in trained.items()}


def explain(tests: Tests) -> dict[str, DataFrame[Shap]]:
    return {
        name: steps.explain_predictions(one.trees[one.headline], one.fits[one.headline], predictions, features, one.own)
        for name, (_, one, features, predictions) in tests.items()
    }


def files_to_save(
    params: Params, contracts: Contracts, plan: SplitPlan, trained: ModelsBySpan, own_columns: list[str]
) -> dict[str, bytes]:
    final = cast(Training, plan.final)
    if not load(final) or (models := trained.get(load(final.name))) is None:
        return {}
    fit, last_front = models.fits[models.headline], list(contracts.fronts.values())[-1]
    rolls, features = group(RollRules, params), group(FeatureRules, params)
    function = Code.of(params.features)
    own = OwnFeatures(function=function.stamp, columns=own_columns) if function else None
    card = steps.write_card(
        fit, final, last_front, contracts.terms, rolls, features, params.instrument, params.root, own
    )
    return {model_file(load(fit, ReboundFit)): models.trees[models.headline], CARD_FILE: card}


def training_set(contracts: Contracts, span: Training) -> TrainingSet:
    names = load(span.contracts)
    levels, features = {one: contracts.levels[one] for one in names}, {one: contracts.features[one] for one in names}
    orders = {one: contracts.orders[one] for one in names}
    return steps.gather_training_set(
        levels, features, orders, contracts.terms.fills, span.before, contracts.terms.strategy
    )
