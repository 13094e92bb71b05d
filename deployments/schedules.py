"""When each study is scored and retrained, and which day a scheduled run is for."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo


@dataclass(frozen=True)
class Timetable:
    score: str | None = None  # cron
    retrain: str | None = None  # cron
    timezone: str = "UTC"
    day_ends: timedelta = timedelta(hours=24)  # after local midnight
    calendar: str | None = None  # of exchange_calendars
    open_ended: str = ""  # the input whose last day counts as whole if `end` names it

    def day_of(self, moment: datetime) -> date:
        """The last day that had ended, so a schedule may be moved to any hour and a late run keeps its day."""
        return (moment.astimezone(ZoneInfo(self.timezone)) - self.day_ends).date()

    def is_open(self, day: date) -> bool:
        if self.calendar is None:
            return True
        import exchange_calendars

        span = {"start": day - timedelta(days=14), "end": day + timedelta(days=14)}
        return bool(exchange_calendars.get_calendar(self.calendar, **span).is_session(day))


TIMETABLES = {
    "bellwether": Timetable("0 22 * * 1-5", "0 6 1 * *", "America/New_York", timedelta(hours=16), "XNYS"),
    "extrema": Timetable("30 16 * * 1-5", "0 6 * * 6", "America/Chicago", timedelta(hours=16)),
    "chain": Timetable("30 0 * * *", "0 6 * * 1", open_ended="transactions"),
}
# Crons in UTC. AWS publishes a day at about 01:45 on the next, and chain/score waits for it until 04:30.
FETCH_SCHEDULES = {"ethereum-aws": "0 2-4 * * *"}


def timetable_of(study: str) -> Timetable:
    """A study without one is deployed with no schedules."""
    return TIMETABLES.get(study, Timetable())
