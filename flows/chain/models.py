"""The chain study's base, full and own models, and the controls on them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from tapelab.chain import spans
from tapelab.chain.card import CARD
from tapelab.chain.features import days_known
from tapelab.chain.params import Params
from tapelab.chain.search import Choice
from tapelab.engine.arguments import load
from tapelab.own.code import Code
from tapelab.schemas.chain import Candidates, Placebos
from tapelab.schemas.inputs import Prices
from tapelab.schemas.table import DataFrame
from tapelab.tasks import chain as steps

if TYPE_CHECKING:
    from tapelab.chain.contest import Contest
    from tapelab.chain.evidence import Evidence
    from tapelab.chain.indicators import Split
    from tapelab.chain.predictions import Predicted

ByModel = dict[str, "Predicted"]


class Fitted(NamedTuple):
    """By the model's name: `base`, `full` with the graph, and `own` with the user's columns, as the data allows."""

    days: dict[str, "Split"]
    choices: dict[str, Choice]
    candidates: dict[str, DataFrame[Candidates]]
    boosters: dict[str, dict[str, bytes]]  # then by seed
    contests: dict[str, "Contest"]
    classifiers: dict[str, Mapping[str, bytes]]  # the file of the user's classifier, if it won

    @property
    def final(self) -> str:
        return ["base", *self.choices][-1]

    def without(self, model: str) -> str:
        """The model that lacks only what `model` adds."""
        return list(self.choices)[list(self.choices).index(model) - 1]

    def classifier(self, model: str) -> bytes | None:
        return next(iter(self.classifiers.get(model, {}).values()), None)


def fit(params: Params, split: "Split", own: "Split | None") -> Fitted:
    """No step here sees a test day, so a new one retrains nothing. Only the own model sees the user's columns."""
    seeds, search, classifier = params.model_seeds(), params.sizes().search, Code.of(params.classifier)
    train = load((split if own is None else own).train)
    known = {"full": int(days_known(train, "network").sum()), "own": int(days_known(train, "own").sum())}
    names = spans.models_to_fit(len(train), known, len(split.test))
    days = {name: own if name == "own" and own is not None else split for name in names}
    tuned = {name: steps.tune_xgboost(days[name].train, name, search, seeds[0]) for name in names}
    boosters = {
        name: {str(seed): steps.fit_xgboost(days[name].train, tuned[name].choice, seed) for seed in seeds}
        for name in names
    }
    contests = {
        name: steps.choose_learner(days[name].train, name, search.folds, seeds[0], classifier) for name in names
    }
    return Fitted(
        days=days,
        choices={name: tuned[name].choice for name in names},
        candidates={name: tuned[name].candidates for name in names},
        boosters=boosters,
        contests=contests,
        classifiers={
            name: steps.fit_classifier(days[name].train, name, contests[name], seeds[0]) for name in names if classifier
        },
    )


def predict(fitted: Fitted) -> ByModel:
    """By each contest's winner, and beside it by the paper's XGBoost."""
    ways = {name: (fitted.contests[name], fitted.classifier(name)) for name in fitted.days}
    return {
        name + variant: steps.predict(days.test, fitted.boosters[name], contest, name + variant, classifier)
        for name, days in fitted.days.items()
        for variant, (contest, classifier) in (("", ways[name]), ("_xgboost", (None, None)))
    }


def predict_in_other_ways(params: Params, fitted: Fitted) -> ByModel:
    seeds, refit_days = params.model_seeds(), params.refit_days
    return {
        f"{name}_walk_forward": steps.walk_forward(
            days.train, days.test, name, fitted.choices[name], fitted.contests[name], seeds, refit_days
        )
        for name, days in fitted.days.items()
    } | {
        f"{name}_table_1": steps.predict_as_in_table_1(days.train, days.test, name, seeds)
        for name, days in fitted.days.items()
        if name != "own"
    }


def placebos(params: Params, fitted: Fitted, predicted: ByModel, model: str) -> list[DataFrame[Placebos]]:
    if model not in fitted.days:
        return []
    sizes, seeds, classifier = params.sizes(), params.model_seeds(), Code.of(params.classifier)
    train, test, base = fitted.days[model].train, fitted.days[model].test, predicted[fitted.without(model)].predictions
    shifts = spans.placebo_shifts(len(train) + len(test), sizes.placebos)
    return [steps.run_placebo(train, test, base, shift, sizes.search, seeds, model, classifier) for shift in shifts]


def evidence(params: Params, fitted: Fitted, predicted: ByModel, model: str) -> "Evidence | None":
    if model not in fitted.days:
        return None
    days, base = fitted.days[model], predicted[fitted.without(model)].predictions
    saved = fitted.boosters[model], fitted.contests[model], fitted.classifier(model)
    return steps.weigh_evidence(days.train, days.test, base, model, *saved, params.model_seeds()[0])


def files_to_save(
    params: Params, fitted: Fitted, prices: DataFrame[Prices], days: spans.ChainDays
) -> dict[str, object]:
    if (name := fitted.final) not in fitted.choices:
        return {}
    function = Code.of(params.features) if name == "own" else None
    base = None if name == "base" else fitted.contests["base"]
    card = steps.write_card(
        name,
        fitted.choices[name],
        fitted.contests[name],
        fitted.days[name].train,
        prices,
        days,
        params.target(),
        function.stamp if function else None,
        fitted.classifier(name),
        base,
    )
    base_is_boosted = base is not None and load(base.xgboost_log_loss) < load(base.linear_log_loss)
    saved = [name, "base"] if base_is_boosted else [name]
    boosters = {f"{one}-{seed}.ubj": booster for one in saved for seed, booster in fitted.boosters[one].items()}
    return {**boosters, **fitted.classifiers.get(name, {}), CARD: card}
