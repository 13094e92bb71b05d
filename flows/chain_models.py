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

    @property
    def final(self) -> str:
        return "full" if "full" in self.choices else "base"

    def final_boosters(self) -> dict[str, Ref]:
        return self.boosters.get(self.final, {})

    def each_with_boosters(self) -> dict[str, dict[str, Any]]:
        return {name: {"model": name, "boosters": boosters} for name, boosters in self.boosters.items()}


class Findings(NamedTuple):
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
    fitted = steps.fit.map(run, fits, train=split["train"]).each("booster")
    boosters = {name: {str(seed): fitted[name, seed] for seed in seeds} for name in names}
    return Models(split, tuned.each("choice"), tuned.each("candidates"), boosters)


def walk_forward(run: Run, params: Params, models: Models) -> dict[str, Outputs]:
    refits = {f"{name}_walk_forward": {"model": name, "choice": choice} for name, choice in models.choices.items()}
    return steps.walk_forward.map(run, refits, **models.split, seeds=params.model_seeds(), refit_days=params.refit_days)


def table_1(run: Run, params: Params, models: Models) -> dict[str, Outputs]:
    published = {f"{name}_table_1": {"model": name} for name in models.choices}
    return steps.table_1.map(run, published, **models.split, seeds=params.model_seeds())


def placebos(run: Run, params: Params, models: Models) -> dict[str, Ref]:
    sizes, days = params.sizes(), sum(part.rows or 0 for part in models.split.values())
    shifts = spans.placebo_shifts(days, sizes.placebos) if "full" in models.choices else []
    calls = {str(shift): {"shift_days": shift} for shift in shifts}
    made = steps.placebo.map(run, calls, **models.split, search=sizes.search, seeds=params.model_seeds())
    return made.each("placebo")


def conclude(run: Run, params: Params, findings: Findings, controls: Controls) -> Summary:
    """The scores, the verdict, the report and the run folder."""
    models, predicted = findings.models, Mapped(findings.predicted | controls.predicted)
    by_model = {name: predicted.each(name) for name in ("predictions", "seed_scores")}
    tables = findings.tables | steps.score_models(run, **models.split, **by_model, placebos=controls.placebos)
    judged = steps.judge_study(
        run, **models.split, predictions=tables["predictions"], placebos=tables["placebos"], seed=params.seed
    )
    counts = {day: ref.rows for day, ref in findings.sources.transactions.items()}
    report = steps.study_report(
        run, tables=tables | models.split, choices=models.choices, transactions=counts, days=findings.days, **judged
    )
    return run.finish(report["report"], tables | {"candidates": models.candidates}, _saved(run, findings))


def _saved(run: Run, findings: Findings) -> dict[str, Ref]:
    """The files of model/."""
    models, history = findings.models, {"prices": findings.sources.prices, "days": findings.days}
    if not models.choices:
        return {}
    choice = models.choices[models.final]
    card = steps.write_card(run, model=models.final, choice=choice, train=models.split["train"], **history)["card"]
    return {f"{models.final}-{seed}.ubj": booster for seed, booster in models.final_boosters().items()} | {CARD: card}
