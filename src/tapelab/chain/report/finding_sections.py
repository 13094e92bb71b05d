"""The report's sections on the evidence for the findings, and on the learner that each model chose."""

from collections.abc import Mapping

import polars as pl

from tapelab.chain.contest import Contest
from tapelab.chain.evidence import Evidence
from tapelab.chain.features import columns_of
from tapelab.chain.report import model_figures
from tapelab.report.model import Figure, Section, Table

LEARNERS = {"linear": "linear", "xgboost": "XGBoost", "classifier": "your classifier"}
UNUSED = "the model gives it no weight"
EVENTS = {"direction": "up, on days that are not flat", "volatility": "a day that is not flat"}


def evidence_section(evidence: Evidence | None, placebos: pl.DataFrame) -> list[Section]:
    if evidence is None:
        return []
    text = (
        "The graph’s signal is how far the day’s graph moves the full model’s log-odds, less the part that the "
        "calendar, the price’s past, the base model and slow trends already foretell. Each effect is what one "
        "standard deviation of that signal was worth on the test days."
    )
    items = _effects(evidence, placebos, "graphs")
    return [Section(title="What the graph adds", text=text, items=[*items])]


def own_section(
    evidence: Evidence | None, tables: Mapping[str, pl.DataFrame], contests: Mapping[str, Contest]
) -> list[Section]:
    if evidence is None:
        return []
    text = (
        "Your input’s signal is how far the day’s values of your own features move the own model’s log-odds, less the "
        "part that the calendar, the price’s past, any graph, the model without them and slow trends already foretell. "
        "Each effect is what one standard deviation of that signal was worth on the test days."
    )
    days, equations = tables["indicators"], contests["own"].linear.equations
    shap = dict(tables["importance"].select("feature", "shap").rows())
    rows = [
        {"feature": name, "days": days[name].count(), "SHAP": shap.get(name, 0.0)}
        | {
            f"{question}_weight": one.terms[name].weight if name in one.terms else 0.0
            for question, one in equations.items()
        }
        for name in columns_of("own", days)
    ]
    ranked = pl.DataFrame(rows).sort(pl.col("direction_weight").abs(), "SHAP", descending=True, maintain_order=True)
    caption = (
        "XGBoost’s mean |SHAP| and the linear model’s weights, in log-odds; zero if a feature was not selected. "
        "Noise earns them too, so read them only for a finding that was made."
    )
    items = [*_effects(evidence, tables["own_placebos"], "values"), Table.of(ranked, caption, limit=20)]
    return [Section(title="What your own features add", text=text, items=items)]


def _effects(evidence: Evidence, placebos: pl.DataFrame, things: str) -> list[Figure | Table]:
    rows = [
        {
            "question": question,
            "chance_of": EVENTS[question],
            "change_in_points": lead.event.text("+.1f") if lead.t else UNUSED,
        }
        for question, lead in evidence.leads.items()
    ]
    t_statistics = {question: lead.t for question, lead in evidence.leads.items()}
    return [
        Table.of(pl.DataFrame(rows), "The effects as changes in the chance of a class."),
        Figure.of(
            model_figures.against_placebos(t_statistics, placebos, f"the true {things}"),
            f"The true {things} against {things} of the wrong days. Models that give them no weight lie at zero.",
        ),
    ]


def contest_section(contests: Mapping[str, Contest]) -> list[Section]:
    if not contests:
        return []
    rows = [
        {"model": model, "linear": one.linear_log_loss, "XGBoost": one.xgboost_log_loss}
        | ({LEARNERS["classifier"]: one.own.log_loss} if one.own else {})
        | {"used": LEARNERS[one.learner]}
        for model, one in contests.items()
    ]
    caption = "Log loss on forward folds of the training span. The test days have no say in the choice."
    section = Section(
        title="The choice of learner",
        items=[Table.of(pl.DataFrame(rows), caption, dict.fromkeys(LEARNERS.values(), ".4f"))],
    )
    saved = list(contests)[-1]
    weights = [
        {"question": question, "input": name, "weight": term.weight}
        for question, equation in contests[saved].linear.equations.items()
        for name, term in sorted(equation.terms.items(), key=lambda named: -abs(named[1].weight))[:8]
    ]
    if weights and contests[saved].learner == "linear":
        caption = (
            f"The {saved} linear model’s largest weights, in log-odds for each standard deviation. "
            "Noise earns weights too, so read them only for a finding that was made."
        )
        section.items.append(Table.of(pl.DataFrame(weights), caption, {"weight": "+.3f"}))
    return [section]
