"""Whether a result beats its controls. Each study states its checks; the rule that joins them is here."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

Result = Literal["signal", "no-signal", "too-little-data"]


class Check(BaseModel):
    claim: str  # what must hold, as a clause: "the network beats the bounce rule"
    passed: bool | None  # None: the data cannot test it
    evidence: str = ""  # the estimate and its interval


class Verdict(BaseModel):
    result: Result
    reason: str
    checks: list[Check] = []
    smallest_effect: str = ""  # a sentence: the least that this much data could have shown
    remarks: list[str] = []  # further lines, which do not change the result


def judge(
    checks: Sequence[Check], *, have: int, need: int, unit: str, smallest_effect: str = "", remarks: Sequence[str] = ()
) -> Verdict:
    """`signal` only if there are `need` of `unit` to test on and every check passes."""
    failed = [check.claim for check in checks if check.passed is False]
    untested = [check.claim for check in checks if check.passed is None]
    result: Result
    if have < need:
        result, reason = "too-little-data", f"A verdict needs {need:,} {unit}, and the input gives {have:,}."
    elif failed:
        result, reason = "no-signal", f"The data does not show {_listed(failed, 'or')}."
    elif untested or not checks:
        result, reason = "too-little-data", f"The input cannot test whether {' or '.join(untested) or 'it holds'}."
    else:
        result, reason = "signal", f"The data shows {_listed([check.claim for check in checks], 'and')}."
    return Verdict(
        result=result, reason=reason, checks=list(checks), smallest_effect=smallest_effect, remarks=list(remarks)
    )


def _listed(claims: Sequence[str], joint: str) -> str:
    *first, last = (f"that {claim}" for claim in claims)
    return ", ".join([*first, f"{joint} {last}"]) if first else last
