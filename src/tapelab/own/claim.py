"""The claim behind the finding `own`, in the same words in every study."""

from collections.abc import Sequence
from typing import Any

from tapelab.statistics.findings import Check, Claim

OWN = "own"
NAMES_SHOWN = 4


def own_claim(columns: Sequence[str], checks: Sequence[Check], adds_to: str = "the study", **more: Any) -> Claim:
    """A run with no own columns makes no such claim. `more` are `Claim`'s effect, unit, main and shortfall."""
    return Claim(f"{own_features_named(columns)} add to {adds_to} without them", checks, **more)


def own_features_named(columns: Sequence[str]) -> str:
    others = f" and {len(columns) - NAMES_SHOWN} more" if len(columns) > NAMES_SHOWN else ""
    return f"your own features ({', '.join(columns[:NAMES_SHOWN])}{others})"
