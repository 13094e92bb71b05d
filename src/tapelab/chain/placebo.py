"""The full model's whole pipeline, on network features moved to the wrong days."""

import numpy as np
import polars as pl

from tapelab.chain.boosting import grow_seeds
from tapelab.chain.features import FAMILIES
from tapelab.chain.predictions import predict_with
from tapelab.chain.search import Search
from tapelab.chain.tuning import tune
from tapelab.schemas.chain import Placebos


def placebo(train: pl.DataFrame, test: pl.DataFrame, shift_days: int, search: Search, seeds: list[int]) -> pl.DataFrame:
    """The shift is circular, so the features keep their trends, their memory and their ties to one another."""
    days = pl.concat([train, test])
    days = days.with_columns(pl.col(FAMILIES["network"]).gather(np.roll(np.arange(len(days)), shift_days)))
    train, test = days[: len(train)], days[len(train) :]
    choice = tune(train, "full", search, seeds[0]).choice
    predictions = predict_with(grow_seeds(train, choice, seeds), test, "placebo").predictions
    hit = pl.col("prediction") == pl.col("outcome")
    return Placebos.build(predictions.select(pl.mean("log_loss"), shift_days=shift_days, accuracy=hit.mean()))
