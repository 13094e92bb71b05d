"""A regularised linear model of the next day's trend: one elastic net for its direction, and one for its size."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from pydantic import BaseModel
from scipy.special import expit

from tapelab.chain.questions import QUESTIONS, Answers, answers, frequency_log_odds, trend_chances
from tapelab.chain.regressors import centres_and_scales, columns_read, regressor_names, regressors, standardise
from tapelab.imports import importing

# A regressor gets a weight once its t statistic passes the penalty, so one penalty suits any number of days.
PENALTIES = (3.0, 2.0, 1.4, 1.0)
L1_SHARE = 0.5


class Term(BaseModel):
    centre: float
    scale: float
    weight: float  # in log-odds for each standard deviation


class Equation(BaseModel):
    """log-odds = intercept + Σ weight × (regressor − centre) / scale, with each standardised value clipped."""

    penalty: float
    intercept: float
    terms: dict[str, Term]  # by regressor; those with no weight are left out

    def log_odds(self, days: pl.DataFrame) -> np.ndarray:
        terms = np.array([(term.centre, term.scale, term.weight) for term in self.terms.values()]).reshape(-1, 3)
        centres, scales, weights = terms.T
        return self.intercept + (standardise(regressors(days, list(self.terms)), centres, scales) * weights).sum(axis=1)


class Linear(BaseModel):
    equations: dict[str, Equation]  # by question

    @property
    def features(self) -> list[str]:
        """The indicators that a forecast needs."""
        return columns_read([name for equation in self.equations.values() for name in equation.terms])

    @property
    def penalties(self) -> dict[str, float]:
        return {question: equation.penalty for question, equation in self.equations.items()}

    def probabilities(self, days: pl.DataFrame) -> np.ndarray:
        """Days × trends."""
        return trend_chances(*(expit(self.equations[question].log_odds(days)) for question in QUESTIONS))


def fit_linear(train: pl.DataFrame, model: str, penalties: Mapping[str, float]) -> Linear:
    """The `base`, `full` or `own` model, with a penalty for each question."""
    paths = fit_paths(train, model)
    return Linear(equations={question: paths[question][PENALTIES.index(penalties[question])] for question in QUESTIONS})


def fit_paths(train: pl.DataFrame, model: str) -> dict[str, list[Equation]]:
    """For each question, an equation for each of `PENALTIES`."""
    names = regressor_names(model, train)
    values = regressors(train, names)
    centres, scales = centres_and_scales(values)
    standard = standardise(values, centres, scales)
    paths = {}
    for question in QUESTIONS:
        answered = answers(train, question)
        paths[question] = [
            Equation(
                penalty=penalty,
                intercept=frequency_log_odds(answered.event),
                terms={
                    names[place]: Term(centre=centres[place], scale=scales[place], weight=weights[place])
                    for place in np.flatnonzero(weights)
                },
            )
            for penalty, weights in zip(PENALTIES, _weights(standard, answered, PENALTIES), strict=True)
        ]
    return paths


def _weights(standard: np.ndarray, answered: Answers, penalties: Sequence[float]) -> np.ndarray:
    """Penalties × regressors, in log-odds, from days × standardised regressors.

    The net is fitted to the standardised amount z, which says more than its class does. A forecast of z then moves the
    event's log-odds by (mean z if it happens − mean z if not) / z's unexplained variance, as a shift of a normal
    law does.
    """
    event, amount = answered.event, answered.amount[:, None]
    target = standardise(amount, *centres_and_scales(amount))[:, 0]
    if not ((event == 1).any() and (event == 0).any() and target.any()):
        return np.zeros((len(penalties), standard.shape[1]))
    alphas = np.array(penalties) / np.sqrt(len(target)) / L1_SHARE
    with importing():  # only to fit, since a flow imports this module for a model's card
        from sklearn.linear_model import enet_path

    weights = enet_path(standard, target, l1_ratio=L1_SHARE, alphas=alphas, max_iter=10_000)[1].T
    unexplained = (target - weights @ standard.T).var(axis=1, keepdims=True)
    return weights * (target[event == 1].mean() - target[event == 0].mean()) / unexplained
