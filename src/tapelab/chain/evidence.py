"""What the graph adds to a forecast on the test days, beyond all that is known without it.

The graph's *signal* is the change in the full model's log-odds when the day's graph takes the place of a usual one.
Both it and the outcome are stripped of what the controls foretell, and the mean product of what is left is tested.
That is a test of forecast encompassing. It needs about a quarter of the days that a difference of log losses does,
since that difference also pays for the noise of the forecast which it tests.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl
from pydantic import BaseModel

from tapelab.chain.contest import Contest
from tapelab.chain.features import COLUMNS
from tapelab.chain.forecaster import Forecaster
from tapelab.chain.questions import QUESTIONS, answers, frequency_log_odds, log_odds
from tapelab.chain.regressors import BASE, centres_and_scales, regressors, standardise
from tapelab.schemas.chain import TRENDS, Indicators, Predictions
from tapelab.schemas.table import DataFrame
from tapelab.statistics.bootstrap import Estimate, estimate

RIDGE = 10  # as many days' worth of belief that a control does not matter
SLOW_DAYS = 60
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
    boosters: Mapping[str, bytes],
    contest: Contest,
    seed: int,
) -> Evidence:
    """`weigh_graph` for the full model as the store holds it."""
    return weigh_graph(train, test, base, Forecaster.load(boosters, contest), seed)


def weigh_graph(train: pl.DataFrame, test: pl.DataFrame, base: pl.DataFrame, full: Forecaster, seed: int) -> Evidence:
    """`base` holds the base model's forecasts of the test days."""
    days, first = pl.concat([train, test]), len(train)
    usual = days.with_columns(pl.lit(train[name].median(), pl.Float64).alias(name) for name in COLUMNS["network"])
    with_graph, without = (full.by_seed(table).mean(axis=0) for table in (days, usual))
    base_chances = base.select(f"p_{trend}" for trend in TRENDS).to_numpy()
    known = _known_without_graph(days, first)
    leads = {}
    for question in QUESTIONS:
        event, amount = answers(days, question)
        frequency, forecast = frequency_log_odds(event[:first]), log_odds(with_graph, question)
        signal = np.round(forecast - log_odds(without, question), 9)  # rounding error is no signal
        # The base model has seen the training days' outcomes, so its forecast is a control on the test days alone.
        base_forecast = np.concatenate([np.zeros(first), log_odds(base_chances, question) - frequency])
        controls = np.column_stack([known, _slow_part(signal, first), base_forecast / TYPICAL_LOG_ODDS])
        news = unforeseen(signal, controls, first) * days["nodes"][first:].is_not_null().to_numpy()
        surprise = 100 * unforeseen(amount, controls, first)
        leads[question] = Lead(
            event=_slope(100 * unforeseen(event, controls, first), news, seed),
            amount=_slope(surprise, news, seed),
            over_frequencies=_slope(
                100 * (amount[first:] - amount[:first].mean()), np.round(forecast[first:] - frequency, 9), seed
            ),
            t=_t_statistic(surprise * news),
        )
    return Evidence(leads=leads)


def unforeseen(values: np.ndarray, controls: np.ndarray, first: int) -> np.ndarray:
    """Each value from day `first` on, less its forecast by a ridge regression on the days before it.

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
        gram += np.outer(rows[day], rows[day])
        moments += rows[day] * targets[day]
    return values[first:] - forecasts


def _known_without_graph(days: pl.DataFrame, first: int) -> np.ndarray:
    """Days × controls: a constant, the base model's regressors, and the trends of time and of the price."""
    values = regressors(days, list(BASE))
    trends = np.column_stack([days["date"].to_physical().to_numpy(), np.log(days["close"].to_numpy())])
    centres, scales = centres_and_scales(trends[:first])
    standard = standardise(values, *centres_and_scales(values[:first]))
    return np.column_stack([np.ones(len(days)), standard, (trends - centres) / scales])


def _slow_part(signal: np.ndarray, first: int) -> np.ndarray:
    """The signal's mean over the days before, standardised. Two series that wander slowly often agree by chance."""
    slow = pl.Series(signal).shift().rolling_mean(SLOW_DAYS, min_samples=1).fill_null(0).to_numpy()
    return (slow - signal[:first].mean()) / (signal[:first].std() / 2 or np.inf)


def _slope(outcome: np.ndarray, signal: np.ndarray, seed: int) -> Estimate:
    """mean(outcome × signal) / √mean(signal²), over the days whose outcome is not NaN."""
    asked = ~np.isnan(outcome)
    size = np.sqrt((signal[asked] ** 2).sum() / max(asked.sum(), 1))
    return estimate(np.where(asked, outcome * signal / (size or 1), 0), asked, seed=seed)


def _t_statistic(products: np.ndarray) -> float:
    return float(products.mean() / products.std() * np.sqrt(len(products))) if products.std() else 0.0
