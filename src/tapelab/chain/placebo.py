"""A model's whole pipeline, with the features that it adds moved to the wrong days."""

import numpy as np
import polars as pl

from tapelab.chain.contest import choose_learner
from tapelab.chain.evidence import weigh_family
from tapelab.chain.features import ADDED_BY, columns_of
from tapelab.chain.forecaster import fit_winner
from tapelab.chain.predictions import predict_with
from tapelab.chain.search import Search
from tapelab.own.code import Code
from tapelab.schemas.chain import Indicators, Placebos, Predictions
from tapelab.schemas.table import DataFrame


def run_placebo(
    train: DataFrame[Indicators],
    test: DataFrame[Indicators],
    base: DataFrame[Predictions],
    shift_days: int,
    search: Search,
    seeds: list[int],
    model: str = "full",
    classifier: Code | None = None,
) -> DataFrame[Placebos]:
    """The shift is circular, so the features keep their trends, their memory and their ties to one another.

    `base` holds the test days' forecasts by the model without them.
    """
    days = pl.concat([train, test])
    days = days.with_columns(
        pl.col(columns_of(ADDED_BY[model], days)).gather(np.roll(np.arange(len(days)), shift_days))
    )
    train, test = Indicators.typed(days[: len(train)]), Indicators.typed(days[len(train) :])
    contest = choose_learner(train, model, search.folds, seeds[0], classifier)
    fitted = fit_winner(train, model, contest, search, seeds)
    leads = weigh_family(train, test, base, fitted, ADDED_BY[model], seeds[0]).leads
    scores = predict_with(fitted, test, "placebo").predictions.select(
        pl.mean("log_loss"),
        shift_days=shift_days,
        accuracy=(pl.col("prediction") == pl.col("outcome")).mean(),
        learner=pl.lit(contest.learner),
        **{f"{question}_t": lead.t for question, lead in leads.items()},
    )
    return Placebos.build(scores)
