"""Whether the transaction graph, and the user's own columns, say which way the price goes and how far."""

from dataclasses import replace
from typing import NamedTuple

import polars as pl
from scipy.stats import binomtest

from tapelab.chain.evidence import BLOCK_HORIZONS, Evidence, Lead
from tapelab.chain.features import FAMILIES, days_known, horizon_of
from tapelab.chain.questions import QUESTIONS
from tapelab.chain.spans import LEAST_TRAINING_DAYS
from tapelab.own.claim import OWN, own_claim, own_features_named
from tapelab.schemas.chain import Indicators, PairedPredictions, Placebos
from tapelab.schemas.table import DataFrame
from tapelab.statistics.findings import Check, Claim, Finding, Verdict, decide, shortfall

LEAST_TEST_DAYS = 120
LEAST_BLOCKS = 8  # of the bootstrap, which a long horizon makes few
DETECTABLE_T = 2.8  # the normal law's 97.5% point plus its 80% point


class Wording(NamedTuple):
    statement: str
    amount: str
    unit: str


class Subject(NamedTuple):
    """A family of features that is on trial."""

    name: str
    model: str  # that has it
    without: str  # the model that lacks it
    placebos: str
    days: str  # those that have it


WORDING = {
    "direction": Wording("the graph says which way the price goes", "the next return", "percentage points"),
    "volatility": Wording("the graph says how far the price moves", "the next move’s size", "percent"),
}
SUBJECTS = {
    "network": Subject(
        "the graph", "the full model", "the base model", "graphs of the wrong days", "with transactions"
    ),
    OWN: Subject(
        "your input", "the own model", "the model without it", "its values of the wrong days", "with your features"
    ),
}
OWN_FINDINGS = {"direction": OWN, "volatility": "own_volatility"}


class OwnTrial(NamedTuple):
    """The days with the user's own columns, and the evidence on those. There is none if no model was fitted."""

    train: DataFrame[Indicators]
    test: DataFrame[Indicators]
    evidence: Evidence | None
    placebos: DataFrame[Placebos]


def gather_own_trial(
    train: DataFrame[Indicators],
    test: DataFrame[Indicators],
    evidence: Evidence | None,
    placebos: list[DataFrame[Placebos]],
) -> OwnTrial:
    return OwnTrial(train, test, evidence, Placebos.concat(placebos))


class Judged(NamedTuple):
    verdict: Verdict
    metrics: dict[str, float | None]


