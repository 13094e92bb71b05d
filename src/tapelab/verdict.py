"""The rule that studies use until they state named findings."""

from collections.abc import Sequence

from tapelab.statistics.findings import Check, Claim, Verdict, decide, shortfall

__all__ = ["Check", "Verdict", "judge"]


def judge(
    checks: Sequence[Check], *, have: int, need: int, unit: str, smallest_effect: str = "", remarks: Sequence[str] = ()
) -> Verdict:
    tested = [
        Check.of(one.claim, None if one.passed is None else float(not one.passed), one.evidence) for one in checks
    ]
    claim = Claim("the result beats its controls", tested, main=True, shortfall=shortfall(have, need, unit))
    return Verdict(findings=decide({"main": claim}), smallest_effect=smallest_effect, remarks=list(remarks))
