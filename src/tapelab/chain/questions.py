"""The two questions in a forecast of up, flat or down: which way the price goes, and how far."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tapelab.chain.metrics import LEAST_PROBABILITY
from tapelab.chain.regressors import SIZE_FLOOR
from tapelab.schemas.chain import TRENDS

QUESTIONS = ("direction", "volatility")


class Answers(NamedTuple):
    """What became of one question on each day."""

    event: np.ndarray  # 1 or 0: up against down, with NaN on a flat day; or not flat against flat
    amount: np.ndarray  # the return behind the event; or its size, log(|return| + 1%), which one wild day cannot swamp


def answers(days: pl.DataFrame, question: str) -> Answers:
    outcome, move = days["outcome"].to_numpy(), days["next_return"].to_numpy()
    if question == "direction":
        return Answers(np.where(outcome == "flat", np.nan, outcome == "up"), move)
    return Answers((outcome != "flat").astype(float), np.log(np.abs(move) + SIZE_FLOOR))


def frequency_log_odds(event: np.ndarray) -> float:
    """Half a day is added to each side, so that a side which never occurred stays possible."""
    return float(np.log(((event == 1).sum() + 0.5) / ((event == 0).sum() + 0.5)))


def log_odds(chances: np.ndarray, question: str) -> np.ndarray:
    """Of the question's event, from days × trends."""
    down, flat, up = np.maximum(chances, LEAST_PROBABILITY).T
    return np.log(up / down) if question == "direction" else np.log((up + down) / flat)


def trend_chances(up: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Days × trends, from the chance of up on a day that is not flat, and the chance of such a day."""
    by_trend = {"down": moves * (1 - up), "flat": 1 - moves, "up": moves * up}
    return np.column_stack([by_trend[trend] for trend in TRENDS])
