"""The paper's Table 1, and the same order flow oriented by peak or trough.

Table 1 has price-level (PL) features of the peak and market-shift (MS) features of the approach. They set bid against
ask, so heavy buying has one value at a peak, which it threatens, and at a trough, which it defends. An oriented
feature has the same meaning at both.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tapelab.extrema.rules import FeatureRules
from tapelab.schemas.extrema import Features, Levels, Ticks
from tapelab.schemas.table import DataFrame

Floats = NDArray[np.float64]
Sums = dict[str, Floats]  # by the field of the ticks
MEASURES = ("volume", "trades", "max_size")
FIELDS = [f"{side}_{measure}" for measure in MEASURES for side in ("bid", "ask")]
BOOK_FEATURES = ("PL5", "PL6", "PL10", "MS4", "oriented_max_size")
KEY = ["contract", "peak"]


def compute_features(
    ticks: DataFrame[Ticks], levels: DataFrame[Levels], rules: FeatureRules, book: bool
) -> DataFrame[Features]:
    """A row for each approached level, from ticks that were complete at the approach."""
    levels = Levels.typed(levels.drop_nulls("approached").unique("peak").sort("approached", "peak"))
    fields = {name: ticks[name].fill_null(0).to_numpy() for name in FIELDS}
    kind, prominence = levels["kind"].to_numpy(), levels["prominence"].to_numpy()
    shape = {
        "PL17": kind,
        "PL18": (levels["right"] - levels["left"]).round(6).to_numpy(),
        "PL19": prominence,
        "PL20": -kind * prominence,  # the height at which the width is measured, from the level
    }
    by_offset = _sums_by_offset(ticks["price"].to_numpy(), fields, levels, rules.offsets)
    long, short = _sums_by_window(fields, levels["approached"].to_numpy(), rules)
    features = _price_level(by_offset) | shape | _market_shift(long, short)
    if rules.oriented:
        features |= _oriented(kind, by_offset, long, short)
    table = levels.select(KEY).with_columns(
        pl.Series(name, values.astype(np.float32), nan_to_null=True)
        for name, values in features.items()
        if book or not needs_book(name)
    )
    return Features.typed(table)


def add_headroom(
    ticks: DataFrame[Ticks], levels: DataFrame[Levels], features: DataFrame[Features], window: int
) -> DataFrame[Features]:
    """The crossing's own feature: how many steps beyond the level price has been in the `window` before the approach.

    At 0 or less, a trade through the level is a new high or low of the window, which is what traders call a breakout.
    """
    price = ticks["price"]
    highest, lowest = (extreme(window, min_samples=1).shift() for extreme in (price.rolling_max, price.rolling_min))
    rows = features.select(KEY).join(levels.drop_nulls("approached").unique(KEY), on=KEY, maintain_order="left")
    level, approached = price.gather(rows["peak"]), rows["approached"]
    headroom = (highest.gather(approached) - level).zip_with(rows["kind"] > 0, level - lowest.gather(approached))
    return Features.typed(features.with_columns(headroom=headroom.cast(pl.Float32)))


def at_approaches(approaches: pl.DataFrame, features: pl.DataFrame) -> pl.DataFrame:
    """The features of each row, and no other column of it, since a user's feature may have any name."""
    return approaches.select(KEY).join(features, on=KEY, how="left", validate="m:1", maintain_order="left")


def needs_book(feature: str) -> bool:
    return any(feature == name or feature.startswith(f"{name}_") for name in BOOK_FEATURES)


def _sums_by_offset(price: NDArray[np.int64], fields: dict[str, NDArray], levels: pl.DataFrame, offsets: int) -> Sums:
    """Each field summed over the ticks between a peak's bases, of shape (levels, offsets + 1).

    Cell [l, k] is Σ field[t] over left[l] ≤ t ≤ right[l] with |price[t] − price[peak[l]]| = k.
    """
    first = np.ceil(levels["left"].to_numpy()).astype(np.int64)
    lengths = np.floor(levels["right"].to_numpy()).astype(np.int64) - first + 1
    row = np.repeat(np.arange(levels.height), lengths)
    tick = np.arange(len(row)) + np.repeat(first - (np.cumsum(lengths) - lengths), lengths)
    offset = np.abs(price[levels["peak"].to_numpy()][row] - price[tick])
    near = offset <= offsets
    cell, tick, shape = row[near] * (offsets + 1) + offset[near], tick[near], (levels.height, offsets + 1)
    weights = {name: values[tick] for name, values in fields.items()} | {"ticks": np.ones(len(tick))}
    return {
        name: np.bincount(cell, values, np.prod(shape)).reshape(shape).astype(float) for name, values in weights.items()
    }


def _price_level(sums: Sums) -> dict[str, Floats]:
    volume = sums["bid_volume"] + sums["ask_volume"]
    at_each_price = [
        volume,
        *(sums[name] for name in FIELDS),
        sums["ticks"],
        *(_bid_over_ask(sums, field) for field in MEASURES),
        _ratio(volume, sums["ticks"]),
    ]
    totals = [sums["ask_volume"], sums["bid_volume"], sums["ask_trades"], sums["bid_trades"], volume]
    return {
        f"PL{number}_{offset}": column
        for number, table in enumerate(at_each_price)
        for offset, column in enumerate(table.T)
    } | {f"PL{number}": table.sum(axis=1) for number, table in enumerate(totals, len(at_each_price))}


def _sums_by_window(
    fields: dict[str, NDArray], approached: NDArray[np.int64], rules: FeatureRules
) -> tuple[Sums, Sums]:
    """Each field's sum over the long and the short window, Σ field[t] for a − window ≤ t < a, of shape (levels,).

    Both end before the approach's tick a, of which only one trade has happened.
    """
    long, short = {}, {}
    for name, values in fields.items():
        running = np.cumulative_sum(values, dtype=np.float64, include_initial=True)
        long[name] = running[approached] - running[np.maximum(approached - rules.long_window, 0)]
        short[name] = running[approached] - running[np.maximum(approached - rules.short_window, 0)]
    return long, short


def _market_shift(long: Sums, short: Sums) -> dict[str, Floats]:
    shifts = [_bid_over_ask(long, field) - _bid_over_ask(short, field) for field in MEASURES]
    features = [_bid_over_ask(long, "volume"), _bid_over_ask(long, "trades"), *shifts]
    return {f"MS{number}": values for number, values in enumerate(features)}


def _oriented(kind: NDArray[np.int8], by_offset: Sums, long: Sums, short: Sums) -> dict[str, Floats]:
    """Each measure's imbalance, kind × (ask − bid) / (ask + bid), from −1 to 1.

    It is positive where trades push towards the level, and where more size rests in their way than behind them.
    """
    offsets = range(by_offset["ticks"].shape[1])
    spans = {str(offset): {name: table[:, offset] for name, table in by_offset.items()} for offset in offsets}
    spans |= {"peak": {name: table.sum(axis=1) for name, table in by_offset.items()}, "long": long, "short": short}
    features = {}
    for measure in MEASURES:
        name = f"oriented_{measure}"
        for span, sums in spans.items():
            ask, bid = sums[f"ask_{measure}"], sums[f"bid_{measure}"]
            features[f"{name}_{span}"] = kind * _ratio(ask - bid, ask + bid)
        features[f"{name}_shift"] = features[f"{name}_long"] - features[f"{name}_short"]
    return features


def _bid_over_ask(sums: Sums, field: str) -> Floats:
    return _ratio(sums[f"bid_{field}"], sums[f"ask_{field}"])


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom != 0)
