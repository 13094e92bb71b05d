"""Whether the transaction graph says which way the price goes, and whether it says how far."""

from typing import NamedTuple

import polars as pl
from scipy.stats import binomtest

from tapelab.chain.evidence import Evidence, Lead
from tapelab.chain.features import FAMILIES
from tapelab.chain.spans import LEAST_TRAINING_DAYS
from tapelab.schemas.chain import Indicators, PairedPredictions, Placebos
from tapelab.schemas.table import DataFrame
from tapelab.statistics.findings import Check, Claim, Finding, Verdict, decide, shortfall

LEAST_TEST_DAYS = 120
DETECTABLE_T = 2.8  # the normal law's 97.5% point plus its 80% point
PER_SIGNAL = "for each standard deviation of the graph’s signal"


class Wording(NamedTuple):
    statement: str
    amount: str
    unit: str


WORDING = {
    "direction": Wording("the graph says which way the price goes", "the next return", "percentage points"),
    "volatility": Wording("the graph says how far the price moves", "the next move’s size", "percent"),
}


class Judged(NamedTuple):
    verdict: Verdict
    metrics: dict[str, float | None]


def judge_study(
    train: DataFrame[Indicators],
    test: DataFrame[Indicators],
    predictions: DataFrame[PairedPredictions],
    evidence: Evidence | None,
    placebos: DataFrame[Placebos],
) -> Judged:
    """`evidence` is None if there is no full model. The two findings differ in kind, so each has its own 5%."""
    absent = [family for family, features in FAMILIES.items() if not any(train[name].count() for name in features)]
    remarks = [f"The input gives no {' or '.join(absent)} indicator."] if absent and len(train) else []
    lacking = _shortfall(train, test)
    findings: dict[str, Finding] = {}
    for question, wording in WORDING.items():
        lead = evidence.leads[question] if evidence else None
        claim = Claim(
            wording.statement,
            _checks(question, lead, placebos[f"{question}_t"].to_list()) if lead else (),
            effect=lead.amount if lead and lead.t else None,
            unit=f"{wording.unit} of {wording.amount} {PER_SIGNAL}",
            main=question == "direction",
            shortfall=lacking,
        )
        findings |= decide({question: claim})
    if evidence is None:
        only_base = ["Only the base model ran."] if len(predictions) else []
        return Judged(Verdict(findings=findings, remarks=remarks + only_base), {})

    direction = evidence.leads["direction"]
    if findings["direction"].found and predictions.select(pl.mean("full_log_loss") >= pl.mean("base_log_loss")).item():
        remarks.append("The full model’s log loss is no lower than the base model’s, so distrust its probabilities.")
    verdict = Verdict(
        findings=findings, smallest_effect="" if lacking else _smallest_effect(test["nodes"].count()), remarks=remarks
    )
    metrics = {
        "base_p": direction.event.p_value,
        "frequencies_p": direction.over_frequencies.p_value,
        "placebo_p": findings["direction"].checks[-1].p,
        "mcnemar_p": _mcnemar(predictions),
    }
    return Judged(verdict, metrics)


def _checks(question: str, lead: Lead, placebos: list[float]) -> list[Check]:
    """Direction is tested on both the class and the return, since a graph that foretells volatility can pass either.

    If returns drift or are skewed, calm days are up more often, or less, with no change in the mean return. If the
    drift grows with volatility, the mean return changes while up gets no likelier. Volatility needs no such guard,
    and the move's size says all that flat against not flat does, and more.
    """
    _, amount, unit = WORDING[question]
    unused = "" if lead.t else "the full model makes no use of the graph for this"
    up_from_down = Check.of(
        "the graph tells up from down on days that are not flat, beyond the base model and the calendar",
        lead.event.p_value,
        unused or f"{lead.event.text('+.1f')} points on the chance of up; one-sided",
    )
    return [
        *([up_from_down] if question == "direction" else []),
        Check.above_zero(
            f"the graph foretells {amount}, beyond the base model and the calendar",
            lead.amount,
            unused or f"{lead.amount.text('+.2f')} {unit}",
        ),
        Check.of(
            f"the full model’s departures from the training class frequencies foretell {amount}",
            lead.over_frequencies.p_value,
            f"{lead.over_frequencies.text('+.2f')} {unit}; one-sided",
        ),
        Check.beats_placebos("the graph says more than placebos, which are graphs of the wrong days", lead.t, placebos),
    ]


def _shortfall(train: pl.DataFrame, test: pl.DataFrame) -> str:
    return (
        shortfall(len(test), LEAST_TEST_DAYS, "test days")
        or shortfall(len(train), LEAST_TRAINING_DAYS, "training days")
        or shortfall(train["nodes"].count(), LEAST_TRAINING_DAYS, "training days with transactions")
        or shortfall(test["nodes"].count(), LEAST_TEST_DAYS, "test days with transactions")
    )


def _smallest_effect(days: int) -> str:
    """A correlation r over n days has a t statistic of about r √n, which passes four times in five from 2.8 on."""
    share = DETECTABLE_T**2 / days
    return (
        f"With {days:,} test days, the model’s graph signal must explain about {share:.1%} of the variance of "
        "the next return to pass the check of the return four times in five."
    )


def _mcnemar(predictions: pl.DataFrame) -> float:
    """The p-value of the exact, two-sided test."""
    base, full = (predictions[f"{model}_prediction"] == predictions["outcome"] for model in ("base", "full"))
    only_full, only_base = int((full & ~base).sum()), int((base & ~full).sum())
    return binomtest(only_full, only_full + only_base).pvalue if only_full + only_base else 1.0
