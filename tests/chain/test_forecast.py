"""A forecast needs the features that its model uses, and no others."""

import polars as pl
import pytest

from benchmarks.chain_verdicts import simulated_indicators
from tapelab.chain.boosting import fit
from tapelab.chain.card import write_card
from tapelab.chain.forecast import forecast
from tapelab.chain.params import Simulation
from tapelab.chain.search import TABLE_1, Choice
from tapelab.chain.spans import DAY, Span
from tapelab.errors import InputError


@pytest.fixture(scope="module")
def days():
    return simulated_indicators(Simulation(days=60, transactions_per_day=50))


def forecast_last(days, features, counted_from=None):
    first, last = days["date"][0], days["date"][-1]
    choice = Choice(hyperparameters=TABLE_1["full"], features=features)
    card = write_card("full", choice, days[:40], first, [first])
    return forecast(days, {"0": fit(days[:40], choice, 0)}, card, Span(last, last), counted_from or first)


def test_a_stale_social_series_is_refused_only_by_a_model_that_uses_it(days):
    stale = days.with_columns(tweets_change=pl.when(pl.int_range(pl.len()) < 57).then("tweets_change"))
    with pytest.raises(InputError, match=f"tweets_change: stale on .*last known on {days['date'][56]}; check --social"):
        forecast_last(stale, ["rsi", "tweets_change"])
    assert len(forecast_last(stale, ["rsi", "google_trends_change"]).forecasts) == 1


def test_every_missing_family_is_named(days):
    with pytest.raises(InputError, match=r"(?s)obv: missing.*--prices.*nodes, links: missing.*--transactions"):
        forecast_last(days.with_columns(obv=None, nodes=None, links=None), ["rsi", "obv", "nodes", "links"])


def test_a_shorter_chain_history_is_refused_only_for_the_ratio_of_addresses_seen(days):
    later = days["date"][0] + DAY
    with pytest.raises(InputError, match="active_ratio counts addresses from"):
        forecast_last(days, ["active_ratio"], counted_from=later)
    assert len(forecast_last(days, ["nodes"], counted_from=later).forecasts) == 1


def test_another_assets_outcomes_have_another_subject(days):
    one, other = (forecast_last(table, ["rsi"]) for table in (days, days.with_columns(pl.col("close") * 2)))
    assert set(one.outcomes["subject"]) == set(one.predictions["subject"]) != set(other.outcomes["subject"])
