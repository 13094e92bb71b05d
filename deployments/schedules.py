"""When each market is scored and retrained, and which day a scheduled run is for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from tapelab.extrema.instruments import PRESETS
from tapelab.markets.options import calendar_code

SCORE_AFTER = timedelta(hours=2)  # the close, in a market that keeps other hours than its study's usual one


@dataclass(frozen=True)
class Timetable:
    score: str | None = None  # cron
    retrain: str | None = None  # cron
    timezone: str = "UTC"
    day_ends: timedelta = timedelta(hours=24)  # after local midnight
    calendar: str | None = None  # of exchange_calendars
    open_ended: str = ""  # the input whose last day counts as whole if `end` names it

    def day_of(self, moment: datetime, open_only: bool = False) -> date:
        """The last day that had ended, so a schedule may be moved to any hour and a late run keeps its day."""
        day = (moment.astimezone(ZoneInfo(self.timezone)) - self.day_ends).date()
        while open_only and not self.is_open(day):
            day -= timedelta(1)
        return day

    def is_open(self, day: date) -> bool:
        from tapelab.markets.calendars import Calendar  # it loads pandas

        return self.calendar is None or Calendar(self.calendar).session(day) is not None

    def expects_scoring(self, day: date) -> bool:
        """With no calendar a scoring may be for any day, but only a weekday is missed."""
        return self.is_open(day) if self.calendar else day.weekday() < 5


TIMETABLES = {
    "bellwether": Timetable("0 22 * * 1-5", "0 6 1 * *", "America/New_York", timedelta(hours=16), "XNYS"),
    "extrema": Timetable("30 16 * * 1-5", "0 6 * * 6", "America/Chicago", timedelta(hours=16)),
    "chain": Timetable("30 0 * * *", "0 6 * * 1", calendar="24/7", open_ended="transactions"),
}
# Crons in UTC. AWS publishes a day at about 01:45 on the next, and chain/score waits for it until 04:30.
FETCH_SCHEDULES = {"ethereum-aws": "0 2-4 * * *"}


def timetable_of(study: str, calendar: str | None = None) -> Timetable:
    """The study's usual one, moved to the calendar's hours. A study without one is deployed with no schedules."""
    usual = TIMETABLES.get(study, Timetable())
    if calendar in (None, usual.calendar):
        return usual
    from tapelab.markets.calendars import Calendar

    market = Calendar(str(calendar))
    if market.timezone == usual.timezone:
        return replace(usual, calendar=calendar)
    days = market.trading_days(date(2025, 1, 1), date(2025, 1, 31))
    closes = [datetime.fromtimestamp(market.session(day).closes / 1e9, ZoneInfo(market.timezone)) for day in days]  # type: ignore[union-attr]
    day_ends = max(
        close.replace(tzinfo=None) - datetime.combine(day, time()) for day, close in zip(days, closes, strict=True)
    )
    scorings = [datetime.combine(day, time()) + day_ends + SCORE_AFTER for day in days]
    weekdays = ",".join(sorted({f"{moment:%w}" for moment in scorings}))
    cron = f"{scorings[0].minute} {scorings[0].hour} * * {weekdays}"
    return replace(usual, score=usual.score and cron, timezone=market.timezone, day_ends=day_ends, calendar=calendar)


def calendar_in(parameters: Mapping[str, Any]) -> str | None:
    """The calendar that a run's parameters name, or that their instrument keeps. An unknown name counts as none."""
    try:
        return calendar_code(parameters["calendar"])
    except (KeyError, ValueError, AttributeError):
        product = PRESETS.get(str(parameters.get("instrument")).upper())
        return product.exchange.calendar if product else None
