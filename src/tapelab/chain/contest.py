"""The choice among the linear model, XGBoost and any own classifier, by log loss on the training span's folds."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from tapelab.chain.boosting import classes, grow_seeds, probabilities
from tapelab.chain.features import offered
from tapelab.chain.linear import PENALTIES, Equation, Linear, fit_linear, fit_paths
from tapelab.chain.metrics import log_losses
from tapelab.chain.own_classifier import OwnClassifier, Scaling
from tapelab.chain.questions import QUESTIONS, answers
from tapelab.chain.search import TABLE_1, Choice
from tapelab.chain.tuning import Fold, cut_folds
from tapelab.own.code import Code
from tapelab.schemas.chain import Indicators
from tapelab.schemas.table import DataFrame

# XGBoost enters with one setting of its grid. The best of a whole search would be flattered by the folds that chose it.
TREES = TABLE_1["base"].model_copy(update={"n_estimators": 50})


class OwnEntry(BaseModel):
    """The user's classifier in a contest."""

    code: Code
    scaling: Scaling  # over the whole training span
    log_loss: float


class Contest(BaseModel):
    linear: Linear  # fitted to the whole training span
    linear_log_loss: float  # this and the next: over the folds' test days
    xgboost_log_loss: float
    own: OwnEntry | None = None

    @property
    def learner(self) -> Literal["linear", "xgboost", "classifier"]:
        if self.own and self.own.log_loss < min(self.linear_log_loss, self.xgboost_log_loss):
            return "classifier"
        return "linear" if self.linear_log_loss <= self.xgboost_log_loss else "xgboost"

    @property
    def winning_own(self) -> OwnEntry | None:
        return self.own if self.learner == "classifier" else None

    @property
    def winning_linear(self) -> Linear | None:
        return self.linear if self.learner == "linear" else None


def choose_learner(
    train: DataFrame[Indicators], model: str, folds: int, seed: int, classifier: Code | None = None
) -> Contest:
    """Every model and every placebo go through this alike."""
    cut = cut_folds(train, folds)
    paths = [fit_paths(fold.train, model) for fold in cut]
    best = {question: _best_penalty([path[question] for path in paths], cut, question) for question in QUESTIONS}
    lines = [Linear(equations={question: path[question][best[question]] for question in QUESTIONS}) for path in paths]
    trees = Choice(hyperparameters=TREES, features=offered(model, train))
    boosters = [grow_seeds(fold.train, trees, [seed])[seed] for fold in cut]
    outcomes = np.concatenate([classes(fold.test) for fold in cut])
    by_lines = np.concatenate([line.probabilities(fold.test) for line, fold in zip(lines, cut, strict=True)])
    by_trees = np.concatenate([probabilities(booster, fold.test) for booster, fold in zip(boosters, cut, strict=True)])
    own = None
    if classifier is not None:
        by_own = [OwnClassifier.fit(classifier, fold.train, model, seed).probabilities(fold.test) for fold in cut]
        loss = log_losses(outcomes, np.concatenate(by_own)).mean()
        own = OwnEntry(code=classifier, scaling=Scaling.of(train, model), log_loss=loss)
    return Contest(
        own=own,
        linear=fit_linear(train, model, {question: PENALTIES[place] for question, place in best.items()}),
        linear_log_loss=log_losses(outcomes, by_lines).mean(),
        xgboost_log_loss=log_losses(outcomes, by_trees).mean(),
    )


def _best_penalty(paths: list[list[Equation]], folds: list[Fold], question: str) -> int:
    """The place in `PENALTIES` of the least log loss over the folds. Ties go to the stronger penalty."""
    losses = np.zeros(len(PENALTIES))
    for path, fold in zip(paths, folds, strict=True):
        event = answers(fold.test, question).event
        asked = ~np.isnan(event)
        odds = np.array([equation.log_odds(fold.test)[asked] for equation in path])
        losses += np.logaddexp(0, (1 - 2 * event[asked]) * odds).sum(axis=1)
    return int(losses.argmin())
