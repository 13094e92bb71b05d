"""Exact least squares with clustered errors, in two passes over the partitions of scored trades."""

from collections.abc import Collection, Mapping

import numpy as np
import polars as pl
from scipy import linalg, stats

from tapelab.bellwether.regression import cells
from tapelab.bellwether.regression.terms import MODELS, SAMPLES, Term, loadings, model_terms
from tapelab.progress import track
from tapelab.schemas.bellwether import Coefficients, Estimates, Influence, Positions
from tapelab.schemas.table import DataFrame

COLLINEAR = 1e-10  # a term is dropped when earlier terms leave less than this share of its sum of squares


class Clusters:
    """The running sum of the outer products of clusters' scores: the middle of the sandwich."""

    def __init__(self, terms: int) -> None:
        self.meat = np.zeros((terms, terms))
        self.count = 0
        self.count_by_term = np.zeros(terms, int)

    def add(self, scores: np.ndarray) -> None:
        self.meat += scores.T @ scores
        self.count += len(scores)
        self.count_by_term += np.count_nonzero(scores, axis=0)


class LeastSquares:
    """One model in one sample, from X'X, X'y and y'y. Its first term is the constant.

    `add_scores` then gathers what its errors need.
    """

    def __init__(
        self, model: str, sample: str, terms: list[Term], gram: np.ndarray, cross: np.ndarray, squares: float
    ) -> None:
        self.model, self.sample, self.terms = model, sample, terms
        self.empty = np.diag(gram) == 0
        self.kept = independent_columns(gram)
        self.bread = _inverse(gram[np.ix_(self.kept, self.kept)])
        self.coefficients = self.bread @ cross[self.kept]
        self.observations = int(gram[0, 0])
        self.residual_squares = squares - self.coefficients @ cross[self.kept]
        self.total_squares = squares - cross[0] ** 2 / max(self.observations, 1)
        self.windows, self.stock_days = Clusters(len(self.kept)), Clusters(len(self.kept))

    def add_scores(self, scores: np.ndarray) -> None:
        """Take in X'e of each of a stock-day's windows: windows × kept terms."""
        self.windows.add(scores)
        self.stock_days.add(scores.sum(axis=0, keepdims=True))

    def errors(self, clusters: Clusters) -> np.ndarray:
        """With the small-sample correction of Stata and of linearmodels' `debiased=True`."""
        n, k, g = self.observations, len(self.kept), clusters.count
        if g < 2 or n <= k:
            return np.full(k, np.nan)
        variances = np.einsum("ij,ji->i", self.bread @ clusters.meat, self.bread)
        return np.sqrt(np.maximum(variances, 0) * g / (g - 1) * (n - 1) / (n - k))

    def table(self) -> pl.DataFrame:
        n, k = self.observations, len(self.kept)
        unexplained = self.residual_squares / self.total_squares if self.total_squares > 0 and n > k else np.nan
        dropped = [None if j in self.kept else "empty" if empty else "collinear" for j, empty in enumerate(self.empty)]
        numbers = self._inference()
        placed = np.full((len(numbers), len(self.terms)), np.nan)
        placed[:, self.kept] = list(numbers.values())
        return Estimates.build(
            {"model": self.model, "sample": self.sample, "dropped": dropped, "observations": n}
            | {"group": [term.group for term in self.terms], "term": [term.name for term in self.terms]}
            | {"r_squared": 1 - unexplained, "adjusted_r_squared": 1 - unexplained * (n - 1) / max(n - k, 1)}
            | dict(zip(numbers, placed, strict=True))
        )

    def _inference(self) -> dict[str, np.ndarray]:
        """Tests use the larger error, and Student's t on the number of the coarsest clusters that hold the term."""
        by_window, by_stock_day = self.errors(self.windows), self.errors(self.stock_days)
        error = np.fmax(by_window, by_stock_day)
        error[error == 0] = np.nan
        freedom = (self.stock_days if self.stock_days.count > 1 else self.windows).count_by_term - 1
        margin = stats.t.ppf(0.975, freedom) * error
        return {
            "coefficient": self.coefficients,
            "window_error": by_window,
            "stock_day_error": by_stock_day,
            "p_value": 2 * stats.t.sf(np.abs(self.coefficients) / error, freedom),
            "low": self.coefficients - margin,
            "high": self.coefficients + margin,
        }


