"""What a trained model is: CatBoost's trees, or a user's own scikit-learn classifier."""

from typing import TypeAlias

import numpy as np
from catboost import CatBoostClassifier
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from tapelab.extrema import boosting
from tapelab.extrema.boosting import Labels, Matrix
from tapelab.extrema.card import ReboundFit
from tapelab.own import classifier
from tapelab.own.code import Code

Fitted: TypeAlias = CatBoostClassifier | Pipeline


def open_model(saved: bytes, fit: ReboundFit, code: Code | None) -> Fitted:
    """`code` is the `--classifier`, if there is one."""
    return classifier.from_bytes(saved, code) if fit.own else boosting.from_bytes(saved)


def chance_of_win(model: Fitted, fit: ReboundFit, x: Matrix) -> NDArray[np.float64]:
    """For each row of `x`, whose columns are `fit.features`."""
    return balanced(model, x, fit.own.centre) if fit.own else boosting.win_probability(model, x)


def fit_own(code: Code, x: Matrix, y: Labels, seed: int) -> tuple[Pipeline, float]:
    """The fitted classifier, and its centre: the mean probability that it gives to the rows that it learnt from."""
    fitted = classifier.fit(code, x, y, seed)
    return fitted, float(classifier.probabilities(fitted, x, 2)[:, 1].mean().clip(1e-6, 1 - 1e-6))


def balanced(fitted: Pipeline, x: Matrix, centre: float) -> NDArray[np.float64]:
    """The probability of a win with its odds divided by the centre's: p (1 − c) / (p (1 − c) + (1 − p) c).

    CatBoost trains with balanced classes, so its thresholds start at a half. A classifier without them would hardly
    reach that where one touch in six wins. One that balances its own has a centre near a half, and is barely moved.
    """
    losing, winning = (classifier.probabilities(fitted, x, 2) * [centre, 1 - centre]).T
    return winning / (winning + losing)
