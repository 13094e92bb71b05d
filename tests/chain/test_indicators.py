"""Technical indicators against TA-Lib, social trends and the target by hand, and no look-ahead in any."""

from datetime import date, timedelta
from itertools import combinations

import numpy as np
import polars as pl
import pytest
import talib
from polars.testing import assert_frame_equal
from scipy.stats import pearsonr

from tapelab.chain.correlations import correlate_pairs
from tapelab.chain.indicators import join_indicators, split_train_and_test
from tapelab.chain.market import simulate_market
from tapelab.chain.social import social_trends
from tapelab.chain.spans import ChainDays, Span, chain_days, closed_candles, days_to_forecast
from tapelab.chain.technical import technical_indicators
from tapelab.schemas.chain import Indicators, NetworkDaily
from tapelab.schemas.inputs import Prices, Social
from tests.chain import references

DATES = pl.date_range(date(2020, 1, 1), date(2020, 12, 31), eager=True)
PRICES = simulate_market(DATES, 0, np.random.default_rng(0)).prices


def social(series, first, days, values, export="a.csv"):
    rows = [
        {"series": series, "export": export, "date": first + timedelta(days * n), "days": days, "value": value}
        for n, value in enumerate(values)
    ]
    return Social.build(rows)


def joined(prices, trends=None):
    return Indicators.validate(join_indicators(prices, trends, NetworkDaily.build([]), Span(), Span()))


def test_technical_indicators_equal_ta_lib_with_the_same_warm_up():
    expected, close = references.technical(PRICES.to_pandas()), PRICES["close"].to_numpy()
    found = technical_indicators(PRICES).drop("date")
    assert set(found.columns) == set(expected)
    for name, values in expected.items():
        np.testing.assert_allclose(found[name].to_numpy(), values, rtol=1e-8, atol=1e-8, err_msg=name)
    # TA-Lib's MACD starts its fast average later, and the difference dies away.
    for name, values in zip(("macd", "macd_signal"), talib.MACD(close), strict=False):
        np.testing.assert_allclose(found[name][150:], values[150:], atol=1e-6)


def test_closes_alone_leave_what_needs_more_null():
    closes = Prices.build(PRICES.with_columns(open=None, high=None, low=None, volume=None))
    empty = {column.name for column in technical_indicators(closes) if not column.count()}
    assert empty == {"price_trend", "price_range", "atr", "volume", "volume_change", "obv"}


def test_a_constant_price_and_no_volume_give_no_infinity():
    table = joined(PRICES.with_columns(open=1.0, high=1.0, low=1.0, close=1.0, volume=0.0))
    assert table["rsi"].count() == table["volume_change"].count() == 0
    assert set(table["outcome"].drop_nulls()) == {"flat"}


def test_the_outcome_is_the_next_calendar_days_move():
    closes = PRICES[[0, 1, 2, 3, 5]].with_columns(close=pl.Series([100.0, 101.1, 102.1, 101.0, 200.0]))
    assert joined(closes)["outcome"].to_list() == ["up", "flat", "down", None, None]


def test_earlier_prices_warm_up_and_a_later_one_gives_the_last_outcome():
    days = Span(DATES[200], DATES[210])
    table = join_indicators(PRICES, None, NetworkDaily.build([]), Span(), days)
    assert_frame_equal(table, joined(PRICES)[200:211])
    assert table["ema_99"].count() == table["outcome"].count() == 11


@pytest.mark.parametrize("days", [1, 20, 120, 300])
def test_later_days_change_no_earlier_indicator(days):
    rng = np.random.default_rng(1)
    trends = pl.concat(
        [social("tweets", DATES[0], 1, rng.integers(0, 9, 366)), social("google_trends", DATES[0], 7, rng.random(52))]
    )
    known = trends.filter(pl.col("date") + pl.duration(days="days") <= DATES[days])
    early, whole = joined(PRICES[:days], known), joined(PRICES, trends)[:days]
    assert_frame_equal(*(table.drop("next_return", "outcome") for table in (early, whole)), check_exact=True)


def test_a_daily_change_is_null_after_a_gap_or_a_zero():
    tweets = social("tweets", DATES[0], 1, [10, 15, 0, 4, 8, 6, 9]).filter(pl.col("date") != DATES[4])
    assert social_trends(tweets, DATES[:8])["tweets_change"].to_list() == [None, 50, -100, None, None, None, 50, None]


