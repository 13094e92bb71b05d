"""Each predictor's call on each window."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit

from tapelab.bellwether.attributes import MEAN_GAPS
from tapelab.bellwether.card import Baselines
from tapelab.bellwether.record import BASELINES
from tapelab.bellwether.spans import Span
from tapelab.bellwether.stock_days import day_of, symbol_of
from tapelab.bellwether.trees import tree_logits
from tapelab.schemas.bellwether import Sample
from tapelab.schemas.bellwether_learning import Calls
from tapelab.schemas.records import BASELINE, DirectionPredictions, Predictions, ScoredDays
from tapelab.schemas.table import DataFrame

# Beside a live quote. One of a single venue, or a late one, can say less of the bounce than the trades themselves.
RECENT_PRICES = [f"quoted_{name}" for name in ("tick_side", "tick_gap", *MEAN_GAPS)]
_COLUMNS = Calls.dtypes()


def regressors(labels: pl.DataFrame) -> dict[str, np.ndarray]:
    """A gap's sign is the same for cheap and dear stocks, so a pooled fit keeps the bounce when spreads differ."""
    gap, imbalance, tick, quoted = (labels[n].to_numpy() for n in ("midpoint_gap", "imbalance", "tick_gap", "quoted"))
    means = {name: labels[name].to_numpy() for name in MEAN_GAPS}
    recent = zip(RECENT_PRICES, [np.sign(tick), tick, *means.values()], strict=True)
    return (
        {"midpoint_gap": gap, "imbalance": imbalance}
        | {name: values * ~quoted for name, values in means.items()}
        | {"midpoint_side": np.sign(gap)}
        | {name: values * quoted for name, values in recent}
    )


def call_windows(
    span: Span, labels: pl.DataFrame, baselines: Baselines, probability: np.ndarray, papers: np.ndarray | None = None
) -> pl.DataFrame:
    """For each of the span's windows: its row of `labels`, the network's probability and the paper's network's."""
    symbol, pooled, inputs = symbol_of(span.stock_day), baselines.pooled, regressors(labels)
    own = baselines.by_symbol.get(symbol, pooled)
    bounces, unknown = inputs["midpoint_gap"] > 0, np.full(span.windows, np.nan)
    fitted = {
        "paper_network": unknown if papers is None else papers,
        "logistic": expit(pooled.logistic.logits(inputs)),
        "symbol_logistic": expit(own.logistic.logits(inputs)),
        "price_logistic": expit((own.price_logistic or pooled.price_logistic or pooled.logistic).logits(inputs)),
        "trees": expit(tree_logits(baselines.trees, symbol, labels)) if baselines.trees else unknown,
    }
    shares = {  # a rule that only calls has the probability with which its calls came true in training
        "majority": np.full(span.windows, pooled.up_share or np.nan),
        "symbol_majority": np.full(span.windows, own.up_share or np.nan),
        "bounce": np.take(pooled.bounce_up_shares, bounces) if pooled.bounce_up_shares else unknown,
    }
    # A day that is split by time has its test windows last.
    after_training = span.split == "test" and day_of(span.stock_day) >= baselines.fitted_until
    calls = {
        "symbol": [symbol] * span.windows,
        "window": labels["window"],
        "end": labels["end"],
        "split": [span.split] * span.windows,
        "after_training": np.full(span.windows, after_training),
        "up": labels["up"].cast(pl.Boolean),
        "probability": probability.astype(np.float32),
        "network": probability > 0.5,
        "majority": np.full(span.windows, pooled.majority),
        "symbol_majority": np.full(span.windows, own.majority),
        "bounce": bounces,
    }
    calls |= {name: pl.Series(values, nan_to_null=True) > 0.5 for name, values in fitted.items()}
    for name, values in (fitted | shares).items():
        calls[f"{name}_probability"] = pl.Series(values.astype(np.float32), nan_to_null=True)
    return pl.DataFrame({name: calls[name] for name in _COLUMNS})


class RecordedCalls(NamedTuple):
    days: DataFrame[ScoredDays]
    predictions: DataFrame[DirectionPredictions]


def calls_to_record(calls: Mapping[str, DataFrame[Calls]], sample: DataFrame[Sample]) -> RecordedCalls:
    """Every stock-day that was read is covered, so one that a correction leaves too thin loses its earlier calls."""
    stock_days = sample["stock_day"].unique(maintain_order=True)
    words, rise = {True: "up", False: "down"}, pl.col("probability").cast(pl.Float64)
    chances = {BASELINE + BASELINES[name]: pl.col(f"{name}_probability").cast(pl.Float64) for name in BASELINES}
    days = [one.with_columns(day=day_of(name)) for name, one in calls.items()]
    windows = pl.concat(days or [Calls.build([]).with_columns(day=None)])
    said = windows.select(
        "day",
        series="symbol",
        as_of="end",
        subject=pl.format("{} window {}", "symbol", "window"),
        prediction=pl.col("network").replace_strict(words, return_dtype=pl.String),
        probability=pl.when("network").then(rise).otherwise(1 - rise),
        outcome=pl.col("up").replace_strict(words, default=None, return_dtype=pl.String),
    )
    return RecordedCalls(
        ScoredDays.build({"day": list(map(day_of, stock_days)), "series": list(map(symbol_of, stock_days))}),
        DirectionPredictions.typed(Predictions.build(said).hstack(windows.select(rise=rise, **chances))),
    )
