"""SHAP values of the headline model on its test approaches."""

import shap

from tapelab.extrema.boosting import from_bytes, matrix
from tapelab.extrema.card import ReboundFit
from tapelab.extrema.decisions import with_features
from tapelab.extrema.features import KEY
from tapelab.schemas.extrema import Features, Predictions, Shap
from tapelab.schemas.table import DataFrame


def explain_predictions(
    model: bytes, fit: ReboundFit, predictions: DataFrame[Predictions], features: DataFrame[Features]
) -> DataFrame[Shap]:
    approaches = with_features(predictions.filter("headline"), features)
    if approaches.is_empty():
        return Shap.build([])
    explainer = shap.TreeExplainer(from_bytes(model))
    values = explainer.shap_values(matrix(approaches, fit.features))
    by_feature = approaches.unpivot(fit.features, index=[*KEY, "model"], variable_name="feature")
    return Shap.build(by_feature.with_columns(shap=values.ravel(order="F"), base=float(explainer.expected_value)))
