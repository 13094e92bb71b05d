"""What a network must beat: the majority class, the bid-ask bounce, logistic regressions, and boosted trees."""

from collections.abc import Mapping
from itertools import groupby

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression

from tapelab.bellwether.attributes import Label
from tapelab.bellwether.calls import RECENT_PRICES, regressors
from tapelab.bellwether.card import Baselines, BellwetherCard, Logistic, Rules
from tapelab.bellwether.spans import Span
from tapelab.bellwether.stock_days import day_of, symbol_of
from tapelab.bellwether.stock_market import US_STOCKS, StockMarket
from tapelab.bellwether.trees import OUTLIERS, fit_trees
from tapelab.schemas.bellwether_learning import Labels, Spans
from tapelab.schemas.table import DataFrame

POOLED_WINDOWS = 500_000  # at most; ample for a few weights, and it bounds memory
MAGNIFIED = 1_000  # inputs so much larger leave all but no penalty, and separable windows still give finite weights
SYMBOL_WINDOWS = 100  # a symbol with fewer takes the pooled rules
PRICE_WINDOWS = 1_000  # and with fewer than these, the pooled weights for recent prices


def write_card(
    labels: Mapping[str, DataFrame[Labels]],
    spans: DataFrame[Spans],
    window_size: int,
    label: Label,
    quotes: bool,
    etfs: list[str],
    market: StockMarket = US_STOCKS,
) -> BellwetherCard:
    baselines = fit_baselines(labels, spans, window_size)
    return BellwetherCard(
        window_size=window_size, label=label, quotes=quotes, etfs=etfs, baselines=baselines, stock_market=market
    )


def fit_baselines(labels: Mapping[str, pl.DataFrame], spans: pl.DataFrame, window_size: int) -> Baselines:
    """On all the windows that the network's training and search may see."""
    stride = -(-int(spans["windows"].sum()) // POOLED_WINDOWS)
    pooled, by_symbol = [], {}
    for symbol, own in groupby(sorted(map(Span._make, spans.iter_rows())), lambda span: symbol_of(span.stock_day)):
        windows = pl.concat(span.of(labels[span.stock_day].filter(window_size=window_size)) for span in own)
        pooled.append(windows.gather_every(stride).with_columns(symbol=pl.lit(symbol)).rechunk())
        if windows.height >= SYMBOL_WINDOWS:
            by_symbol[symbol] = _rules(windows, with_prices=windows.height >= PRICE_WINDOWS)
    fitted_until = max(map(day_of, spans["stock_day"]))
    windows = pl.concat(pooled)
    return Baselines(
        pooled=_rules(windows, with_prices=True),
        by_symbol=by_symbol,
        fitted_until=fitted_until,
        trees=fit_trees(windows),
    )


def _rules(windows: pl.DataFrame, with_prices: bool) -> Rules:
    up, every = windows["up"].to_numpy(), regressors(windows)
    logistic = _fit({name: values for name, values in every.items() if name not in RECENT_PRICES}, up)
    with_recent = _fit(every, up) if with_prices and windows["quoted"].any() else None
    bounces = every["midpoint_gap"] > 0
    return Rules(
        majority=up.mean() > 0.5,
        logistic=logistic,
        price_logistic=with_recent,
        up_share=_up_share(up),
        bounce_up_shares=(_up_share(up[~bounces]), _up_share(up[bounces])),
    )


def _up_share(up: np.ndarray) -> float:
    """By Laplace's rule, which is never 0 or 1, and is ½ of no windows."""
    return (up.sum() + 1) / (len(up) + 2)


def _fit(columns: dict[str, np.ndarray], up: np.ndarray) -> Logistic:
    if up.min() == up.max():
        return Logistic(intercept=1 if up[0] else -1, weights={})
    inputs = np.column_stack(list(columns.values()))
    least, most = np.quantile(inputs, [OUTLIERS, 1 - OUTLIERS], axis=0, method="nearest")
    fitted = LogisticRegression(solver="newton-cholesky").fit(MAGNIFIED * inputs.clip(least, most), up)
    return Logistic(
        intercept=fitted.intercept_[0], weights=dict(zip(columns, MAGNIFIED * fitted.coef_[0], strict=True))
    )
