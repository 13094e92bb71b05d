"""The linear model's inputs, each computed from one row of the indicators table.

No price level is among them, since a line fitted to a level runs wild once the price leaves its training range.
"""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from tapelab.chain.features import COLUMNS, FAMILIES, columns_of
from tapelab.chain.recent import network_level

SIZE_FLOOR = 0.01  # added to a move before its logarithm is taken as its size
LIMIT = 4  # standard deviations; a value beyond them counts as if it lay there
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def _calendar() -> dict[str, pl.Expr]:
    """Of the day that is forecast."""
    day = pl.col("date").dt.offset_by("1d").dt
    turns = {"month": day.day() / day.days_in_month(), "year": day.ordinal_day() / 365.25}
    return (
        {name: day.weekday() == number for number, name in enumerate(WEEKDAYS, 1)}
        | {"month_start": day.day() <= 3, "month_end": day.days_in_month() - day.day() < 3}
        | {f"{period}_sine": (math.tau * turn).sin() for period, turn in turns.items()}
        | {f"{period}_cosine": (math.tau * turn).cos() for period, turn in turns.items()}
    )


def _size(move: pl.Expr) -> pl.Expr:
    """On the scale on which the next move's size is forecast."""
    return (move.abs() + SIZE_FLOOR).log()


_PLAIN = [name for name in COLUMNS["technical"] if name not in FAMILIES["technical"]]
BASE = (
    _calendar()
    | {name: pl.col(name) for name in (*_PLAIN, "rsi", "bollinger_middle", "volume_change", *FAMILIES["social"])}
    | {
        "sign_today": pl.col("return_today").sign(),
        "absolute_return_today": pl.col("return_today").abs(),
        "size_today": _size(pl.col("return_today")),
        "size_lag_1": _size(pl.col("return_lag_1")),
        "size_of_range": _size(pl.col("price_range") / pl.col("close")),
    }
    | {name: _size(pl.col(name)) for name in _PLAIN if name.startswith("absolute_")}
)
NETWORK = {name: network_level(name) if name in FAMILIES["network"] else pl.col(name) for name in COLUMNS["network"]}
REGRESSORS = {"base": BASE, "full": BASE | NETWORK}


def regressor_names(model: str, days: pl.DataFrame) -> list[str]:
    return [*REGRESSORS["full"], *columns_of("own", days)] if model == "own" else list(REGRESSORS[model])


def _formula(name: str) -> pl.Expr:
    """An own column enters as it is."""
    return REGRESSORS["full"].get(name, pl.col(name))


def regressors(days: pl.DataFrame, names: Sequence[str]) -> np.ndarray:
    """Days × regressors, with NaN for what is missing."""
    columns = [_formula(name).cast(pl.Float64).alias(name) for name in names]
    return days.select(columns).to_numpy() if columns else np.empty((len(days), 0))


def columns_read(names: Sequence[str]) -> list[str]:
    """The indicators that these regressors are made from."""
    read = (column for name in names for column in _formula(name).meta.root_names())
    return [column for column in dict.fromkeys(read) if column not in ("date", "close")]


def centres_and_scales(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, taken again after clipping so that one wild day sets neither.

    A column that is constant or never known gets an infinite scale, and so standardises to zero.
    """
    known = np.isfinite(values)
    count = np.maximum(known.sum(axis=0), 1)
    for _ in range(3):
        centres = np.where(known, values, 0).sum(axis=0) / count
        scales = np.sqrt((np.where(known, values - centres, 0) ** 2).sum(axis=0) / count)
        values = np.clip(values, centres - LIMIT * scales, centres + LIMIT * scales)
    return centres, np.where(scales > 1e-9 * np.abs(centres), scales, np.inf)


def standardise(values: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """A missing value becomes zero, the training mean."""
    return np.clip(np.where(np.isfinite(values), values - centres, 0) / scales, -LIMIT, LIMIT)
