"""SHAP values of the headline model on its test approaches."""

import numpy as np
import shap
from numpy.typing import NDArray
from scipy.special import logit
from sklearn.pipeline import Pipeline

from tapelab.extrema.boosting import Matrix, matrix
from tapelab.extrema.card import ReboundFit
from tapelab.extrema.features import KEY, at_approaches
from tapelab.extrema.learners import chance_of_win, open_model
from tapelab.own.code import Code
from tapelab.schemas.extrema import Features, Predictions, Shap
from tapelab.schemas.table import DataFrame

MOST_EXPLAINED = 500  # approaches of a user's classifier, which takes a call for each


def explain_predictions(
    model: bytes,
    fit: ReboundFit,
    predictions: DataFrame[Predictions],
    features: DataFrame[Features],
    own: Code | None = None,
) -> DataFrame[Shap]:
    approaches = predictions.filter("headline").select(*KEY, "model")
    if approaches.is_empty():
        return Shap.build([])
    if fit.own:
        approaches = approaches.gather_every(-(-approaches.height // MOST_EXPLAINED))
    x, fitted = matrix(at_approaches(approaches, features), fit.features), open_model(model, fit, own)
    if fit.own:
        values, base = _by_permutation(fitted, fit, x)
    else:
        explainer = shap.TreeExplainer(fitted)
        values, base = explainer.shap_values(x), float(explainer.expected_value)
    by_feature = approaches[np.tile(np.arange(len(x)), len(fit.features))].with_columns(
        feature=np.repeat(fit.features, len(x)), value=x.ravel(order="F"), shap=values.ravel(order="F"), base=base
    )
    return Shap.build(by_feature)


def _by_permutation(fitted: Pipeline, fit: ReboundFit, x: Matrix) -> tuple[NDArray[np.float64], float]:
    """Any classifier's SHAP values and their base, against an approach with the training median of every feature."""

    def log_odds(rows: Matrix) -> NDArray[np.float64]:
        return logit(chance_of_win(fitted, fit, rows).clip(1e-6, 1 - 1e-6))

    medians = fitted["fill"].statistics_[None]
    explainer = shap.PermutationExplainer(log_odds, medians, seed=0)
    explained = explainer(np.where(np.isnan(x), medians, x), max_evals=2 * x.shape[1] + 1, silent=True)
    return explained.values, float(explained.base_values[0])
