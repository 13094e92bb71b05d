"""The full model with a user's own columns. Cells cannot hold those, so this builds a stock-day's sparse design."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl
from scipy import sparse

from tapelab.bellwether.regression import cells
from tapelab.bellwether.regression.ols import LeastSquares
from tapelab.bellwether.regression.terms import OWN_MODEL, SAMPLES, Term, full_design, model_terms
from tapelab.progress import track
from tapelab.schemas.bellwether import Coefficients, Influence
from tapelab.schemas.table import DataFrame


def regress_on_own(
    coefficients: DataFrame[Coefficients], influence: Mapping[str, DataFrame[Influence]]
) -> DataFrame[Coefficients]:
    """`coefficients`, and then this model's. An own column is taken less its mean, and is 0 where it is missing."""
    moments, means = cells.sum_moments(influence.values()), _own_means(influence)
    terms = {sample: model_terms("full", sample, moments) for sample in SAMPLES}

    def pieces(label: str) -> Iterator[tuple[str, pl.DataFrame, sparse.csr_array]]:
        """Each stock-day's trades in each sample, with [X y]: their regressors, and their influence last."""
        for day in cells.stock_days(track(influence.values(), label)):
            for sample, predictions in SAMPLES.items():
                if (trades := day.filter(pl.col("predicted").is_in(predictions))).height:
                    own = [(trades[name] - mean).fill_null(0).to_numpy() for name, mean in means.items()]
                    dense = sparse.csr_array(np.column_stack([*own, trades["influence"].to_numpy()]))
                    yield sample, trades, sparse.hstack([full_design([trades], terms[sample], moments), dense], "csr")

    products = {sample: np.zeros(2 * [len(terms[sample]) + len(means) + 1]) for sample in SAMPLES}
    for sample, _, design in pieces("Regression on own features, first pass"):
        products[sample] += (design.T @ design).toarray()
    own_terms = _own_terms(list(means), terms["all"])
    fits = {
        sample: LeastSquares(OWN_MODEL, sample, terms[sample] + own_terms, sums[:-1, :-1], sums[:-1, -1], sums[-1, -1])
        for sample, sums in products.items()
    }
    for sample, trades, design in pieces("Regression on own features, second pass"):
        fit, window = fits[sample], trades["window"].rle_id().to_numpy()
        regressors = design[:, fit.kept]
        residuals = trades["influence"].to_numpy() - regressors @ fit.coefficients
        by_window = sparse.csr_array((residuals, (window, np.arange(trades.height))))
        fit.add_scores((by_window @ regressors).toarray())
    table = pl.concat(fit.table() for fit in fits.values()).with_columns(seed_min=None, seed_max=None, untrained=None)
    return Coefficients.concat([coefficients, Coefficients.build(table)])


def _own_means(influence: Mapping[str, pl.DataFrame]) -> dict[str, float]:
    sums: dict[str, np.ndarray] = {}
    for part in influence.values():
        for name in Influence.own_names(part):
            sums[name] = sums.get(name, np.zeros(2)) + np.array([part[name].sum(), part[name].count()])
    return {name: total / max(count, 1) for name, (total, count) in sums.items()}


def _own_terms(columns: list[str], others: list[Term]) -> list[Term]:
    """A column that is called `Price`, or as a venue is, must not pass for that term."""
    taken = {term.name for term in others}
    return [Term(f"{name} (own)" if name in taken else name, {}, group="own") for name in columns]
