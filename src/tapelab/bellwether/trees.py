"""The baseline that knows the obvious: the clock, the symbol, and a window's price path, order flow and last quotes.

Trees alone need many windows to draw a straight line, and a network could then beat them with the obvious alone. So
they start from a lasso logistic regression on the same inputs, and add only what helps on other windows.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
import xgboost
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

from tapelab.bellwether.card import Logistic, Trees
from tapelab.schemas.bellwether_learning import Labels

OUTLIERS = 0.005  # of each tail, pulled in: one stub quote or bad print would flatten a weight
LASSO = 0.5  # × 1/√windows, which is the noise in the loss's gradient by a standardised input's weight
BOOSTING = {"objective": "binary:logistic", "eta": 0.1, "max_depth": 4, "min_child_weight": 10, "max_bin": 64}
MOST_ROUNDS, PATIENCE, FOLDS = 300, 15, 4
FEWEST_WINDOWS, MOST_WINDOWS = 100, 250_000  # the most are about as many as the quick search draws from
_NUMBERS = [name for name, dtype in Labels.dtypes().items() if dtype == pl.Float64]


def obvious_inputs(labels: pl.DataFrame) -> dict[str, np.ndarray]:
    start, end = pl.col("start"), pl.col("end")
    inputs = labels.select(
        *_NUMBERS,
        "quoted",
        midpoint_side=pl.col("midpoint_gap").sign(),
        tick_side=pl.col("tick_gap").sign(),
        hour=end.dt.hour() + end.dt.minute() / 60,
        weekday=end.dt.weekday(),
        window=pl.col("window"),
        log_duration=(end - start).dt.total_nanoseconds().log1p(),
    )
    return {column.name: column.to_numpy().astype(np.float64) for column in inputs}


def fit_trees(windows: pl.DataFrame) -> Trees:
    """`windows` are labelled rows of `Labels`, with their `symbol`."""
    windows = windows.sort("end", "symbol").gather_every(-(-windows.height // MOST_WINDOWS))
    trees = _regression(windows)
    matrix = _matrix(trees, windows)
    if rounds := _useful_rounds(matrix):
        trees.booster = xgboost.train(BOOSTING, matrix, rounds).save_raw("json").decode()
    return trees


def _useful_rounds(matrix: xgboost.DMatrix) -> int:
    """By cross-validation over blocks of time. The validation days alone may be one odd day, on which no tree helps."""
    if matrix.num_row() < FEWEST_WINDOWS:
        return 0
    folds = list(KFold(FOLDS).split(np.arange(matrix.num_row())))
    history: Any = xgboost.cv(
        BOOSTING, matrix, MOST_ROUNDS, folds=folds, early_stopping_rounds=PATIENCE, as_pandas=False
    )
    without = np.logaddexp(0, (1 - 2 * matrix.get_label()) * matrix.get_base_margin()).mean()
    return int(np.argmin([without, *history["test-logloss-mean"]]))


def tree_logits(trees: Trees, symbol: str, labels: pl.DataFrame) -> np.ndarray:
    if not trees.booster:
        return trees.logistic.logits(_clipped(trees.bounds, labels))
    matrix = _matrix(trees, labels.with_columns(symbol=pl.lit(symbol), up=0))
    return _booster(trees.booster).predict(matrix, output_margin=True)


def _regression(windows: pl.DataFrame) -> Trees:
    """The start, with no tree yet."""
    tails = [OUTLIERS, 1 - OUTLIERS]
    bounds = {name: tuple(np.quantile(one, tails, method="nearest")) for name, one in obvious_inputs(windows).items()}
    varying = {name: values for name, values in _clipped(bounds, windows).items() if np.ptp(values) > 0}
    up = windows["up"].to_numpy()
    logistic = Logistic(intercept=np.log((up.sum() + 1) / (len(up) - up.sum() + 1)), weights={})
    if varying and up.min() < up.max():
        inputs = np.column_stack(list(varying.values()))
        means, deviations = inputs.mean(axis=0), inputs.std(axis=0)
        lasso = LogisticRegression(C=1 / (LASSO * len(up) ** 0.5), l1_ratio=1, solver="liblinear", random_state=0)
        weights = lasso.fit((inputs - means) / deviations, up).coef_[0] / deviations
        intercept = lasso.intercept_[0] - weights @ means
        logistic = Logistic(intercept=intercept, weights=dict(zip(varying, weights, strict=True)))
    return Trees(logistic=logistic, bounds=bounds, symbols=sorted(set(windows["symbol"])), booster="")


def _clipped(bounds: dict[str, tuple[float, float]], labels: pl.DataFrame) -> dict[str, np.ndarray]:
    inputs = obvious_inputs(labels)
    return {name: inputs[name].clip(*ends) for name, ends in bounds.items()}


def _matrix(trees: Trees, windows: pl.DataFrame) -> xgboost.DMatrix:
    """A symbol that the trees have not seen is a missing value."""
    inputs, places = _clipped(trees.bounds, windows), {name: place for place, name in enumerate(trees.symbols)}
    symbol = windows["symbol"].replace_strict(places, default=None, return_dtype=pl.Float64).to_numpy()
    return xgboost.DMatrix(
        np.column_stack([*inputs.values(), symbol]),
        windows["up"].to_numpy(),
        base_margin=trees.logistic.logits(inputs),
        feature_types=["q"] * len(inputs) + ["c"],
        enable_categorical=True,
    )


@lru_cache(maxsize=4)
def _booster(saved: str) -> xgboost.Booster:
    return xgboost.Booster({"nthread": 1}, model_file=bytearray(saved.encode()))  # spans are scored side by side
