"""What a network must beat: the majority class, the bid-ask bounce, and a logistic regression on the last quote."""

from collections.abc import Mapping
from itertools import groupby

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression

from tapelab.bellwether.attributes import MEAN_GAPS
from tapelab.bellwether.card import Baselines, Rules
from tapelab.bellwether.spans import spans_by_stock_day
from tapelab.bellwether.stock_days import day_of, symbol_of, within

QUOTE_INPUTS = ["midpoint_gap", "imbalance", *MEAN_GAPS]
# The gap's sign is the same for cheap and dear stocks, so a pooled fit keeps the bounce when their spreads differ.
REGRESSORS = {name: pl.col(name) for name in QUOTE_INPUTS} | {"midpoint_side": pl.col("midpoint_gap").sign()}
OUTLIERS = 0.005  # of each tail, pulled in for the fit: one stub quote or bad print would flatten a weight
POOLED_WINDOWS = 2_000_000  # at most; ample for a few weights, and it bounds memory
NO_PENALTY = 1e6  # all but none, so that separable windows still give finite weights
SYMBOL_WINDOWS = 100  # a symbol with fewer takes the pooled rules


def fit_baselines(labels: Mapping[str, pl.DataFrame], spans: pl.DataFrame) -> Baselines:
    """On all the windows that the network's training and search saw."""
    fitting = spans_by_stock_day(spans, "all")
    stride = -(-int(spans["windows"].sum()) // POOLED_WINDOWS)
    pooled, by_symbol = [], {}
    for symbol, names in groupby(sorted(fitting), symbol_of):
        windows = pl.concat(labels[name].filter(within(fitting[name])).select("up", *QUOTE_INPUTS) for name in names)
        pooled.append(windows.gather_every(stride))
        if windows.height >= SYMBOL_WINDOWS:
            by_symbol[symbol] = _fit(windows)
    return Baselines(pooled=_fit(pl.concat(pooled)), by_symbol=by_symbol, fitted_until=max(map(day_of, fitting)))


def _fit(windows: pl.DataFrame) -> Rules:
    up = windows["up"].to_numpy()
    majority = bool(up.mean() > 0.5)
    if up.min() == up.max():
        return Rules(majority=majority, intercept=1 if majority else -1, weights={})
    inputs = windows.select(**REGRESSORS).to_numpy()
    least, most = np.quantile(inputs, [OUTLIERS, 1 - OUTLIERS], axis=0, method="nearest")
    logistic = LogisticRegression(C=NO_PENALTY, max_iter=1000).fit(inputs.clip(least, most), up)
    weights = dict(zip(REGRESSORS, logistic.coef_[0], strict=True))
    return Rules(majority=majority, intercept=logistic.intercept_[0], weights=weights)
