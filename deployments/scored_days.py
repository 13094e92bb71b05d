"""Which of a market's latest trading days were scored in time, which late, and which not at all."""

from collections.abc import Collection
from datetime import date, timedelta
from typing import Literal

import polars as pl

from tapelab.deployments.schedules import Timetable

DAYS_SHOWN = 42  # of the calendar
DayState = Literal["scored", "late", "due", "missing"]


def states_of_days(
    daily: pl.DataFrame, timetable: Timetable, scheduled: Collection[date], due: Collection[date], upcoming: date | None
) -> dict[date, DayState]:
    """The days of the last six weeks, from the first that was scored or scheduled to the last that should be by now.

    `daily` holds the record's sums. Runs that have ended were `scheduled` for some days, and those that should have
    ended are `due` for others. A day is late if none of its predictions was recorded within a day.
    """
    sums = daily.group_by("day").agg(late=(pl.sum("predictions") > 0) & (pl.sum("live") == 0))
    states: dict[date, DayState] = dict.fromkeys(due, "due")
    states |= {day: "late" if late else "scored" for day, late in sums.iter_rows()}
    if not (known := [*states, *scheduled]):
        return {}
    last = max([*known, *([upcoming - timedelta(1)] if upcoming else [])])
    days = [day for back in reversed(range(DAYS_SHOWN)) if (day := last - timedelta(back)) >= min(known)]
    return {day: states.get(day, "missing") for day in days if day in states or timetable.expects_scoring(day)}
