"""A user's scikit-learn classifier: fitting it, and saving it in skops' format, which holds data and no code."""

import pkgutil
import warnings
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from tapelab.errors import InputError
from tapelab.imports import importing
from tapelab.own.code import Code, Stamp

CLASSIFIER_FILE = "classifier.skops"


def unfitted(code: Code, seed: int = 0) -> Pipeline:
    """The user's estimator, or what their class or function makes, behind a step that fills in the training medians.

    Its steps are `fill` and `own`. Each `random_state` that the user left unset becomes `seed`.
    """
    with code.blamed():
        target = code.load()
        estimator = target() if isinstance(target, type) or not hasattr(target, "fit") else target
        if not all(hasattr(estimator, method) for method in ("fit", "predict_proba", "get_params")):
            raise InputError(f"--classifier: {code.name} is no scikit-learn classifier with predict_proba")
        pipeline = Pipeline(
            [("fill", SimpleImputer(strategy="median", keep_empty_features=True)), ("own", clone(estimator))]
        )
    unset = [name for name, value in pipeline.get_params().items() if name.endswith("__random_state") and value is None]
    return pipeline.set_params(**dict.fromkeys(unset, seed))


def fit(code: Code, x: NDArray[Any], y: NDArray[Any], seed: int) -> Pipeline:
    """`x` is (rows, features) with NaN for what is missing, and `y` is (rows,) of class numbers from 0."""
    with code.blamed("while it was fitted"), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return unfitted(code, seed).fit(_finite(x), y.astype(np.int64))


def probabilities(fitted: Pipeline, x: NDArray[Any], classes: int) -> NDArray[np.float64]:
    """(rows, classes). A class that training never saw gets zero."""
    chances = np.zeros((len(x), classes))
    try:
        if len(x):
            chances[:, fitted.classes_] = fitted.predict_proba(_finite(x))
    except Exception as error:
        raise InputError(f"--classifier: predict_proba raised {type(error).__name__}: {error}") from error
    if not ((chances >= 0).all() and np.allclose(chances.sum(axis=1), 1, atol=1e-4)):
        raise InputError("--classifier: predict_proba must give probabilities that sum to 1 in each row")
    return chances


def to_bytes(fitted: Pipeline, code: Code) -> bytes:
    """It is loaded again at once, so that a classifier that cannot be saved fails before anything rests on it."""
    with code.blamed("while it was saved"):
        saved = _skops().dumps(fitted)
        from_bytes(saved, code)
    return saved


def stamp_if_needed(saved: bytes, code: Code) -> Stamp | None:
    """For the model's card. A classifier made of scikit-learn's own parts loads without the user's code."""
    return code.stamp if _foreign_types(saved, {"sklearn"}) else None


def from_bytes(saved: bytes, code: Code | None = None) -> Pipeline:
    """A file could name any type. Only scikit-learn's are made, and those of the `code` that the user gave."""
    named = set(_skops().get_untrusted_types(data=_skops().dumps(unfitted(code)))) if code else set()
    libraries = {"sklearn"} | ({name.partition(".")[0] for name in named} & {"xgboost", "lightgbm", "catboost"})
    if refused := sorted(_foreign_types(saved, libraries) - named):
        advice = "which --classifier does not name" if code else "so give the --classifier that it was trained with"
        raise InputError(f"the fitted classifier holds a {refused[0]}, {advice}. A saved model may run no other code")
    return _skops().loads(saved, trusted=_skops().get_untrusted_types(data=saved))


def _foreign_types(saved: bytes, libraries: Collection[str]) -> set[str]:
    """What the file names, less what skops trusts and the classes that these libraries define."""
    harmless = {"numpy.dtype", "collections.OrderedDict", "builtins.bytearray"}
    names = set(_skops().get_untrusted_types(data=saved)) - harmless
    return {name for name in names if not _is_class_of(name, libraries)}


def _is_class_of(name: str, libraries: Collection[str]) -> bool:
    package = name.partition(".")[0]
    if package in libraries and "test" not in name:
        with importing(), suppress(ImportError, AttributeError, ValueError):
            target = pkgutil.resolve_name(name)
            return isinstance(target, type) and target.__module__.partition(".")[0] == package
    return False


def _finite(x: NDArray[Any]) -> NDArray[np.float64]:
    return np.where(np.isfinite(x), x, np.nan).astype(np.float64)


def _skops() -> Any:
    """It imports all of scikit-learn, which only a run with a classifier should wait for."""
    with importing():
        import skops.io
    return skops.io
