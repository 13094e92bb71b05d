"""The paper's sample (its section 2.2): which stock-days and trades count, and the quotes before each trade."""

from datetime import date, time
from functools import cache
from typing import NamedTuple

import exchange_calendars
import polars as pl

from tapelab.bellwether.matching import NBBO, VENUE_QUOTE, match_quotes, venue_codes
from tapelab.bellwether.stock_days import first_reason
from tapelab.schemas.bellwether import SampleCounts, Tape

OPEN, CLOSE = time(9, 30), time(16)
OFFICIAL_PRICES = ["Q", "M", "9"]  # sale conditions of the opening and closing reports, which repeat a print


class Sampled(NamedTuple):
    tape: pl.DataFrame
    counts: pl.DataFrame


def sample_day(trades: pl.DataFrame, quotes: pl.DataFrame | None, min_trades: int) -> Sampled:
    """A stock-day's kept trades with their quotes, and the number left out for each reason."""
    outcomes = trades.select(outcome=_outcome(closing_time(trades["time"][0].date()))).to_series()
    kept = trades.filter(outcomes == "kept")
    if kept.height < min_trades:
        outcomes = outcomes.replace("kept", f"its stock-day has under {min_trades:,} trades")
        kept = kept.clear()
    tape = kept.with_columns(venue=venue_codes(kept["venue"]))
    if quotes is None:
        tape = tape.with_columns(pl.lit(0).alias(name) for name in VENUE_QUOTE + NBBO)
    else:
        tape = tape.hstack(match_quotes(kept, quotes))
    return Sampled(Tape.build(tape), SampleCounts.build(outcomes.value_counts(name="trades").sort("outcome")))


def closing_time(day: date) -> time:
    return _early_closes(day.year).get(day, CLOSE)


@cache
def _early_closes(year: int) -> dict[date, time]:
    calendar = exchange_calendars.get_calendar("XNYS", start=f"{year}-01-01", end=f"{year}-12-31")
    return {day.date(): calendar.session_close(day).tz_convert(calendar.tz).time() for day in calendar.early_closes}


def _outcome(close: time) -> pl.Expr:
    reasons = {
        "outside market hours": ~pl.col("time").dt.time().is_between(OPEN, close, closed="left"),
        "cancelled or corrected": ~pl.col("correction").is_in([0, 1]),
        "no positive price and size": (pl.col("price") <= 0) | (pl.col("size") <= 0),
        "official opening or closing report": pl.col("conditions").str.contains_any(OFFICIAL_PRICES),
    }
    return first_reason(reasons)
