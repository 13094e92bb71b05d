"""Which days of the input are whole, and which are used."""

from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from tapelab.errors import InputError

DAY = timedelta(days=1)
LEAST_TRAINING_DAYS = 30


class Span(NamedTuple):
    """Both ends are included."""

    first: date = date.min
    last: date = date.max

    @classmethod
    def of(cls, first: date | None, last: date | None) -> "Span":
        """None leaves an end open."""
        return cls(first or date.min, last or date.max)

    def holds(self, day: date) -> bool:
        return self.first <= day <= self.last


class ChainDays(NamedTuple):
    """The days that have transactions."""

    before: list[date]  # the start: they only add to the addresses seen
    whole: list[date]
    unfinished: list[date]  # the input's last, or none

    @property
    def last_event(self) -> date | None:
        return max(self.whole + self.unfinished, default=None)

    @property
    def span(self) -> Span:
        return Span(self.whole[0], self.whole[-1]) if self.whole else Span(date.max, date.min)


def chain_days(given: Iterable[date], start: date | None, end: date | None, fetched: set[date]) -> ChainDays:
    """The last day is unfinished unless `end` names it, or it is among those that were `fetched` whole."""
    days = sorted(given)
    unfinished = [day for day in days[-1:] if day != end and day not in fetched]
    used = list(filter(Span.of(start, end).holds, days))
    return ChainDays(
        before=[day for day in days if start and day < start and day not in unfinished],
        whole=[day for day in used if day not in unfinished],
        unfinished=[day for day in used if day in unfinished],
    )


def into_blocks(days: list[str]) -> list[list[str]]:
    """A block for each binary digit of the count: 13 days are 8 + 4 + 1. A new day seldom changes a large block."""
    ends = {len(days) >> digit << digit for digit in range(len(days).bit_length() + 1)}
    return [days[first:end] for first, end in pairwise(sorted(ends))]


def closed_candles(first: date, last: date) -> Span:
    """An exchange also lists the candle of the day in progress."""
    return Span(first, min(last, datetime.now(UTC).date() - DAY))


def longest_gap(days: Iterable[date]) -> tuple[int, date | None]:
    """The most days in a row that are missing, and the first of them."""
    gaps = (((later - day).days - 1, day + DAY) for day, later in pairwise(sorted(days)))
    return max(gaps, default=(0, None))


def days_to_forecast(start: date | None, end: date | None, candles: Span, chain: ChainDays) -> Span:
    """By default the latest whole day of any input, so that an input which lags is refused and not passed over."""
    last_candle = candles.last - DAY if candles.last in chain.unfinished else candles.last
    last = end or max([last_candle, *chain.whole])
    if last < candles.first:
        raise InputError(f"there is no day to forecast from by {last}: --prices begins on {candles.first}")
    if start and start > last:
        raise InputError(f"--start is {start}, but the input's last whole day is {last}")
    return Span(start or last, last)


def placebo_shifts(days: int, placebos: int) -> list[int]:
    """Even steps round the circle of days: with no signal, no step is special, not even 0, the true alignment."""
    return sorted({step * days // (placebos + 1) for step in range(1, placebos + 1)} - {0})


def models_to_fit(training_days: int, known: Mapping[str, int], test_days: int) -> list[str]:
    """`known` counts, for each model after the base one, the training days that have what it adds."""
    if training_days < LEAST_TRAINING_DAYS or not test_days:
        return []
    return ["base", *(model for model, days in known.items() if days >= LEAST_TRAINING_DAYS)]
