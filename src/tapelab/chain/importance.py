"""What a model's features contribute: the paper's five measures, and SHAP."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import xgboost as xgb

from tapelab.chain.boosting import classes, features_of, load, values
from tapelab.chain.features import FAMILY_OF
from tapelab.schemas.chain import TRENDS, FamilyShap, Importance, Indicators
from tapelab.schemas.table import DataFrame

SHUFFLES = 20


class Explained(NamedTuple):
    importance: DataFrame[Importance]
    family_shap: DataFrame[FamilyShap]


def explain_features(test: DataFrame[Indicators], boosters: Mapping[str, bytes], seed: int) -> Explained:
    if not boosters:
        return Explained(Importance.build([]), FamilyShap.build([]))
    models = [load(boosters[name]) for name in sorted(boosters)]
    features = features_of(models[0])
    families = np.array([FAMILY_OF.get(feature, "own") for feature in features])
    table = values(test, features)
    # Days × features × trends. SHAP is linear in the model, so the seeds' mean explains their mean log-odds.
    effects = np.mean([_shap(model, table) for model in models], axis=0)
    decrease = _split_scores(models, "total_gain")
    importance = {kind: _split_scores(models, kind) for kind in ("gain", "cover", "weight")} | {
        "feature": features,
        "family": families,
        "impurity": decrease / (decrease.sum() or 1),
        "permutation": _accuracy_lost(models, table, classes(test), np.random.default_rng(seed)),
        "shap": np.abs(effects).mean(axis=(0, 2)),
    }
    sums = [
        {"family": family, "outcome": trend, "shap": size}
        for family in sorted(set(families.tolist()))
        for trend, size in zip(TRENDS, np.abs(effects[:, families == family].sum(axis=1)).mean(axis=0), strict=True)
    ]
    ranked = Importance.build(importance).sort("gain", descending=True, maintain_order=True)
    return Explained(Importance.typed(ranked), FamilyShap.build(sums))


def _shap(model: xgb.Booster, table: np.ndarray) -> np.ndarray:
    """XGBoost's own TreeSHAP, less its last column, which is the bias."""
    effects = model.predict(xgb.DMatrix(table, nthread=1), pred_contribs=True, validate_features=False)
    return effects[:, :, :-1].transpose(0, 2, 1)


def _split_scores(models: list[xgb.Booster], kind: str) -> np.ndarray:
    scores = [model.get_score(importance_type=kind) for model in models]
    return np.array([[score.get(name, 0.0) for name in features_of(models[0])] for score in scores]).mean(axis=0)


def _accuracy_lost(
    models: list[xgb.Booster], table: np.ndarray, outcomes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    def accuracy(copies: np.ndarray) -> float:
        chances = np.mean([model.inplace_predict(copies.reshape(-1, table.shape[1])) for model in models], axis=0)
        return float((chances.argmax(axis=1).reshape(-1, len(table)) == outcomes).mean())

    shuffled = []
    for column in range(table.shape[1]):
        copies = np.tile(table, (SHUFFLES, 1, 1))
        copies[:, :, column] = rng.permuted(copies[:, :, column], axis=1)
        shuffled.append(accuracy(copies))
    return accuracy(table) - np.array(shuffled)