class Fit(LeastSquares):
    """One of the models whose regressors all follow from the cells."""

    def __init__(self, model: str, sample: str, moments: cells.Moments) -> None:
        terms = model_terms(model, sample, moments)
        every = loadings(terms, moments, sample)
        totals = moments.products[np.isin(moments.levels()["predicted"], SAMPLES[sample])].sum(axis=0)
        cross = every.T @ moments.products[:, -1, :-1].ravel()
        super().__init__(model, sample, terms, moments.gram(every), cross, totals[-1, -1])
        kept = every[:, self.kept]
        self.slopes = (kept @ self.coefficients).reshape(len(moments.blocks), -1)
        block, entry = np.divmod(kept.nonzero()[0], self.slopes.shape[1])
        links = np.column_stack([entry, kept.nonzero()[1]]).astype(np.uint32)
        self.links = [links[block == number] for number in range(len(moments.blocks))]

    def add(self, rows: cells.Rows, bounds: np.ndarray, block: int) -> None:
        """Take in a stock-day's windows of this sample."""
        self.add_scores(cells.window_scores(tuple(rows), bounds, self.slopes[block], self.links[block], len(self.kept)))


def regress_influence(
    influence: Mapping[str, DataFrame[Influence]], positions: DataFrame[Positions]
) -> DataFrame[Coefficients]:
    """Every model in every sample. The columns of the controls are left empty."""
    estimates = estimate(influence.values(), MODELS, SAMPLES, positions["influence"].to_numpy(writable=True))
    return Coefficients.build(estimates.with_columns(seed_min=None, seed_max=None, untrained=None))


def estimate(
    parts: Collection[pl.DataFrame], models: Collection[str], samples: Collection[str], means: np.ndarray | None = None
) -> pl.DataFrame:
    """`parts` is read twice, a partition at a time. `means` is the mean influence at each position."""
    moments = cells.sum_moments(track(parts, "Regression, first pass"), means)
    if not moments.blocks:
        return pl.DataFrame(schema=Estimates.dtypes())
    fits = [Fit(model, sample, moments) for model in models for sample in samples]
    for day in cells.stock_days(track(parts, "Regression, second pass")):
        rows, block = cells.rows_of(day, means), moments.blocks.index(cells.block_of(day))
        bounds = _window_bounds(day, samples)
        for fit in fits:
            if len(bounds[fit.sample]):
                fit.add(rows, bounds[fit.sample], block)
    return pl.concat(fit.table() for fit in fits)


def independent_columns(gram: np.ndarray) -> list[int]:
    """The columns that earlier ones do not span, by Gaussian elimination in their order."""
    left, kept = gram.copy(), []
    for j in range(len(gram)):
        if left[j, j] > COLLINEAR * gram[j, j]:
            kept.append(j)
            left[j:, j:] -= np.outer(left[j:, j], left[j, j:] / left[j, j])
    return kept


def _inverse(gram: np.ndarray) -> np.ndarray:
    scale = np.outer(*2 * [np.diag(gram) ** -0.5])  # prices and dummies differ by orders of magnitude
    return linalg.cho_solve(linalg.cho_factor(gram * scale), np.eye(len(gram))) * scale


def _window_bounds(day: pl.DataFrame, samples: Collection[str]) -> dict[str, np.ndarray]:
    window = day["window"].to_numpy()
    edges = np.concatenate([[0], np.flatnonzero(window[1:] != window[:-1]) + 1, [len(window)]])
    bounds = np.column_stack([edges[:-1], edges[1:]])
    predicted = day["predicted"].to_numpy()[edges[:-1]]
    return {sample: bounds[(predicted[:, None] == SAMPLES[sample]).any(axis=1)] for sample in samples}
