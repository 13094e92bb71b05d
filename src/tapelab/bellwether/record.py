"""What the bellwether study's record is held to."""

from collections.abc import Mapping

from tapelab.bellwether.card import BellwetherCard
from tapelab.record.history import Standard

# The record's name for each baseline of `Calls` that forecasts for all symbols.
BASELINES = {
    "majority": "majority_class",
    "bounce": "bounce_rule",
    "price_logistic": "logistic_regression",
    "trees": "boosted_trees",
}


def standard_of(card: BellwetherCard, metrics: Mapping[str, float | None]) -> Standard:
    """`metrics` are those of the model's own run."""
    promises = {"right": right} if (right := metrics.get("accuracy")) else {}
    for name, recorded in BASELINES.items():
        if (theirs := metrics.get(f"{name}_log_loss")) and (ours := metrics.get("log_loss")):
            promises[recorded] = theirs - ours
    return Standard(seen_until=card.baselines.fitted_until, promises=promises)
