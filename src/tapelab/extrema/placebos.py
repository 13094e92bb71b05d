"""Placebos: strategies that trade as the model does, but choose their approaches at random."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tapelab.extrema.fills import FILLED_ORDER, sendable
from tapelab.extrema.rules import Terms
from tapelab.extrema.ticks import trading_clock
from tapelab.schemas.extrema import Orders, Placebos, Predictions
from tapelab.schemas.table import DataFrame

NEIGHBOURS = 10  # approaches in a group, among which a placebo deals out the model's decisions again


def trade_placebos(
    orders: DataFrame[Orders], predictions: Mapping[str, DataFrame[Predictions]], terms: Terms, placebos: int, seed: int
) -> DataFrame[Placebos]:
    """Each placebo's totals on one contract, with the headline's orders and fills and one position at a time."""
    decided = pl.concat(predictions.values()).filter("headline")
    approaches = decided.join(orders.filter(fills=terms.fills), on=["peak", "rebound_size"], validate="1:1")
    approaches = approaches.sort("sent", "peak")
    groups = like_approaches(approaches, terms)
    take, sent, free, profit = (approaches[name].to_numpy() for name in ("take", "sent", "free", "profit"))
    fills = approaches.select(FILLED_ORDER).to_series().to_numpy()
    rng = np.random.default_rng([seed, *"".join(orders["contract"].head(1)).encode()])  # a stream for each contract
    rows = []
    for placebo in range(1, placebos + 1):
        traded = sendable(sent, free, shuffled_within(take, groups, rng)) & fills
        rows.append({"placebo": placebo, "trades": traded.sum(), "profit": profit[traded].sum()})
    return Placebos.build(rows)


def pool_placebos(by_contract: Mapping[str, DataFrame[Placebos]]) -> DataFrame[Placebos]:
    """Each placebo's totals over all tested contracts."""
    placebos = Placebos.concat(by_contract.values()).group_by("placebo", maintain_order=True)
    return Placebos.typed(placebos.agg(pl.sum("trades"), pl.sum("profit").round(6)))


def like_approaches(approaches: pl.DataFrame, terms: Terms) -> NDArray[np.uint32]:
    """A group for each approach: `NEIGHBOURS` of one model and side that are next to each other in time of day.

    Groups of a fixed count cover less of the day as the data grows. Groups of a fixed hour would not, and enough data
    would then pass a model that only knows which part of the hour is best.
    """
    time_of_day = trading_clock(pl.col("time"), terms.instrument).dt.time()
    slot = (time_of_day.rank("ordinal").over("model", "kind") - 1) // NEIGHBOURS
    return approaches.select(pl.struct("model", "kind", slot=slot).rank("dense")).to_series().to_numpy()


def shuffled_within(take: NDArray[np.bool_], groups: NDArray[np.uint32], rng: np.random.Generator) -> NDArray[np.bool_]:
    """The decisions in a random order within each group, so that every group keeps its count."""
    shuffled = np.empty_like(take)
    shuffled[np.argsort(groups + rng.random(len(groups)))] = take[np.argsort(groups, kind="stable")]
    return shuffled
