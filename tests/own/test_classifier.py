"""A user's classifier is saved as data, and loading it runs no code that the user did not name."""

import zipfile
from io import BytesIO

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

from tapelab.errors import InputError
from tapelab.own import classifier
from tapelab.own.code import Code

X = np.random.default_rng(0).normal(size=(90, 3))
Y = X[:, 0] > 0
X[::7, 1] = np.nan


def squashed(x):
    return np.tanh(x)


@pytest.mark.parametrize(
    ("estimator", "needs_code"),
    [
        (LogisticRegression, False),
        (lambda: make_pipeline(StandardScaler(), KNeighborsClassifier()), False),
        (RandomForestClassifier(5), False),
        (HistGradientBoostingClassifier(max_iter=5), False),
        (MLPClassifier(4, max_iter=50, learning_rate_init=0.1), False),
        (XGBClassifier(n_estimators=3, n_jobs=1), True),
        (make_pipeline(FunctionTransformer(squashed), LogisticRegression()), True),
    ],
)
def test_a_saved_classifier_gives_the_same_probabilities_and_holds_no_pickle(estimator, needs_code):
    code = Code.of(estimator)
    fitted = classifier.fit(code, X, Y, seed=3)
    chances, saved = classifier.probabilities(fitted, X, 3), classifier.to_bytes(fitted, code)
    assert (chances.argmax(axis=1) == Y).mean() > 0.85
    assert not chances[:, 2].any()
    assert {name.rpartition(".")[2] for name in zipfile.ZipFile(BytesIO(saved)).namelist()} <= {"json", "npy", "bin"}
    assert (classifier.stamp_if_needed(saved, code) is not None) == needs_code
    loaded = classifier.from_bytes(saved, code if needs_code else None)
    for same in (loaded, classifier.fit(code, X, Y, seed=3)):
        np.testing.assert_array_equal(classifier.probabilities(same, X, 3), chances)
    assert Code.of(estimator).digest == code.digest
    for other in [None, Code.of(LogisticRegression())] * needs_code:
        with pytest.raises(InputError, match="may run no other code"):
            classifier.from_bytes(saved, other)


def test_an_estimators_parameters_are_in_its_digest():
    assert Code.of(LogisticRegression(C=1)).digest != Code.of(LogisticRegression(C=2)).digest


def test_a_classifier_that_cannot_serve_says_why():
    with pytest.raises(InputError, match="no scikit-learn classifier with predict_proba"):
        classifier.fit(Code.of(LinearSVC()), X, Y, 0)
    with pytest.raises(InputError, match="while it was fitted raised InvalidParameterError"):
        classifier.fit(Code.of(LogisticRegression(C=-1)), X, Y, 0)
