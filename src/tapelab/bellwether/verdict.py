"""The study's findings: whether the network knows more than the obvious, and which traits mark informed trades."""

from collections.abc import Mapping, Sequence

import polars as pl

from tapelab.bellwether.accuracy import BASELINES, Leads
from tapelab.bellwether.impact.outcome import ImpactTest
from tapelab.bellwether.intervals import FEWEST_DAYS
from tapelab.bellwether.reliance import Reliance
from tapelab.own.claim import OWN, own_claim
from tapelab.schemas.bellwether import Sample
from tapelab.schemas.table import DataFrame
from tapelab.statistics.findings import Check, Claim, Finding, Verdict, decide, shortfall

TEST_WINDOWS = 500
FORECAST = "the network knows more than the obvious about the next price move"
TRAIT_STATEMENTS = {
    "venue": "trades on one venue carry more information than others",
    "size": "trades of one size carry more information than others",
    "conditions": "trades with one sale condition carry more information than others",
    "gap": "trades after one length of gap carry more information than others",
}


def judge_study(leads: Leads, reliance: Mapping[str, Reliance], impact: Mapping[str, ImpactTest]) -> Verdict:
    """`forecast` is the main finding. The four traits share their 5%, and each needs both of its keys."""
    lacking = shortfall(leads.windows, TEST_WINDOWS, "test windows after all training")
    traits = {
        trait: _trait_claim(statement, reliance.get(trait, Reliance()), impact[trait], lacking)
        for trait, statement in TRAIT_STATEMENTS.items()
    }
    findings = decide({"forecast": _forecast_claim(leads, lacking)}) | decide(traits)
    detectable = max((lead.detectable or 0 for lead in leads.by_baseline.values()), default=0)
    smallest = f"These test windows could have shown a lead of {detectable:.3f} in log loss." if detectable else ""
    remarks = [] if lacking else _what_was_learned(leads) + _market_alone(findings)
    return Verdict(findings=findings, smallest_effect=smallest, remarks=remarks)


def judge_untrained(sample: DataFrame[Sample], labelled: dict[str, int], own_columns: Sequence[str] = ()) -> Verdict:
    """The verdict when the input is too little to train a network on."""
    lacking = (
        f"The input gives {labelled['windows']:,} labelled windows, which leave none for training or none for "
        "validation."
    )
    if sample.height and "kept" not in sample["outcome"]:
        commonest = sample.group_by("outcome").agg(pl.sum("trades")).sort("trades", "outcome")["outcome"][-1]
        lacking = f"No trade entered the sample. The commonest reason: {commonest}."
    traits = {trait: Claim(statement, shortfall="It needs a network.") for trait, statement in TRAIT_STATEMENTS.items()}
    own = {OWN: own_claim(own_columns, [], shortfall="It needs a network.")} if own_columns else {}
    return Verdict(findings=decide({"forecast": Claim(FORECAST, main=True, shortfall=lacking)} | traits | own))


def influence_passed(verdict: Verdict) -> bool | None:
    """Whether any trait was found, or None if none could be tested."""
    outcomes = {verdict.findings[trait].found for trait in TRAIT_STATEMENTS} - {None}
    return any(outcomes) if outcomes else None


def _forecast_claim(leads: Leads, lacking: str) -> Claim:
    """The effect is the lead over the best baseline. One or two test days can refute a lead, but not show one."""
    checks = [
        Check.above_zero(f"the network’s log loss is below that of {BASELINES[name]}", lead, lead.text("+.4f"))
        for name, lead in leads.by_baseline.items()
    ]
    if not lacking and leads.days < FEWEST_DAYS and all(check.passed for check in checks):
        lacking = (
            f"The network beats every baseline so far, but a signal needs {FEWEST_DAYS} test days, and there "
            f"{'is one' if leads.days == 1 else f'are {leads.days}'}. Give more days, or an earlier --test-from."
        )
    effect = min(leads.by_baseline.values(), key=lambda lead: lead.value or 0, default=None)
    return Claim(FORECAST, checks, effect, "nats of log loss below the best baseline", main=True, shortfall=lacking)


def _trait_claim(statement: str, reliance: Reliance, impact: ImpactTest, lacking: str) -> Claim:
    lacking = lacking or impact.shortfall
    if not lacking and reliance.check.passed is None:
        lacking = "That needs the trait to vary among trades that are otherwise alike."
    checks = [reliance.check, impact.check]
    return Claim(
        statement, checks, impact.effect, "basis points of price impact above the others", False, impact.winner, lacking
    )


def _market_alone(findings: Mapping[str, Finding]) -> list[str]:
    """A remark on the traits whose effect on price is clear though they were not found, which would puzzle a reader."""
    traits = [
        trait for trait in TRAIT_STATEMENTS if findings[trait].found is False and findings[trait].checks[1].passed
    ]
    if not traits:
        return []
    listed = " and ".join(filter(None, [", ".join(traits[:-1]), traits[-1]]))
    return [
        f"Taken alone, price impact differs by {listed}. A finding also needs the network to rely on the trait, and "
        "both tests to hold once four traits share the 5%."
    ]


def _what_was_learned(leads: Leads) -> list[str]:
    """A remark on a network that beats the majority class but not every baseline."""
    unbeaten = {name for name, lead in leads.by_baseline.items() if lead.above_zero is False} - {"symbol_majority"}
    if not unbeaten or not leads.by_baseline["majority"].above_zero:
        return []
    if unbeaten == {"trees"}:
        return [
            "The network beats the simple rules but not the boosted trees: it has learned the clock or the window’s "
            "totals, which need no single trade."
        ]
    return [
        "The network beats the majority class but not every simple rule on the last trades and quote: "
        "it has learned quote mechanics."
    ]