def judge_study(
    train: DataFrame[Indicators],
    test: DataFrame[Indicators],
    predictions: DataFrame[PairedPredictions],
    evidence: Evidence | None,
    placebos: DataFrame[Placebos],
    own: OwnTrial | None = None,
) -> Judged:
    """`evidence` is None if there is no full model. The two questions differ in kind, so each has its own 5%."""
    absent = [family for family, features in FAMILIES.items() if not any(train[name].count() for name in features)]
    remarks = [f"The input gives no {' or '.join(absent)} indicator."] if absent and len(train) else []
    findings: dict[str, Finding] = {}
    for question in QUESTIONS:
        claims = {question: _claim(question, "network", train, test, evidence, placebos)}
        if own is not None:
            claims[OWN_FINDINGS[question]] = _own_claim(question, own)
        findings |= _decide_together(claims)
    judged = {"network": "direction"} | ({OWN: OWN} if own else {})
    counts = [
        days_known(own.test if own else test, one).sum() for one, name in judged.items() if findings[name].p is not None
    ]
    smallest = _smallest_effect(int(min(counts)) // horizon_of(test)) if counts else ""
    if evidence is None:
        remarks += ["Only the base model ran."] if len(predictions) and not (own and own.evidence) else []
        return Judged(Verdict(findings=findings, smallest_effect=smallest, remarks=remarks), {})

    direction = evidence.leads["direction"]
    if findings["direction"].found and predictions.select(pl.mean("full_log_loss") >= pl.mean("base_log_loss")).item():
        remarks.append("The full model’s log loss is no lower than the base model’s, so distrust its probabilities.")
    metrics = {
        "base_p": direction.event.p_value,
        "frequencies_p": direction.over_frequencies.p_value,
        "placebo_p": Check.beats_placebos("", direction.t, placebos["direction_t"].to_list()).p,
        "mcnemar_p": _mcnemar(predictions.gather_every(horizon_of(test))),  # days whose outcomes do not overlap
    }
    return Judged(Verdict(findings=findings, smallest_effect=smallest, remarks=remarks), metrics)


def _decide_together(claims: dict[str, Claim]) -> dict[str, Finding]:
    """The graph and the user's columns share a question's 5%, and 19 placebos cannot count their way to half of it."""
    if sum(not claim.shortfall for claim in claims.values()) > 1:
        claims = {name: replace(one, checks=[check.in_tail() for check in one.checks]) for name, one in claims.items()}
    return decide(claims)


def _claim(
    question: str,
    family: str,
    train: pl.DataFrame,
    test: pl.DataFrame,
    evidence: Evidence | None,
    placebos: pl.DataFrame,
) -> Claim:
    wording, subject = WORDING[question], SUBJECTS[family]
    lead = evidence.leads[question] if evidence else None
    return Claim(
        wording.statement,
        _checks(question, subject, lead, placebos[f"{question}_t"].to_list()) if lead else (),
        effect=lead.amount if lead and lead.t else None,
        unit=f"{wording.unit} of {wording.amount} for each standard deviation of {subject.name}’s signal",
        main=question == "direction",
        shortfall=_shortfall(train, test, family),
    )


def _own_claim(question: str, own: OwnTrial) -> Claim:
    tested = _claim(question, OWN, own.train, own.test, own.evidence, own.placebos)
    names = Indicators.own_names(own.train)
    # A column of --extra is named once, and stands for its change and its excess too.
    moves = {f"{name}_{move}" for name in names for move in ("change", "excess")}
    columns = [name for name in names if name not in moves]
    if question == "direction":
        return replace(tested, statement=own_claim(columns, (), "the forecast of direction").statement)
    return replace(tested, statement=f"{own_features_named(columns)} add to the forecast of how far the price moves")


def _checks(question: str, subject: Subject, lead: Lead, placebos: list[float]) -> list[Check]:
    """Direction is tested on both the class and the return, since a graph that foretells volatility can pass either.

    If returns drift or are skewed, calm days are up more often, or less, with no change in the mean return. If the
    drift grows with volatility, the mean return changes while up gets no likelier. Volatility needs no such guard,
    and the move's size says all that flat against not flat does, and more.
    """
    _, amount, unit = WORDING[question]
    unused = "" if lead.t else f"{subject.model} makes no use of {subject.name} for this"
    beyond = f"beyond {subject.without} and the calendar"
    up_from_down = Check.one_sided(
        f"{subject.name} tells up from down on days that are not flat, {beyond}",
        lead.event,
        unused or f"{lead.event.text('+.1f')} points on the chance of up; one-sided",
    )
    return [
        *([up_from_down] if question == "direction" else []),
        Check.above_zero(
            f"{subject.name} foretells {amount}, {beyond}", lead.amount, unused or f"{lead.amount.text('+.2f')} {unit}"
        ),
        Check.one_sided(
            f"{subject.model}’s departures from the training class frequencies foretell {amount}",
            lead.over_frequencies,
            f"{lead.over_frequencies.text('+.2f')} {unit}; one-sided",
        ),
        Check.beats_placebos(f"{subject.name} says more than placebos, which are {subject.placebos}", lead.t, placebos),
    ]


def _shortfall(train: pl.DataFrame, test: pl.DataFrame, family: str) -> str:
    needed, having = max(LEAST_TEST_DAYS, LEAST_BLOCKS * BLOCK_HORIZONS * horizon_of(test)), SUBJECTS[family].days
    return (
        shortfall(len(test), needed, "test days")
        or shortfall(len(train), LEAST_TRAINING_DAYS, "training days")
        or shortfall(int(days_known(train, family).sum()), LEAST_TRAINING_DAYS, f"training days {having}")
        or shortfall(int(days_known(test, family).sum()), needed, f"test days {having}")
    )


def _smallest_effect(outcomes: int) -> str:
    """A correlation r over n outcomes has a t statistic of about r √n, which passes four times in five from 2.8 on."""
    return (
        f"With {outcomes:,} separate outcomes in the test span, a signal must explain about "
        f"{DETECTABLE_T**2 / outcomes:.1%} of the variance of the next return for an 80% chance of passing "
        "the check of the return."
    )


def _mcnemar(predictions: pl.DataFrame) -> float:
    """The p-value of the exact, two-sided test."""
    base, full = (predictions[f"{model}_prediction"] == predictions["outcome"] for model in ("base", "full"))
    only_full, only_base = int((full & ~base).sum()), int((base & ~full).sum())
    return binomtest(only_full, only_full + only_base).pvalue if only_full + only_base else 1.0
