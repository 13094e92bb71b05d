"""Whether the transaction graph adds to the other indicators."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.stats import binomtest

from tapelab.chain.boosting import classes
from tapelab.chain.features import FAMILIES
from tapelab.chain.metrics import frequency_losses
from tapelab.chain.spans import LEAST_TRAINING_DAYS
from tapelab.statistics.bootstrap import Estimate, estimate
from tapelab.verdict import Check, Verdict, judge

LEVEL = 0.05
LEAST_TEST_DAYS = 120
CLAIMS = (
    "adding the graph improves the forecasts",
    "the forecasts with the graph beat constant class frequencies",
    "the graph helps more than placebos, which are graphs of the wrong days",
)


class Judged(NamedTuple):
    verdict: Verdict
    metrics: dict[str, float | None]


def judge_study(
    train: pl.DataFrame, test: pl.DataFrame, predictions: pl.DataFrame, placebos: pl.DataFrame, seed: int
) -> Judged:
    absent = [family for family, features in FAMILIES.items() if not any(train[name].count() for name in features)]
    remarks = [f"The input gives no {' or '.join(absent)} indicator."] if absent and len(train) else []
    have, need, unit = len(test), LEAST_TEST_DAYS, "test days"
    if predictions["full_log_loss"].count():
        judged = judge_losses(
            predictions["full_log_loss"].to_numpy(),
            predictions["base_log_loss"].to_numpy(),
            frequency_losses(classes(train), classes(test)),
            placebos["log_loss"].to_numpy(),
            days=test["nodes"].count(),
            seed=seed,
        )
        verdict = judged.verdict.model_copy(update={"remarks": remarks})
        return Judged(verdict, judged.metrics | {"mcnemar_p": _mcnemar(predictions)})
    if have >= need and len(train) < LEAST_TRAINING_DAYS:
        have, need, unit = len(train), LEAST_TRAINING_DAYS, "training days"
    if len(predictions):
        remarks.append(
            f"Only the base model ran: the full one needs transactions on {LEAST_TRAINING_DAYS} training days."
        )
    untested = [Check(claim=CLAIMS[0], passed=None)]
    return Judged(judge(untested, have=have, need=need, unit=unit, remarks=remarks), {})


def judge_losses(
    full: np.ndarray, base: np.ndarray, frequencies: np.ndarray, placebos: np.ndarray, days: int, seed: int
) -> Judged:
    """The rule. The first three are each test day's log loss, and `placebos` each placebo's mean."""
    over_base, over_frequencies = estimate(base - full, seed=seed), estimate(frequencies - full, seed=seed)
    as_good = int((placebos <= full.mean()).sum())
    placebo_p = (1 + as_good) / (1 + len(placebos))
    checks = [
        _lower_by(CLAIMS[0], over_base),
        _lower_by(CLAIMS[1], over_frequencies),
        Check(
            claim=CLAIMS[2],
            passed=placebo_p <= LEVEL if len(placebos) else None,
            evidence=f"{as_good} of {len(placebos)} placebos do as well or better; p = {placebo_p:.2g}",
        ),
    ]
    smallest = max(over_base.detectable or 0, over_frequencies.detectable or 0)
    seen = f"At the spread of these models’ daily losses, a fall of {smallest:.3f} would show four times in five."
    effect = seen if smallest else ""
    verdict = judge(checks, have=days, need=LEAST_TEST_DAYS, unit="test days with transactions", smallest_effect=effect)
    p_values = {"base_p": over_base.p_value, "frequencies_p": over_frequencies.p_value, "placebo_p": placebo_p}
    return Judged(verdict, p_values)


def _lower_by(claim: str, gain: Estimate) -> Check:
    """By the 95% interval. A one-sided 5% test passes about 6.5% of null draws when losses are autocorrelated."""
    return Check(claim=claim, passed=gain.above_zero, evidence=f"log loss is lower by {gain.text('.3f')}")


def _mcnemar(predictions: pl.DataFrame) -> float:
    """The p-value of the exact, two-sided test."""
    base, full = (predictions[f"{model}_prediction"] == predictions["outcome"] for model in ("base", "full"))
    only_full, only_base = int((full & ~base).sum()), int((base & ~full).sum())
    return binomtest(only_full, only_full + only_base).pvalue if only_full + only_base else 1.0
