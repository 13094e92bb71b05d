"""A market's trading days and hours, from exchange_calendars."""

from dataclasses import dataclass
from datetime import date, time, timedelta
from functools import cache
from statistics import mode
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from tapelab.errors import InputError

if TYPE_CHECKING:
    from exchange_calendars import ExchangeCalendar

# pandas, on which the calendars are built, works out holidays for these years only.
FIRST_DAY, LAST_DAY = date(1970, 1, 1), date(2200, 12, 31)


@dataclass(frozen=True)
class Session:
    """The hours of one trading day, in nanoseconds since 1970 in UTC. With no break, its two times are the close."""

    opens: int
    break_starts: int
    break_ends: int
    closes: int

    def is_open(self, moments: np.ndarray) -> np.ndarray:
        """Whether the market trades at each moment. A period includes its first instant and not its last."""
        before_break = (moments >= self.opens) & (moments < self.break_starts)
        return before_break | ((moments >= self.break_ends) & (moments < self.closes))

    def elapsed(self, moments: np.ndarray) -> np.ndarray:
        """The nanoseconds of trading from the open to each moment. This clock stands still during the break."""
        return moments - self.opens - (np.clip(moments, self.break_starts, self.break_ends) - self.break_starts)

    def moments(self, elapsed: np.ndarray) -> np.ndarray:
        """The moments at which so many nanoseconds of trading have passed. This undoes `elapsed`."""
        after_break = self.opens + elapsed >= self.break_starts
        return self.opens + elapsed + after_break * (self.break_ends - self.break_starts)

    @property
    def length(self) -> int:
        """The nanoseconds of trading in the day."""
        return self.closes - self.opens - (self.break_ends - self.break_starts)


@dataclass(frozen=True)
class Calendar:
    """The calendar with a code such as XNYS, XETR or 24/7, which `options.calendar_code` has checked."""

    code: str

    @property
    def timezone(self) -> str:
        return str(_rules(self.code).tz)

    @property
    def day_starts(self) -> time:
        """When a trading day begins: at midnight, or at its open if that is on the evening before, as at CME."""
        rules = _rules(self.code)
        return rules.open_times[-1][1] if rules.open_offset < 0 else time(0)

    def session(self, day: date) -> Session | None:
        """A day's hours, or None if the market is closed all day."""
        first, last = _bounds(self.code)
        if not first <= day <= last:
            raise InputError(f"--calendar {self.code} knows the days from {first} to {last}, and not {day}")
        return _sessions(self.code, day.year).get(day)

    def usual_length(self, year: int) -> int:
        """The nanoseconds of trading in most of a year's days."""
        return _usual_length(self.code, year)

    def trading_days(self, first: date, last: date) -> list[date]:
        """The days on which the market opens, from `first` to `last` inclusive."""
        days = (first + timedelta(days=offset) for offset in range((last - first).days + 1))
        return [day for day in days if self.session(day)]

    def on_or_after(self, day: date) -> date:
        """The day itself if the market opens on it, and otherwise the next day on which it does."""
        while self.session(day) is None:
            day += timedelta(days=1)
        return day

    def dates_of(self, moments: pl.Series, day_starts: time | None = None) -> pl.Series:
        """The local date of each moment, whether or not the market opens on it. The moments have a time zone.

        A `day_starts` other than midnight begins the next date. By default it is the calendar's own.
        """
        starts = self.day_starts if day_starts is None else day_starts
        early = -timedelta(hours=starts.hour, minutes=starts.minute, seconds=starts.second) % timedelta(days=1)
        return (moments.dt.convert_time_zone(self.timezone).dt.replace_time_zone(None) + early).dt.date()

    def trading_days_of(self, moments: pl.Series, day_starts: time | None = None) -> pl.Series:
        """The trading day that each moment belongs to, so that Friday's night session is part of Monday."""
        return self.rolled_forward(self.dates_of(moments, day_starts))

    def rolled_forward(self, dates: pl.Series) -> pl.Series:
        """Each date, with those on which the market is closed replaced by its next trading day."""
        distinct = dates.drop_nulls().unique()
        return dates.replace(distinct, pl.Series([self.on_or_after(day) for day in distinct], dtype=pl.Date))


def _load(code: str, first: date, last: date) -> "ExchangeCalendar":
    import exchange_calendars  # it loads pandas, which the readers of other kinds of input do not need

    return exchange_calendars.get_calendar(code, start=first, end=last)


@cache
def _rules(code: str) -> "ExchangeCalendar":
    """The calendar over a few weeks that every calendar covers, for what does not depend on the day."""
    return _load(code, date(2024, 3, 1), date(2024, 3, 31))


@cache
def _bounds(code: str) -> tuple[date, date]:
    first, last = _rules(code).bound_min(), _rules(code).bound_max()
    return max(first.date(), FIRST_DAY) if first else FIRST_DAY, last.date() if last else LAST_DAY


@cache
def _sessions(code: str, year: int) -> dict[date, Session]:
    first, last = _bounds(code)
    schedule = _load(code, max(first, date(year, 1, 1)), min(last, date(year, 12, 31))).schedule
    hours = schedule.fillna(dict.fromkeys(["break_start", "break_end"], schedule["close"]))
    return {day.date(): Session(*(moment.value for moment in moments)) for day, *moments in hours.itertuples()}


@cache
def _usual_length(code: str, year: int) -> int:
    return mode(session.length for session in _sessions(code, year).values())
