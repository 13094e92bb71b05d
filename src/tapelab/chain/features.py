"""The families of features, and which of them each model is offered."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

import polars as pl

from tapelab.schemas.chain import (
    Dated,
    Indicators,
    NetworkFeatures,
    NetworkMoves,
    RecentPrices,
    SocialFeatures,
    TechnicalFeatures,
)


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
ADDED_BY = {"full": "network", "own": "own"}  # the family that each model has and the one before it lacks


def columns_of(family: str, days: pl.DataFrame) -> Sequence[str]:
    """The family `own` is whatever the table has beyond its declared columns."""
    return Indicators.own_names(days) if family == "own" else COLUMNS[family]


def offered(model: str, train: pl.DataFrame) -> list[str]:
    """XGBoost's features in the `base`, `full` or `own` model, less those that no training day has."""
    features = (*OFFERED["full"], *columns_of("own", train)) if model == "own" else OFFERED[model]
    return [feature for feature in features if train[feature].count()]


def days_known(days: pl.DataFrame, family: str) -> pl.Series:
    """Whether each day has a graph (`network`), or any of the user's columns (`own`)."""
    names = ["nodes"] if family == "network" else columns_of(family, days)
    return reduce(or_, (days[name].is_not_null() for name in names), pl.repeat(False, len(days), eager=True))


def horizon_of(days: pl.DataFrame) -> int:
    return (days["outcome_date"][0] - days["date"][0]).days if len(days) else 1


def settled_by(earlier: pl.DataFrame, later: pl.DataFrame) -> pl.DataFrame:
    """The earlier days whose outcomes are known at the close of the first later one, so that they may be learnt."""
    return earlier.filter(pl.col("outcome_date") <= later["date"][0]) if len(later) else earlier
