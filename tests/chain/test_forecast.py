"""A forecast needs the features that its model uses, and no others."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks.calibration.chain import simulated_indicators
from tapelab.chain.boosting import fit_xgboost
from tapelab.chain.contest import Contest
from tapelab.chain.forecast import forecast
from tapelab.chain.linear import Equation, Linear, Term
from tapelab.chain.model import Model, write_card
from tapelab.chain.params import Simulation
from tapelab.chain.questions import QUESTIONS
from tapelab.chain.report.forecast import write_forecast_report
from tapelab.chain.search import TABLE_1, Choice
from tapelab.chain.spans import DAY, ChainDays, Span, days_to_forecast
from tapelab.errors import InputError


@pytest.fixture(scope="module")
def days():
    return simulated_indicators(Simulation(days=60, transactions_per_day=50))


def model_files(run, features, regressors=None):
    """XGBoost on `features`. With `regressors`, a linear model on those has beaten it."""
    choice = Choice(hyperparameters=TABLE_1["full"], features=features)
    terms = {name: Term(centre=0, scale=1, weight=1) for name in regressors or ()}
    linear = Linear(equations=dict.fromkeys(QUESTIONS, Equation(penalty=1, intercept=0, terms=terms)))
    contest = Contest(linear=linear, linear_log_loss=1, xgboost_log_loss=0 if regressors is None else 2)
    card = write_card("full", choice, contest, run[:35], run, ChainDays([], list(run["date"]), []))
    return {"full-0.ubj": fit_xgboost(run[:35], choice, 0), "card.json": card.to_bytes()}


def forecast_last(days, features, counted=None, run=None, regressors=None):
    """`run` is what the model's run had; by default, the same `days`."""
    saved, last = model_files(days if run is None else run, features, regressors), days["date"][-1]
    return forecast(days, saved, Span(last, last), list(counted or days["date"]))


def test_a_stale_social_series_is_refused_only_by_a_model_that_uses_it(days):
    stale = days.with_columns(tweets_change=pl.when(pl.int_range(pl.len()) < 57).then("tweets_change"))
    with pytest.raises(InputError, match=f"tweets_change: stale on .*last known on {days['date'][56]}; check --social"):
        forecast_last(stale, ["rsi", "tweets_change"])
    assert len(forecast_last(stale, ["rsi", "google_trends_change"]).forecasts) == 1


def test_every_missing_family_is_named(days):
    with pytest.raises(InputError, match=r"(?s)obv: missing.*--prices.*nodes, links: missing.*--transactions"):
        forecast_last(days.with_columns(obv=None, nodes=None, links=None), ["rsi", "obv", "nodes", "links"])


def test_a_shorter_chain_history_is_refused_only_for_the_ratio_of_addresses_seen(days):
    later = list(days["date"][1:])
    with pytest.raises(InputError, match="active_ratio counts addresses from"):
        forecast_last(days, ["active_ratio"], counted=later)
    assert len(forecast_last(days, ["nodes"], counted=later).forecasts) == 1


def test_a_long_gap_in_the_history_is_refused_unless_the_run_had_it(days):
    holed = pl.concat([days[:5], days[25:]])
    with pytest.raises(InputError, match=f"--prices lacks the 20 days from {days['date'][5]}"):
        forecast_last(holed, ["obv"], run=days)
    with pytest.raises(InputError, match="--transactions lacks the 20 days"):
        forecast_last(days, ["active_ratio"], counted=list(holed["date"]))
    assert len(forecast_last(days, ["nodes"], counted=list(holed["date"])).forecasts) == 1
    assert len(forecast_last(holed, ["obv", "active_ratio"]).forecasts) == 1


def test_another_assets_prices_are_refused_and_another_exchanges_are_not(days):
    with pytest.raises(InputError, match="give the same asset"):
        forecast_last(days.with_columns(pl.col("close") * 15), ["rsi"], run=days)
    assert len(forecast_last(days.with_columns(pl.col("close") * 1.01), ["rsi"], run=days).forecasts) == 1


def test_an_end_before_the_prices_is_named_as_the_fault(days):
    first = days["date"][0]
    with pytest.raises(InputError, match=f"--prices begins on {first}"):
        days_to_forecast(None, first - DAY, Span(first, days["date"][-1]), ChainDays([], [], []))


def test_a_linear_model_needs_its_own_inputs_and_not_the_boosters(days):
    assert len(forecast_last(days.with_columns(obv=None), ["obv"], regressors=["monday", "links"]).forecasts) == 1
    lacking = days.with_columns(nodes_excess=None, return_today=None)
    with pytest.raises(InputError, match=r"(?s)return_today: missing.*--prices.*nodes_excess: missing.*--transactions"):
        forecast_last(lacking, ["rsi"], regressors=["nodes_excess", "sign_today"])
    with pytest.raises(InputError, match="active_ratio counts addresses from"):
        forecast_last(days, ["rsi"], counted=list(days["date"][1:]), regressors=["active_ratio_change"])


def test_a_linear_model_with_no_weights_forecasts_its_intercepts_and_gets_a_report(days):
    model = Model.load(model_files(days, ["rsi"], regressors=[]))
    report = write_forecast_report(model.predict(days[-1]), days, model.card)
    assert report.metrics == {"p_down": 0.25, "p_flat": 0.5, "p_up": 0.25}


def test_a_model_of_the_first_format_forecasts_as_it_did_when_saved(days):
    """The folder's model and forecasts were written by the release whose cards have format 1."""
    folder = Path(__file__).with_name("release_model")
    expected = pl.read_csv(folder / "forecasts.csv", try_parse_dates=True)
    files = {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".csv"}
    made = forecast(days, files, Span(expected["date"][0], expected["date"][-1]), list(days["date"]))
    assert_frame_equal(made.forecasts, expected, abs_tol=1e-7)
