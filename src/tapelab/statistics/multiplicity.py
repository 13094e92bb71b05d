"""Allowing for how many things were tried.

Bonferroni's and Holm's methods hold however the runs depend on each other, and apply to a finding's own p-value, which
stands for all of its controls. A test of the runs' daily losses together, such as the reality check, would gain on runs
that are nearly alike, but would need the same days and measure in each, and would keep one control alone.
"""

from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel

from tapelab.statistics.findings import Finding, holm, is_found

Findings = Mapping[str, Finding]  # by name


class Variants(BaseModel):
    """How many variants of a study have been judged on a run's test days, and its findings in the light of that."""

    count: int  # this run included
    p: dict[str, float]  # of each finding that was tested, by Bonferroni's method
    found: list[str]  # those that still hold

    @classmethod
    def of(cls, findings: Findings, count: int) -> Self:
        p = {name: max(one.p, min(count * _tail(one), 1)) for name, one in findings.items() if one.p is not None}
        return cls(count=count, p=p, found=[name for name in p if is_found(p[name])])

    def sentence(self, findings: Findings) -> str:
        if self.count == 1:
            return "This is the only variant that this store has judged on these test days."
        shown = [name for name in self.p if findings[name].main or findings[name].found]
        lost = self.undone(findings)
        return (
            f"This store has judged {self.count:,} variants on these test days. Allowing for them all, "
            + ", ".join(f"p = {self.p[name]:.2g} for {name}" for name in shown or self.p)
            + (f", so {' and '.join(lost)} may be luck." if lost else ".")
        )

    def undone(self, findings: Findings) -> list[str]:
        """The findings that the run made, and that do not hold among the variants."""
        return [name for name, finding in findings.items() if finding.found and name not in self.found]

    def keeps_signal(self, findings: Findings) -> bool:
        return any(findings[name].main for name in self.found)


def across_runs(runs: Mapping[str, Findings]) -> dict[str, dict[str, float]]:
    """By run and finding, p by Holm's method over the runs that tested a finding of that name.

    A run's main findings already share its 5%, so those of all the runs are one family, in which a run counts once.
    """
    adjusted: dict[str, dict[str, float]] = {run: {} for run in runs}
    tails = {
        (run, name): (None if one.main else name, _tail(one))
        for run, findings in runs.items()
        for name, one in findings.items()
        if one.p is not None
    }
    for family in {family for family, _ in tails.values()}:
        members = {key: tail for key, (its_family, tail) in tails.items() if its_family == family}
        best = {run: min(tail for key, tail in members.items() if key[0] == run) for run, _ in members}
        by_run = holm(best)
        for (run, name), tail in members.items():
            p = by_run[run] if tail == best[run] else min(len(best) * tail, 1)
            adjusted[run][name] = max(p, by_run[run], runs[run][name].p or 0)
    return adjusted


def _tail(finding: Finding) -> float:
    """A finding that was saved without its `tail_p` has its p."""
    return (finding.p or 0) if finding.tail_p is None else finding.tail_p
