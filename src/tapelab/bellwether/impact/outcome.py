"""The outcome of a trait's test of price impact. The flows import it, so it stays apart from the compiled code."""

from pydantic import BaseModel

from tapelab.statistics.bootstrap import Estimate
from tapelab.statistics.findings import Check


class ImpactTest(BaseModel):
    """A trait's second key. The check names no level, so that it can be shown whatever becomes of the finding."""

    check: Check
    effect: Estimate = Estimate()  # the winner's impact above the trait's other levels, in basis points
    winner: str | None = None  # the level with the smallest p
    shortfall: str = ""  # why the trait could not be tested
