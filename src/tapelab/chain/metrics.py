"""Measures of three-class forecasts. Outcomes are class numbers, and the last axis of probabilities is the class."""

import numpy as np
from scipy.stats import rankdata

from tapelab.schemas.chain import TRENDS

LEAST_PROBABILITY = 1e-7  # about the precision of XGBoost's output


def log_losses(outcomes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Each day's."""
    return -np.log(np.maximum(probabilities[..., np.arange(len(outcomes)), outcomes], LEAST_PROBABILITY))


def frequency_losses(training: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """Each day's log loss when every forecast is the training span's class frequencies."""
    frequencies = np.bincount(training, minlength=len(TRENDS)) / len(training)
    return log_losses(outcomes, np.tile(frequencies, (len(outcomes), 1)))


def roc_auc(outcomes: np.ndarray, probabilities: np.ndarray) -> float | None:
    """One against the rest, averaged over the classes that occur. scikit-learn's refuses a fold that lacks one."""
    member = outcomes[:, None] == np.arange(probabilities.shape[1])
    size = member.sum(axis=0)
    pairs = size * (len(outcomes) - size)
    wins = (rankdata(probabilities, axis=0) * member).sum(axis=0) - size * (size + 1) / 2
    return float((wins[pairs > 0] / pairs[pairs > 0]).mean()) if pairs.any() else None
