"""The chain study's base and full models, and the controls on them."""

from typing import TYPE_CHECKING, NamedTuple

from tapelab.chain import spans
from tapelab.chain.card import CARD
from tapelab.chain.params import Params
from tapelab.chain.search import Choice
from tapelab.engine.arguments import load
from tapelab.schemas.chain import Candidates, Indicators, Placebos
from tapelab.schemas.inputs import Prices
from tapelab.schemas.table import DataFrame
from tapelab.tasks import chain as steps

if TYPE_CHECKING:
    from tapelab.chain.contest import Contest
    from tapelab.chain.evidence import Evidence
    from tapelab.chain.predictions import Predicted

Days = DataFrame[Indicators]
ByModel = dict[str, "Predicted"]


class Fitted(NamedTuple):
    """By the model's name: `base`, then `full`. Too little data gives fewer."""

    choices: dict[str, Choice]
    candidates: dict[str, DataFrame[Candidates]]
    boosters: dict[str, dict[str, bytes]]  # then by seed
    contests: dict[str, "Contest"]

    @property
    def final(self) -> str:
        return "full" if "full" in self.choices else "base"


def fit(params: Params, train: Days, test: Days) -> Fitted:
    """No step here sees a test day, so a new one retrains nothing."""
    seeds, search = params.model_seeds(), params.sizes().search
    names = spans.models_to_fit(len(train), load(train)["nodes"].count(), len(test))
    tuned = {name: steps.tune_xgboost(train, name, search, seeds[0]) for name in names}
    return Fitted(
        choices={name: tuned[name].choice for name in names},
        candidates={name: tuned[name].candidates for name in names},
        boosters={name: {str(n): steps.fit_xgboost(train, tuned[name].choice, n) for n in seeds} for name in names},
        contests={name: steps.choose_learner(train, name, search.folds, seeds[0]) for name in names},
    )


def predict(fitted: Fitted, test: Days) -> ByModel:
    """By each contest's winner, and beside it by the paper's XGBoost."""
    return {
        name + variant: steps.predict(test, boosters, contest, name + variant)
        for name, boosters in fitted.boosters.items()
        for variant, contest in (("", fitted.contests[name]), ("_xgboost", None))
    }


def predict_in_other_ways(params: Params, fitted: Fitted, train: Days, test: Days) -> ByModel:
    seeds, refit_days = params.model_seeds(), params.refit_days
    return {
        f"{name}_walk_forward": steps.walk_forward(train, test, name, choice, fitted.contests[name], seeds, refit_days)
        for name, choice in fitted.choices.items()
    } | {f"{name}_table_1": steps.predict_as_in_table_1(train, test, name, seeds) for name in fitted.choices}


def placebos(params: Params, predicted: ByModel, train: Days, test: Days) -> list[DataFrame[Placebos]]:
    sizes, seeds = params.sizes(), params.model_seeds()
    shifts = spans.placebo_shifts(len(train) + len(test), sizes.placebos) if "full" in predicted else []
    return [steps.run_placebo(train, test, predicted["base"].predictions, one, sizes.search, seeds) for one in shifts]


def evidence(params: Params, fitted: Fitted, predicted: ByModel, train: Days, test: Days) -> "Evidence | None":
    if "full" not in predicted:
        return None
    base, seed = predicted["base"].predictions, params.model_seeds()[0]
    return steps.weigh_evidence(train, test, base, fitted.boosters["full"], fitted.contests["full"], seed)


def files_to_save(fitted: Fitted, train: Days, prices: DataFrame[Prices], days: spans.ChainDays) -> dict[str, object]:
    if (name := fitted.final) not in fitted.choices:
        return {}
    card = steps.write_card(name, fitted.choices[name], fitted.contests[name], train, prices, days)
    return {f"{name}-{seed}.ubj": booster for seed, booster in fitted.boosters[name].items()} | {CARD: card}