def test_a_week_applies_only_after_it_has_ended_and_for_one_week():
    changes = social_trends(social("google_trends", DATES[0], 7, [40, 50, 25]), DATES[:30])["google_trends_change"]
    assert changes.to_list() == [None] * 14 + [25] * 7 + [-50] * 7 + [None] * 2


def test_months_leave_no_day_uncovered():
    months = social("google_trends", DATES[0], 1, [10, 20, 10]).with_columns(
        date=pl.Series([date(2020, month, 1) for month in (1, 2, 3)]), days=pl.Series([31, 29, 31])
    )
    changes = social_trends(months, DATES[:121])["google_trends_change"]
    assert changes.to_list() == [None] * 60 + [100] * 31 + [-50] * 30


def test_exports_with_their_own_scales_are_never_compared():
    first = social("google_trends", DATES[0], 1, [50, 100, 50], export="z.csv")
    second = social("google_trends", DATES[1], 1, [10, 6, 12], export="a.csv")
    changes = social_trends(pl.concat([first, second]), DATES[:4])["google_trends_change"]
    assert changes.to_list() == [None, 100, -50, 100]


def test_the_test_span_is_the_last_22_percent_or_starts_where_it_is_told():
    table = joined(PRICES[:101])
    assert [len(part) for part in split_train_and_test(table, None)] == [78, 22]
    assert split_train_and_test(table, DATES[40]).test["date"][0] == DATES[40]


@pytest.mark.parametrize(
    ("end", "fetched", "whole", "unfinished"),
    [
        (None, [], [1, 2], [3]),
        (3, [], [1, 2, 3], []),
        (None, [3], [1, 2, 3], []),
        (2, [], [1, 2], []),
        (9, [], [1, 2], [3]),
    ],
)
def test_the_last_day_is_unfinished_unless_the_end_or_a_fetch_names_it(end, fetched, whole, unfinished):
    days = chain_days(DATES[:4], DATES[1], end and DATES[end], {DATES[day] for day in fetched})
    assert days == ([DATES[0]], DATES[whole].to_list(), [DATES[day] for day in unfinished])


def test_a_candle_that_has_not_closed_is_not_used():
    assert closed_candles(DATES[0], date.max).last < date.today() + timedelta(1)
    assert closed_candles(DATES[0], DATES[5]).last == DATES[5]


@pytest.mark.parametrize(("last_candle", "expected"), [(3, 4), (4, 4), (5, 4), (7, 7)])
def test_the_forecast_is_from_the_latest_whole_day_of_any_input(last_candle, expected):
    chain = ChainDays([], DATES[:5].to_list(), [DATES[5]])
    assert days_to_forecast(None, None, Span(DATES[0], DATES[last_candle]), chain) == (DATES[expected],) * 2


def test_correlations_of_levels_are_pearsons_and_those_of_changes_find_only_the_real_tie():
    rng = np.random.default_rng(0)
    walks = pl.DataFrame(rng.normal(size=(600, 20)).cumsum(axis=0)).select(pl.all().rolling_mean(7)).drop_nulls()
    walks = walks.with_columns(column_1=pl.col("column_0") + pl.col("column_1"))
    found = correlate_pairs(walks, list(combinations(walks.columns, 2)))
    for first, second, r, p_value in found.filter(of="levels").select("first", "second", "r", "p_value").rows():
        assert (r, p_value) == pytest.approx(tuple(pearsonr(walks[first], walks[second])), rel=1e-6)
    assert found.filter(of="levels")["significant"].mean() > 0.5
    assert found.filter("significant", of="changes").select("first", "second").rows() == [("column_0", "column_1")]


@pytest.mark.parametrize("size", range(5, 120, 8))
def test_changes_with_no_correlation_at_all_have_a_p_value_of_one(size):
    steps = pl.DataFrame({"a": [0] + [1, -1, 1, -1] * size, "b": [0] + [1, 1, -1, -1] * size})
    found = correlate_pairs(steps.select(pl.all().cum_sum()), [("a", "b")]).filter(of="changes")
    assert found.select("r", "p_value").row(0) == pytest.approx((0, 1))


def test_a_series_that_is_constant_but_for_rounding_is_correlated_with_nothing():
    ranges = PRICES.select("close", price_range=(pl.col("close") + 0.1) - (pl.col("close") - 0.1))
    assert ranges["price_range"].n_unique() > 1
    assert correlate_pairs(ranges, [("close", "price_range")]).is_empty()
