"""Predictions, influence scores and the deletion test for one stock-day."""

from functools import lru_cache

import numpy as np
import polars as pl
import torch

from tapelab.bellwether.learning.deletion import deletion_shifts
from tapelab.bellwether.learning.frames import compact
from tapelab.bellwether.learning.influence import Scorer
from tapelab.schemas.bellwether_learning import DeletionShifts, Predictions, TradeScores

_scorer = lru_cache(maxsize=4)(Scorer)  # one model scores many stock-days in a row


def predict(model: bytes, windows: pl.DataFrame) -> pl.DataFrame:
    scorer = _scorer(model)
    size = scorer.card.window_size
    probability = scorer.predict(compact(windows, size)).numpy()
    return Predictions.build(
        {"window": windows["window"].gather_every(size), "probability": probability, "predicted": probability > 0.5}
    )


def score_trades(model: bytes, windows: pl.DataFrame, score: str = "gradient") -> pl.DataFrame:
    scorer = _scorer(model)
    size = scorer.card.window_size
    probability, scores = scorer.influence(compact(windows, size), score)
    return TradeScores.build(
        {
            "window": windows["window"],
            "position": np.tile(np.arange(size, dtype=np.int32), len(scores)),
            "predicted": np.repeat(probability.numpy() > 0.5, size),
            "influence": scores.flatten().numpy(),
        }
    )


def delete_trades(model: bytes, windows: pl.DataFrame, scores: pl.DataFrame, seed: int) -> pl.DataFrame:
    """The deletion test on the windows that `scores` covers. A lone window has none to be matched with."""
    scorer = _scorer(model)
    size = scorer.card.window_size
    numbers = scores["window"].gather_every(size)
    if len(numbers) < 2:
        return pl.DataFrame(schema=DeletionShifts.dtypes())
    scored = compact(windows.filter(pl.col("window").is_in(numbers.implode())), size)
    influence = torch.from_numpy(scores["influence"].to_numpy(writable=True)).view(-1, size)
    top, matched = deletion_shifts(scorer, scored, influence, seed)
    return DeletionShifts.build({"window": numbers, "top": top.numpy(), "matched": matched.numpy()})
