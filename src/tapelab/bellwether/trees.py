"""The baseline that knows the obvious: the clock, the symbol, and a window's price path, order flow and last quotes.

Trees alone need many windows to draw a straight line, and a network could then beat them with the obvious alone. So
they start from a lasso logistic regression on the same inputs, and add only what lowers the validation loss.
"""

from functools import lru_cache

import numpy as np
import polars as pl
import xgboost
from sklearn.linear_model import LogisticRegression

from tapelab.bellwether.card import Logistic, Trees
from tapelab.schemas.bellwether_learning import Labels

OUTLIERS = 0.005  # of each tail, pulled in: one stub quote or bad print would flatten a weight
LASSO = 0.5  # × 1/√windows, which is the noise in the loss's gradient by a standardised input's weight
BOOSTING = {"objective": "binary:logistic", "eta": 0.1, "max_depth": 4, "min_child_weight": 10, "subsample": 0.8}
MOST_ROUNDS, PATIENCE = 300, 15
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
    """`windows` are labelled rows of `Labels`, with `symbol` and `split`. Validation sets the number of trees.

    The baseline is then fitted again on all of them, so it has seen more than the network's weights have.
    """
    training, validation = windows.filter(split="train"), windows.filter(split="validation")
    rounds = 0
    if training.height and validation.height:
        start, losses = _regression(training), {}
        checked = _matrix(start, validation)
        boosting = {"evals": [(checked, "validation")], "evals_result": losses, "early_stopping_rounds": PATIENCE}
        xgboost.train(BOOSTING, _matrix(start, training), MOST_ROUNDS, verbose_eval=False, **boosting)
        without = np.logaddexp(0, (1 - 2 * checked.get_label()) * checked.get_base_margin()).mean()
        rounds = int(np.argmin([without, *losses["validation"]["logloss"]]))
    trees = _regression(windows)
    if rounds:
        trees.booster = xgboost.train(BOOSTING, _matrix(trees, windows), rounds).save_raw("json").decode()
    return trees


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
