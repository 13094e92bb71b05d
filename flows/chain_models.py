"""The chain study's stages from the table of indicators to the run folder."""

from typing import Any, NamedTuple

from tapelab.chain import spans
from tapelab.chain.card import CARD
from tapelab.chain.params import Params
from tapelab.chain.spans import ChainDays
from tapelab.flows.chain_indicators import Sources
from tapelab.results import Summary
from tapelab.store.refs import Ref
from tapelab.tasks import chain as steps
from tapelab.tasks.run import Run
from tapelab.tasks.step import Mapped, Outputs


class Models(NamedTuple):
    """By the model's name: `base`, then `full`. Too little data gives fewer."""

    split: dict[str, Ref]  # `train` and `test`
    choices: dict[str, Ref]
    candidates: dict[str, Ref]
    boosters: dict[str, dict[str, Ref]]  # then by seed
    contests: dict[str, Ref]

    @property
    def final(self) -> str:
        return "full" if "full" in self.choices else "base"

    def final_boosters(self) -> dict[str, Ref]:
        return self.boosters.get(self.final, {})

    def to_predict(self) -> dict[str, dict[str, Any]]:
        """Each contest's winner, and beside it the paper's XGBoost."""
        return {
            name + variant: {"model": name + variant, "boosters": boosters, "contest": contest}
            for name, boosters in self.boosters.items()
            for variant, contest in (("", self.contests[name]), ("_xgboost", None))
        }


class Fitted(NamedTuple):
    sources: Sources
    days: ChainDays
    models: Models
    predicted: dict[str, Outputs]  # by model
    tables: dict[str, Ref]


class Controls(NamedTuple):
    predicted: dict[str, Outputs]  # by model and variant
    placebos: dict[str, Ref]


def train(run: Run, params: Params, split: dict[str, Ref]) -> Models:
    """No step here sees a test day, so a new one retrains nothing."""
    days, seeds, search = run.load(split["train"]), params.model_seeds(), params.sizes().search
    names = spans.models_to_fit(len(days), days["nodes"].count(), split["test"].rows or 0)
    searches = {name: {"model": name} for name in names}
    tuned = steps.tune.map(run, searches, train=split["train"], search=search, seed=seeds[0])
    fits = {(name, seed): {"choice": tuned[name]["choice"], "seed": seed} for name in names for seed in seeds}
    grown = steps.fit.map(run, fits, train=split["train"]).each("booster")
    boosters = {name: {str(seed): grown[name, seed] for seed in seeds} for name in names}
    contests = steps.hold_contest.map(run, searches, train=split["train"], folds=search.folds, seed=seeds[0])
    return Models(split, tuned.each("choice"), tuned.each("candidates"), boosters, contests.each("contest"))


def walk_forward(run: Run, params: Params, models: Models) -> dict[str, Outputs]:
    refits = {
        f"{name}_walk_forward": {"model": name, "choice": choice, "contest": models.contests[name]}
        for name, choice in models.choices.items()
    }
    return steps.walk_forward.map(run, refits, **models.split, seeds=params.model_seeds(), refit_days=params.refit_days)


def table_1(run: Run, params: Params, models: Models) -> dict[str, Outputs]:
    published = {f"{name}_table_1": {"model": name} for name in models.choices}
    return steps.table_1.map(run, published, **models.split, seeds=params.model_seeds())


def placebos(run: Run, params: Params, fitted: Fitted) -> dict[str, Ref]:
    if "full" not in fitted.models.choices:
        return {}
    split, base, sizes = fitted.models.split, fitted.predicted["base"]["predictions"], params.sizes()
    shifts = spans.placebo_shifts(sum(part.rows or 0 for part in split.values()), sizes.placebos)
    calls = {str(shift): {"shift_days": shift} for shift in shifts}
    made = steps.placebo.map(run, calls, **split, base=base, search=sizes.search, seeds=params.model_seeds())
    return made.each("placebo")


def conclude(run: Run, params: Params, fitted: Fitted, controls: Controls) -> Summary:
    """The scores, the verdict, the report and the run folder."""
    models, predicted = fitted.models, Mapped(fitted.predicted | controls.predicted)
    by_model = {name: predicted.each(name) for name in ("predictions", "seed_scores")}
    tables = fitted.tables | steps.score_models(run, **models.split, **by_model, placebos=controls.placebos)
    evidence = _evidence(run, params, fitted)
    judged = steps.judge_study(
        run, **models.split, predictions=tables["predictions"], evidence=evidence, placebos=tables["placebos"]
    )
    report = steps.study_report(
        run,
        tables=tables | models.split,
        choices=models.choices,
        contests=models.contests,
        evidence=evidence,
        transactions={day: ref.rows for day, ref in fitted.sources.transactions.items()},
        days=fitted.days,
        **judged,
    )
    return run.finish(report["report"], tables | {"candidates": models.candidates}, _saved(run, fitted))


def _evidence(run: Run, params: Params, fitted: Fitted) -> Ref | None:
    models = fitted.models
    if "full" not in models.choices:
        return None
    full = {"boosters": models.boosters["full"], "contest": models.contests["full"]}
    base = fitted.predicted["base"]["predictions"]
    return steps.weigh_saved(run, **models.split, base=base, **full, seed=params.model_seeds()[0])["evidence"]


def _saved(run: Run, fitted: Fitted) -> dict[str, Ref]:
    """The files of model/."""
    models, history = fitted.models, {"prices": fitted.sources.prices, "days": fitted.days}
    if not models.choices:
        return {}
    chosen = {"choice": models.choices[models.final], "contest": models.contests[models.final]}
    card = steps.write_card(run, model=models.final, **chosen, train=models.split["train"], **history)["card"]
    return {f"{models.final}-{seed}.ubj": booster for seed, booster in models.final_boosters().items()} | {CARD: card}
