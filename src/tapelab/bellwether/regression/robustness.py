"""The paper's robustness checks of the full model: other samples of trades, and window fixed effects."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
import polars as pl
from linearmodels import IV2SLS, PanelOLS

from tapelab.bellwether.regression import cells
from tapelab.bellwether.regression.ols import estimate, independent_columns
from tapelab.bellwether.regression.terms import full_design, model_terms
from tapelab.schemas.bellwether import Coefficients, Influence, Robustness
from tapelab.schemas.table import DataFrame

SUBSAMPLES = 3
SUBSAMPLE_TRADES = 60_000  # about; linearmodels needs the dense matrix
LEAST_WINDOWS = 10  # in a subsample, for clustered errors to mean anything


def check_robustness(
    coefficients: DataFrame[Coefficients],
    influence: Mapping[str, DataFrame[Influence]],
    windows: dict[str, int],
    split: str,
    other_splits: Mapping[str, Mapping[str, DataFrame[Influence]]],
    seed: int,
) -> DataFrame[Robustness]:
    """`coefficients` were fitted on `influence`, the scored trades of `split`, whose parts have so many `windows`."""
    fits = {split: coefficients.filter(model="full", sample="all")}
    fits |= {other: estimate(parts.values(), ["full"], ["all"]) for other, parts in other_splits.items()}
    tables = [fit.drop_nulls("coefficient").with_columns(check=pl.lit(f"{name} windows")) for name, fit in fits.items()]
    share = min(SUBSAMPLE_TRADES / fits[split]["observations"][0], 1 / SUBSAMPLES)
    for number, subsample in enumerate(_subsamples(influence, windows, share, np.random.default_rng(seed)), 1):
        design, outcome = _dense(subsample)
        if outcome.index.levshape[0] < LEAST_WINDOWS or len(design) < 2 * design.shape[1] or outcome.std() == 0:
            continue
        tables.append(_pooled(design, outcome).with_columns(check=pl.lit(f"subsample {number}")))
        if number == 1:
            tables.append(_within_windows(design, outcome).with_columns(check=pl.lit("window fixed effects")))
    return Robustness.typed(pl.concat(Robustness.build(table) for table in tables))


def _subsamples(
    influence: Mapping[str, pl.DataFrame], windows: dict[str, int], share: float, rng: np.random.Generator
) -> Iterator[list[pl.DataFrame]]:
    """Disjoint random sets of whole windows, each as its pieces of stock-days. Only parts that give one are read."""
    drawn: list[list[pl.DataFrame]] = [[] for _ in range(SUBSAMPLES)]
    for name, count in windows.items():
        lots = (rng.random(count) // share).astype(int)
        if lots.min() < SUBSAMPLES:
            part = influence[name]
            for number in np.unique(lots[lots < SUBSAMPLES]):
                drawn[number].append(part.filter(np.repeat(lots == number, part.height // count)))
    return filter(None, drawn)


def _dense(days: list[pl.DataFrame]) -> tuple[pd.DataFrame, pd.Series]:
    """The full model's regressors and the influence, indexed by window and position."""
    moments = cells.sum_moments(days)
    terms = model_terms("full", "all", moments)
    trades = pl.concat(days)
    window = trades.select(pl.struct("symbol", pl.col("time").dt.date(), "window").rle_id()).to_series()
    index = pd.MultiIndex.from_arrays([window.to_numpy(), trades["position"].to_numpy()])
    design = pd.DataFrame(full_design(days, terms, moments).toarray(), index, [term.name for term in terms])
    return design, pd.Series(trades["influence"].to_numpy(), index, dtype=float)


def _pooled(design: pd.DataFrame, outcome: pd.Series) -> pl.DataFrame:
    windows = outcome.index.codes[0]
    design = design.iloc[:, independent_columns((design.T @ design).to_numpy())]
    model = IV2SLS(outcome.reset_index(drop=True), design.reset_index(drop=True), None, None)
    fitted = model.fit(cov_type="clustered", clusters=windows, debiased=True)
    return _table(fitted.params, fitted.std_errors, len(outcome))


def _within_windows(design: pd.DataFrame, outcome: pd.Series) -> pl.DataFrame:
    """Only terms that vary within a window remain."""
    by_window = design.groupby(level=0)
    varying = design.columns[(by_window.max() > by_window.min()).any()]
    within = (design - by_window.transform("mean"))[varying]
    kept = varying[independent_columns((within.T @ within).to_numpy())]
    model = PanelOLS(outcome, design[kept], entity_effects=True, check_rank=False, drop_absorbed=True)
    fitted = model.fit(cov_type="clustered", cluster_entity=True, debiased=True)
    return _table(fitted.params, fitted.std_errors, len(outcome))


def _table(coefficients: pd.Series, errors: pd.Series, observations: int) -> pl.DataFrame:
    numbers = {"coefficient": coefficients.to_numpy(), "window_error": errors.to_numpy()}
    return pl.DataFrame({"term": list(coefficients.index), "observations": observations} | numbers)
