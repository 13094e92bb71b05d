"""What the chain study puts into its record, and what the record is held to."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from tapelab.chain.card import ChainCard
from tapelab.chain.spans import DAY
from tapelab.chain.target import PAPER_TARGET
from tapelab.record.history import Standard
from tapelab.schemas.chain import TRENDS
from tapelab.schemas.records import DirectionPredictions, Outcomes, Predictions
from tapelab.schemas.table import DataFrame

if TYPE_CHECKING:
    from tapelab.chain.model import Model

LEAST_DAYS = 120  # as the study's verdict needs


def standard_of(card: ChainCard, metrics: Mapping[str, float | None]) -> Standard:
    """`metrics` are those of the model's own run."""
    right = metrics.get(f"{card.model}_accuracy")
    return Standard(
        seen_until=card.trained_through + (card.target.horizon - 1) * DAY,  # a later day's move is none that it learnt
        promises={"right": right} if right else {},
        least_days=LEAST_DAYS,
        horizon=card.target.horizon,
    )


def for_the_record(model: "Model", indicators: pl.DataFrame, chosen: pl.Expr) -> DataFrame[DirectionPredictions]:
    """The forecasts from the `chosen` days, beside the baselines' chances of up against down."""
    rows, seen = indicators.filter(chosen), indicators.filter(pl.col("date") <= model.card.trained_through)["outcome"]
    forecasts, horizon = model.predict(rows), model.card.target.horizon
    ups, downs = (int((seen == trend).sum()) for trend in ("up", "down"))
    rises = {"rise": _rise(forecasts.select(f"p_{trend}" for trend in TRENDS).to_numpy())}
    rises["baseline_class_frequencies"] = np.full(len(rows), (ups + 1) / (ups + downs + 2))
    if model.base:
        rises["baseline_base_model"] = _rise(model.base.by_seed(rows).mean(axis=0))
    said = forecasts.with_columns(
        day="date",
        series=pl.lit(_question(model.card)),
        as_of=(pl.col("date") + DAY).cast(pl.Datetime("ns", "UTC")),
        subject=pl.lit("the next day’s trend" if horizon == 1 else f"the next {horizon} days’ trend"),
        outcome=None,  # the record has them by day, for every model
    )
    return DirectionPredictions.typed(Predictions.build(said).with_columns(**rises))


def known_outcomes(card: ChainCard, indicators: pl.DataFrame) -> DataFrame[Outcomes]:
    return Outcomes.build(indicators.drop_nulls("outcome").with_columns(day="date", series=pl.lit(_question(card))))


def _question(card: ChainCard) -> str:
    """The record's `series`, since models share their outcomes only if they ask the same. The paper's is empty."""
    return "" if card.target == PAPER_TARGET else f"band {card.target.band:g}, horizon {card.target.horizon}"


def _rise(chances: np.ndarray) -> np.ndarray:
    """From days × trends."""
    up, down = (chances[:, TRENDS.index(trend)].astype(np.float64) for trend in ("up", "down"))
    return up / (up + down)
