"""What the graph adds to a forecast on the test days, beyond all that is known without it.

The graph's *signal* is the change in the full model's log-odds when the day's graph takes the place of a usual one.
Both it and the outcome are stripped of what the controls foretell, and the mean product of what is left is tested.
That is a test of forecast encompassing. It needs about a quarter of the days that a difference of log losses does,
since that difference also pays for the noise of the forecast which it tests.

The user's own columns are weighed in the same way, and the graph is then among the controls.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np
import polars as pl
from pydantic import BaseModel

from tapelab.chain.contest import Contest
from tapelab.chain.features import ADDED_BY, columns_of, days_known, horizon_of
from tapelab.chain.forecaster import Forecaster
from tapelab.chain.questions import QUESTIONS, answers, frequency_log_odds, log_odds
from tapelab.chain.regressors import REGRESSORS, centres_and_scales, regressors, standardise
from tapelab.schemas.chain import TRENDS, Indicators, Predictions
from tapelab.schemas.table import DataFrame
from tapelab.statistics.bootstrap import Estimate, estimate

RIDGE = 10  # as many days' worth of belief that a control does not matter
SLOW_DAYS = 60
BLOCK_HORIZONS = 3  # moves of several days overlap, so a block of the bootstrap is at least so many of them long
TYPICAL_LOG_ODDS = 0.25  # of a forecast, which puts it on the scale of the standardised controls


class Lead(BaseModel):
    """The evidence on one question. The first two are for each standard deviation of the graph's signal."""

    event: Estimate  # in points of the event's probability
    amount: Estimate  # in hundredths of the question's amount
    over_frequencies: Estimate  # the same as `amount`, for the whole forecast and with no control but the frequencies
    t: float  # of `amount`; 0 if the model makes no use of the graph


class Evidence(BaseModel):
    leads: dict[str, Lead]  # by question


def weigh_evidence(
    train: DataFrame[Indicators],
    test: DataFrame[Indicators],
    base: DataFrame[Predictions],
    model: str,
    boosters: Mapping[str, bytes],
    contest: Contest,
    classifier: bytes | None,
    seed: int,
) -> Evidence:
    """`weigh_family` for the `full` or `own` model as the store holds it."""
    return weigh_family(train, test, base, Forecaster.load(boosters, contest, classifier), ADDED_BY[model], seed)


def weigh_family(
    train: pl.DataFrame, test: pl.DataFrame, base: pl.DataFrame, fitted: Forecaster, family: str, seed: int
) -> Evidence:
    """`family` is `network` or `own`. `base` holds the test days' forecasts by the model without it."""
    days, first, horizon = pl.concat([train, test]), len(train), horizon_of(test)
    usual = days.with_columns(pl.lit(train[name].median(), pl.Float64).alias(name) for name in columns_of(family, days))
    with_family, without = (fitted.by_seed(table).mean(axis=0) for table in (days, usual))
    base_chances = base.select(f"p_{trend}" for trend in TRENDS).to_numpy()
    known = _known_without(days, first, "base" if family == "network" else "full")
    block = max(int(np.cbrt(len(test))), BLOCK_HORIZONS * horizon) if horizon > 1 else None
    slope = partial(_slope, seed=seed, block=block)
    leads = {}
    for question in QUESTIONS:
        event, amount = answers(days, question)
        frequency, forecast = frequency_log_odds(event[:first]), log_odds(with_family, question)
        signal = np.round(forecast - log_odds(without, question), 9)  # rounding error is no signal
        # The base model has seen the training days' outcomes, so its forecast is a control on the test days alone.
        base_forecast = np.concatenate([np.zeros(first), log_odds(base_chances, question) - frequency])
        controls = np.column_stack([known, _slow_part(signal, first), base_forecast / TYPICAL_LOG_ODDS])
        news = unforeseen(signal, controls, first, horizon) * days_known(test, family).to_numpy()
        surprise = 100 * unforeseen(amount, controls, first, horizon)
        leads[question] = Lead(
            event=slope(100 * unforeseen(event, controls, first, horizon), news),
            amount=slope(surprise, news),
            over_frequencies=slope(
                100 * (amount[first:] - amount[:first].mean()), np.round(forecast[first:] - frequency, 9)
            ),
            t=_t_statistic(surprise * news),
        )
    return Evidence(leads=leads)


def unforeseen(values: np.ndarray, controls: np.ndarray, first: int, horizon: int = 1) -> np.ndarray:
    """Each value from day `first` on, less its forecast by a ridge regression on the days settled by then.

    `controls` is days × controls, of which the first is the constant and is not shrunk. Days with NaN are not fitted.
    One regression over the test days would look ahead: a price above its own later mean is bound to fall, so anything
    that follows the price would seem to foretell it.
    """
    rows, targets = controls * ~np.isnan(values)[:, None], np.nan_to_num(values)
    gram = rows[:first].T @ rows[:first] + np.diag([1e-9] + [RIDGE] * (controls.shape[1] - 1))
    moments = rows[:first].T @ targets[:first]
    forecasts = np.empty(len(values) - first)
    for day in range(first, len(values)):
        forecasts[day - first] = controls[day] @ np.linalg.solve(gram, moments)
        if (settled := day + 1 - horizon) >= first:
            gram += np.outer(rows[settled], rows[settled])
            moments += rows[settled] * targets[settled]
    return values[first:] - forecasts


def _known_without(days: pl.DataFrame, first: int, model: str) -> np.ndarray:
    """Days × controls: a constant, the regressors of `model`, and the trends of time and of the price."""
    values = regressors(days, list(REGRESSORS[model]))
    trends = np.column_stack([days["date"].to_physical().to_numpy(), np.log(days["close"].to_numpy())])
    centres, scales = centres_and_scales(trends[:first])
    standard = standardise(values, *centres_and_scales(values[:first]))
    return np.column_stack([np.ones(len(days)), standard, (trends - centres) / scales])


def _slow_part(signal: np.ndarray, first: int) -> np.ndarray:
    """The signal's mean over the days before, standardised. Two series that wander slowly often agree by chance."""
    slow = pl.Series(signal).shift().rolling_mean(SLOW_DAYS, min_samples=1).fill_null(0).to_numpy()
    return (slow - signal[:first].mean()) / (signal[:first].std() / 2 or np.inf)


def _slope(outcome: np.ndarray, signal: np.ndarray, seed: int, block: int | None) -> Estimate:
    """mean(outcome × signal) / √mean(signal²), over the days whose outcome is not NaN."""
    asked = ~np.isnan(outcome)
    size = np.sqrt((signal[asked] ** 2).sum() / max(asked.sum(), 1))
    return estimate(np.where(asked, outcome * signal / (size or 1), 0), asked, seed=seed, block=block)


def _t_statistic(products: np.ndarray) -> float:
    return float(products.mean() / products.std() * np.sqrt(len(products))) if products.std() else 0.0
