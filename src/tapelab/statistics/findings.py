"""Named findings, and the verdict that follows from them.

A study states claims, each with the checks that it must pass. The rules that turn claims into findings, and findings
into a verdict, are here and are the same for every study.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf, isfinite
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Literal, Self

from pydantic import BaseModel

from tapelab.imports import importing

if TYPE_CHECKING:
    from tapelab.statistics.bootstrap import Estimate

Result = Literal["signal", "no-signal", "too-little-data"]
LEVEL = 0.05


class Check(BaseModel):
    """One comparison of a result with one of its controls."""

    claim: str  # what must hold, as a clause: "the network beats the bounce rule"
    passed: bool | None  # None when the data cannot test it
    evidence: str = ""  # the estimate and its interval
    p: float | None = None
    # Counting placebos or resamples puts a floor under p. This goes on below it, for when many tests share the 5%.
    tail_p: float | None = None

    @classmethod
    def of(cls, claim: str, p: float | None, evidence: str = "", tail_p: float | None = None) -> Self:
        """A check with any test's p-value, or with None when the data cannot test it."""
        return cls(claim=claim, passed=None if p is None else p <= LEVEL, evidence=evidence, p=p, tail_p=tail_p)

    @classmethod
    def one_sided(cls, claim: str, lead: "Estimate", evidence: str = "") -> Self:
        return cls.of(claim, lead.p_value, evidence or lead.text(), lead.tail_p)

    @classmethod
    def above_zero(cls, claim: str, lead: "Estimate", evidence: str = "") -> Self:
        """Passes when the lead's 95% interval lies above zero, so its p is twice the one-sided one.

        A one-sided 5% test passes about 6.5% of null draws when the periods are autocorrelated.
        """
        p, tail_p = (None if value is None else min(2 * value, 1) for value in (lead.p_value, lead.tail_p))
        return cls.of(claim, p, evidence or lead.text(), tail_p)

    @classmethod
    def beats_placebos(cls, claim: str, score: float, placebos: Sequence[float], called: str = "placebos") -> Self:
        """The exact test of a score, where higher is better: p = (1 + placebos that do as well) / (1 + placebos)."""
        if not len(placebos):
            return cls.of(claim, None)
        as_good = sum(not score > placebo for placebo in placebos)
        evidence = f"{as_good} of {len(placebos)} {called} do as well or better"
        p = (1 + as_good) / (1 + len(placebos))
        return cls.of(claim, p, evidence, p if as_good or p > LEVEL else min(p, _beyond(score, placebos)))

    def in_tail(self) -> Self:
        """The same check, with `tail_p` as its p."""
        return self if self.tail_p is None else self.model_copy(update={"p": self.tail_p})


def _beyond(score: float, placebos: Sequence[float]) -> float:
    """The chance that one more placebo reaches the score: (score − mean) / (s √(1 + 1/n)) is Student's, with n − 1."""
    with importing():
        from scipy.special import stdtr

    values = [float(placebo) for placebo in placebos]
    spread = stdev(values) * (1 + 1 / len(values)) ** 0.5 if all(map(isfinite, values)) else inf
    return float(stdtr(len(values) - 1, (fmean(values) - score) / spread)) if 0 < spread < inf else float(spread > 0)


@dataclass(frozen=True)
class Claim:
    """What a study sets out to show, with the evidence for it."""

    statement: str  # a clause that can follow "The data shows that"
    checks: Sequence[Check] = ()  # all of them must pass
    effect: "Estimate | None" = None
    unit: str = ""  # of the effect, such as "dollars a day"
    main: bool = False  # whether finding it makes the verdict `signal`
    winner: str | None = None  # what stands out, such as a venue; it is reported only if the claim is found
    shortfall: str = ""  # a sentence on what data is lacking, which leaves the claim untested


class Finding(BaseModel):
    """A claim and what became of it."""

    claim: str
    main: bool
    found: bool | None  # None with too little data
    p: float | None  # the largest of its checks', adjusted for the other findings of its kind
    tail_p: float | None = None  # the same of its checks' `tail_p`
    effect: float | None = None
    low: float | None = None  # with `high`, the effect's 95% interval
    high: float | None = None
    unit: str = ""
    winner: str | None = None
    checks: list[Check] = []
    shortfall: str = ""

    @property
    def outcome(self) -> str:
        return {True: "found", False: "not found", None: "not tested"}[self.found]

    def sentence(self) -> str:
        if self.found is None:
            return f"The input cannot test whether {self.claim}. {self.shortfall}".strip()
        if self.found:
            return f"The data shows that {self.claim}{f': {self.winner}' if self.winner else ''}."
        return f"The data does not show that {self.claim}."


class Verdict(BaseModel):
    """A run's findings by name. The result is `signal` when a main one is found."""

    findings: dict[str, Finding]
    smallest_effect: str = ""  # a sentence: the least that this much data could have shown
    remarks: list[str] = []  # further lines, which do not change the result

    @property
    def result(self) -> Result:
        main = [finding.found for finding in self.findings.values() if finding.main]
        return "signal" if True in main else "no-signal" if False in main else "too-little-data"

    @property
    def reason(self) -> str:
        """A sentence on each main finding, and on each other one that was found."""
        return " ".join(finding.sentence() for finding in self.findings.values() if finding.main or finding.found)

    @property
    def checks(self) -> list[Check]:
        return [check for finding in self.findings.values() if finding.main for check in finding.checks]


def shortfall(have: int, need: int, unit: str) -> str:
    """The sentence for `Claim.shortfall`, which is empty when there is enough data."""
    return f"That needs {need:,} {unit}, and the input gives {have:,}." if have < need else ""


def decide(claims: Mapping[str, Claim]) -> dict[str, Finding]:
    """Decide claims of one kind, which share their 5% by Holm's method.

    A claim needs all of its checks, so its p is the largest of theirs. One failed check refutes it even when another
    could not be run. A claim that could not be tested takes no share.
    """
    tested = {name: p for name, claim in claims.items() if (p := _largest_p(claim)) is not None}
    adjusted = holm(tested)
    tails = holm({name: max(check.in_tail().p or 0 for check in claims[name].checks) for name in tested})
    return {name: _finding(claim, adjusted.get(name), tails.get(name)) for name, claim in claims.items()}


def is_found(p: float) -> bool:
    return round(p, 12) <= LEVEL  # a product such as 3 × 1/60 must not miss by a last digit


def holm(p_values: Mapping[str, float]) -> dict[str, float]:
    """Holm's adjusted p-values: the k-th smallest of n becomes the largest (n − j + 1) p(j) over j ≤ k, at most 1."""
    adjusted, largest = {}, 0.0
    for rank, name in enumerate(sorted(p_values, key=p_values.__getitem__)):
        adjusted[name] = largest = max(largest, min((len(p_values) - rank) * p_values[name], 1.0))
    return adjusted


def _largest_p(claim: Claim) -> float | None:
    p_values = [check.p for check in claim.checks if check.p is not None]
    if claim.shortfall or not p_values:
        return None
    return max(p_values) if max(p_values) > LEVEL or len(p_values) == len(claim.checks) else None


def _finding(claim: Claim, p: float | None, tail_p: float | None) -> Finding:
    found = None if p is None else is_found(p)
    effect = claim.effect
    return Finding(
        claim=claim.statement,
        main=claim.main,
        found=found,
        p=p,
        tail_p=tail_p,
        effect=effect.value if effect else None,
        low=effect.low if effect else None,
        high=effect.high if effect else None,
        unit=claim.unit,
        winner=claim.winner if found else None,
        checks=list(claim.checks),
        shortfall=claim.shortfall,
    )
