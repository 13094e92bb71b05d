"""CatBoost, as every step uses it."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from catboost import CatBoostClassifier, Pool
from numpy.typing import NDArray

from tapelab.extrema.card import Candidate

Matrix = NDArray[np.float32]  # (approaches, features)
Labels = NDArray[np.bool_]  # (approaches,), true where the strategy wins
# One thread a model: the flow trains several side by side, which suits tables this small better.
THREADS = 1


def matrix(features: pl.DataFrame, names: Sequence[str]) -> Matrix:
    return features.select(names).to_numpy().astype(np.float32)


def classifier(candidate: Candidate, seed: int, **options: Any) -> CatBoostClassifier:
    return CatBoostClassifier(
        depth=candidate.depth,
        iterations=candidate.iterations,
        l2_leaf_reg=candidate.l2,
        learning_rate=candidate.learning_rate,
        has_time=candidate.has_time,
        boosting_type="Plain",
        leaf_estimation_iterations=10,  # the default, which CatBoost lowers for a short run on few features
        random_seed=seed,
        thread_count=THREADS,
        allow_writing_files=False,
        verbose=False,
        **{"auto_class_weights": "Balanced"} | options,
    )


def quantised(x: Matrix, y: Labels, borders: int, names: Sequence[str] | None = None) -> Pool:
    pool = Pool(x, y.astype(np.int8), feature_names=names, thread_count=THREADS)
    pool.quantize(border_count=borders)
    return pool


def varying(x: Matrix) -> NDArray[np.bool_]:
    """Which columns a tree can split, of shape (features,). To CatBoost a missing value is the lowest of all."""
    filled = np.nan_to_num(x, nan=-np.inf, neginf=-np.inf)
    return (filled != filled[:1]).any(axis=0)


def win_probability(model: CatBoostClassifier, x: Matrix | Pool, trees: int = 0) -> NDArray[np.float64]:
    """`trees` of 0 means all."""
    if not x.shape[0]:
        return np.empty(0)
    return model.predict_proba(x, ntree_end=trees, thread_count=THREADS)[:, 1]


def to_bytes(model: CatBoostClassifier) -> bytes:
    """CatBoost's own format, less the clock time and random name that would make equal models differ."""
    metadata = model.get_metadata()
    for name in ("model_guid", "train_finish_time", "training"):
        del metadata[name]
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(path := Path(folder, "model.cbm"))
        return path.read_bytes()


def from_bytes(saved: bytes) -> CatBoostClassifier:
    return CatBoostClassifier().load_model(blob=saved)
