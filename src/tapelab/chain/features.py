"""The three families of features, and which of them each model is offered."""

import polars as pl

from tapelab.schemas.chain import Dated, NetworkFeatures, NetworkMoves, RecentPrices, SocialFeatures, TechnicalFeatures


def _names(schema: type[Dated]) -> tuple[str, ...]:
    return tuple(name for name in schema.dtypes() if name != "date")


FAMILIES = {
    "technical": _names(TechnicalFeatures),
    "social": _names(SocialFeatures),
    "network": _names(NetworkFeatures),
}
FAMILY_OF = {feature: family for family, features in FAMILIES.items() for feature in features}
OFFERED = {"base": FAMILIES["technical"] + FAMILIES["social"], "full": tuple(FAMILY_OF)}
# The paper's features, and with them the columns that only the linear model reads.
COLUMNS = FAMILIES | {
    "technical": FAMILIES["technical"] + _names(RecentPrices),
    "network": FAMILIES["network"] + _names(NetworkMoves),
}


def offered(model: str, train: pl.DataFrame) -> list[str]:
    """XGBoost's features in the `base` or `full` model, less those that no training day has."""
    return [feature for feature in OFFERED[model] if train[feature].count()]
