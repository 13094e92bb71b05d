"""Calendars and currencies, against the hours and holidays that the exchanges publish."""

from datetime import date, datetime, time
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

from tapelab.errors import InputError
from tapelab.markets.calendars import Calendar
from tapelab.markets.currencies import currency_of, money
from tapelab.markets.options import calendar_code, currency_code

HOUR = 3600 * 10**9


def nanoseconds(zone, *stamps):
    return (
        np.array([int(datetime.fromisoformat(at).replace(tzinfo=ZoneInfo(zone)).timestamp()) for at in stamps]) * 10**9
    )


def moments(zone, *stamps):
    return pl.Series(nanoseconds(zone, *stamps)).cast(pl.Datetime("ns", "UTC"))


@pytest.mark.parametrize(
    ("code", "day", "hours"),
    [
        ("XNYS", date(2024, 7, 2), 6.5),
        ("XNYS", date(2024, 7, 3), 3.5),
        ("XETR", date(2024, 7, 4), 8.5),
        ("XTKS", date(2024, 11, 1), 5),
        ("XTKS", date(2024, 11, 5), 5.5),  # Tokyo's close moved to 15:30
        ("24/7", date(2024, 12, 25), 24),
    ],
)
def test_a_day_has_its_published_length(code, day, hours):
    assert Calendar(code).session(day).length == hours * HOUR


def test_the_clock_stands_still_over_lunch():
    session = Calendar("XTKS").session(date(2024, 3, 1))
    clock = ["08:59", "09:00", "11:29", "11:30", "12:29", "12:30", "14:00", "15:00"]
    at = nanoseconds("Asia/Tokyo", *(f"2024-03-01 {hour}" for hour in clock))
    assert session.is_open(at).tolist() == [False, True, True, False, False, True, True, False]
    assert (session.elapsed(at) / HOUR * 60).round().tolist() == [-1, 0, 149, 150, 150, 150, 240, 300]


def test_a_night_session_belongs_to_the_next_trading_day():
    at = ["2024-11-08 13:00", "2024-11-08 15:00", "2024-11-09 04:59", "2024-12-31 15:00"]
    days = Calendar("XTAI").trading_days_of(moments("Asia/Taipei", *at), time(15))
    assert days.to_list() == [date(2024, 11, 8), date(2024, 11, 11), date(2024, 11, 11), date(2025, 1, 2)]


def test_a_calendar_that_opens_in_the_evening_starts_its_day_then():
    at = moments("America/Chicago", "2024-03-10 17:00", "2024-03-11 15:59", "2024-03-11 17:00")
    assert Calendar("CMES").trading_days_of(at).to_list() == [date(2024, 3, 11), date(2024, 3, 11), date(2024, 3, 12)]


def test_holidays_are_no_trading_days():
    days = Calendar("XETR").trading_days(date(2024, 12, 23), date(2025, 1, 2))
    assert [day.day for day in days] == [23, 27, 30, 2]


def test_a_day_beyond_the_calendar_is_refused():
    with pytest.raises(InputError, match=r"--calendar XTKS knows the days from 1997-01-01 .* and not 1996-12-30"):
        Calendar("XTKS").session(date(1996, 12, 30))


def test_names_are_taken_in_any_case_and_by_alias():
    assert [calendar_code(name) for name in ("nasdaq", "xetr", "JPX", "24/7")] == ["XNYS", "XETR", "XTKS", "24/7"]
    assert currency_code("usdt") == "USDT"
    with pytest.raises(ValueError, match=r"'Frankfurt' is not a calendar; use one of .*XETR"):
        calendar_code("Frankfurt")
    with pytest.raises(ValueError, match="not a currency's code"):
        currency_code("<b>")


def test_money_is_written_in_its_currency():
    assert money(-1250.4, currency_of("XTAI")) == "−NT$1,250"
    assert money(4.2, currency_of("CMES"), 2) == "$4.20"
    assert money(-0.2, currency_of("XSWX")) == "CHF 0"
