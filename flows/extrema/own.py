"""A user's own features: adding them to every contract, and asking whether they add anything."""

from collections.abc import Mapping
from typing import NamedTuple

from tapelab.engine.arguments import load
from tapelab.engine.graph import labelled
from tapelab.extrema.card import ExtremaCard
from tapelab.extrema.params import Params, Score
from tapelab.extrema.walk import SplitPlan
from tapelab.flows.extrema import models
from tapelab.flows.extrema.market import Contracts
from tapelab.own.code import Code, code_for
from tapelab.schemas.extrema_own import OwnLosses
from tapelab.schemas.table import DataFrame
from tapelab.statistics.findings import Verdict
from tapelab.tasks import extrema as steps


class OwnJudged(NamedTuple):
    verdict: Verdict  # the study's, with the finding `own`
    losses: dict[str, DataFrame[OwnLosses]]


class OwnCode(NamedTuple):
    """The user's code that a saved model needs."""

    features: Code | None
    classifier: Code | None


def code_needed(card: ExtremaCard, params: Score) -> OwnCode:
    """It is refused if it is absent, or has changed since the model was trained."""
    return OwnCode(
        code_for(card.own_features.function if card.own_features else None, params.features, "features"),
        code_for(card.fit.own.needs if card.fit.own else None, params.classifier, "classifier"),
    )


def add_features(params: Params, contracts: Contracts) -> tuple[Contracts, list[str]]:
    """The contracts with the columns of `--features`, and those columns' names. With no such option there are none."""
    if (function := Code.of(params.features)) is None:
        return contracts, []
    tick_size = contracts.terms.instrument.tick_size
    added = {
        name: steps.add_own_features(
            ticks, contracts.levels[name], contracts.features[name], function, name, tick_size, params.oriented
        )
        for name, ticks in contracts.ticks.items()
    }
    columns = steps.require_same_columns({name: one.columns for name, one in added.items()})
    return contracts._replace(features={name: one.features for name, one in added.items()}), load(columns)


def judge(
    params: Params, verdict: Verdict, columns: list[str], planned: Mapping[str, tuple[Contracts, SplitPlan]]
) -> OwnJudged:
    """`planned` has each strategy's contracts and splits. The comparison needs none of the searches."""
    splits = {
        f"{strategy}, {load(split.training.name)}": (contracts, split, load(split.contract))
        for strategy, (contracts, plan) in planned.items()
        for split in plan.splits
    }
    with labelled("own features"):
        sets = {name: models.training_set(contracts, split.training) for name, (contracts, split, _) in splits.items()}
    tests = {
        name: steps.compare_own_features(
            sets[name].examples,
            sets[name].features,
            contracts.levels[tested],
            contracts.features[tested],
            split.days,
            columns,
            contracts.terms,
            params.seed,
        )
        for name, (contracts, split, tested) in splits.items()
    }
    losses, placebos = (
        {name: one.losses for name, one in tests.items()},
        {name: one.placebos for name, one in tests.items()},
    )
    return OwnJudged(steps.judge_own_features(verdict, columns, losses, placebos, params.seed), losses)
