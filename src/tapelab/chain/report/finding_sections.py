"""The report's sections on the evidence for the findings, and on the learner that each model chose."""

from collections.abc import Mapping

import polars as pl

from tapelab.chain.contest import Contest
from tapelab.chain.evidence import Evidence
from tapelab.chain.report import model_figures
from tapelab.report.model import Figure, Section, Table

LEARNERS = {"linear": "linear", "xgboost": "XGBoost"}
UNUSED = "the model gives the graph no weight"
EVENTS = {"direction": "up, on days that are not flat", "volatility": "a day that is not flat"}


def evidence_section(evidence: Evidence | None, placebos: pl.DataFrame) -> list[Section]:
    if evidence is None:
        return []
    text = (
        "The graph’s signal is how far the day’s graph moves the full model’s log-odds, less the part that the "
        "calendar, the price’s past, the base model and slow trends already foretell. Each effect is what one "
        "standard deviation of that signal was worth on the test days."
    )
    rows = [
        {
            "finding": question,
            "chance_of": EVENTS[question],
            "change_in_points": lead.event.text("+.1f") if lead.t else UNUSED,
        }
        for question, lead in evidence.leads.items()
    ]
    t_statistics = {question: lead.t for question, lead in evidence.leads.items()}
    items: list[Figure | Table] = [
        Table.of(pl.DataFrame(rows), "The effects as changes in the chance of a class."),
        Figure.of(
            model_figures.graph_against_placebos(t_statistics, placebos),
            "The true graphs against graphs of the wrong days. Models that give the graph no weight lie at zero.",
        ),
    ]
    return [Section(title="What the graph adds", text=text, items=[*items])]


def contest_section(contests: Mapping[str, Contest]) -> list[Section]:
    if not contests:
        return []
    rows = [
        {"model": model, "linear": one.linear_log_loss, "XGBoost": one.xgboost_log_loss, "used": LEARNERS[one.learner]}
        for model, one in contests.items()
    ]
    caption = "Log loss on forward folds of the training span. The test days have no say in the choice."
    section = Section(
        title="Linear model or XGBoost",
        items=[Table.of(pl.DataFrame(rows), caption, dict.fromkeys(LEARNERS.values(), ".4f"))],
    )
    saved = "full" if "full" in contests else "base"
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
