"""A forecast needs the features that its model uses, and no others."""

import polars as pl
import pytest

from benchmarks.checks.chain_verdicts import simulated_indicators
from tapelab.chain.boosting import fit
from tapelab.chain.card import write_card
from tapelab.chain.forecast import forecast
from tapelab.chain.params import Simulation
from tapelab.chain.search import TABLE_1, Choice
from tapelab.chain.spans import DAY, ChainDays, Span, days_to_forecast
from tapelab.errors import InputError


@pytest.fixture(scope="module")
def days():
    return simulated_indicators(Simulation(days=60, transactions_per_day=50))


def forecast_last(days, features, counted=None, run=None):
    """`run` is what the model's run had; by default, the same `days`."""
    run, last = days if run is None else run, days["date"][-1]
    choice = Choice(hyperparameters=TABLE_1["full"], features=features)
    card = write_card("full", choice, run[:35], run, ChainDays([], list(run["date"]), []))
    saved = {"full-0.ubj": fit(run[:35], choice, 0), "card.json": card.to_bytes()}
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


def test_another_assets_outcomes_have_another_subject(days):
    one, other = (forecast_last(table, ["rsi"]) for table in (days, days.with_columns(pl.col("close") * 2)))
    assert set(one.outcomes["subject"]) == set(one.predictions["subject"]) != set(other.outcomes["subject"])
