"""The next day's forecast from a saved model, or a refusal that says what is missing."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import NamedTuple

import polars as pl

from tapelab.chain.card import ChainCard
from tapelab.chain.features import COLUMNS
from tapelab.chain.model import Model
from tapelab.chain.record import for_the_record, known_outcomes
from tapelab.chain.spans import DAY, Span, longest_gap
from tapelab.errors import InputError
from tapelab.own.code import Code
from tapelab.schemas.chain import Forecasts, Indicators
from tapelab.schemas.records import DirectionPredictions, Outcomes, ScoredDays
from tapelab.schemas.table import DataFrame

RECENT_DAYS = 21  # the longest plain window of a technical indicator
LEAST_RECENT_CANDLES = 19
PASSING_GAP = 7  # days; a longer gap than this, and than any in the model's run, is taken for a missing file
SAME_ASSET = 0.1  # the most that two sources' closes of one day differ, relative
OPTIONS = {"technical": "--prices", "social": "--social", "network": "--transactions", "own": "--extra and --features"}


class Forecast(NamedTuple):
    forecasts: DataFrame[Forecasts]
    days: DataFrame[ScoredDays]  # this and the next two are for the record
    predictions: DataFrame[DirectionPredictions]
    outcomes: DataFrame[Outcomes]


def forecast(
    indicators: DataFrame[Indicators],
    saved: Mapping[str, bytes],
    days: Span,
    counted: list[date],
    later_days: Sequence[date] = (),
    classifier: Code | None = None,
) -> Forecast:
    """From the close of each of `days`. `indicators` begin with the first candle that the model's run had.

    `counted` are the days whose addresses count as seen. `later_days` were forecast before, from these days' input as
    it was then, so the record gets them again where this input allows.
    """
    model = Model.load(saved).with_classifier(classifier)
    card, counted = model.card, [day for day in counted if day <= days.last]
    faults = (
        _history_faults(indicators, card, min(counted, default=None))
        or _own_faults(indicators, card)
        or _day_faults(indicators, card, days)
        or _gap_faults(indicators.filter(pl.col("date") <= days.last)["date"], counted, card)
    )
    if faults:
        raise InputError("The model cannot forecast from this input:\n" + "\n".join(f"- {fault}" for fault in faults))
    asked = pl.col("date").is_between(*days)
    again = [day for day in later_days if not _day_faults(indicators, card, Span(day, day))]
    predictions = for_the_record(model, indicators, asked | pl.col("date").is_in(again))
    forecasts = Forecasts.build(model.predict(indicators.filter(asked)))
    return Forecast(forecasts, ScoredDays.build(predictions), predictions, known_outcomes(card, indicators))


def _history_faults(indicators: pl.DataFrame, card: ChainCard, first_address: date | None) -> list[str]:
    faults = []
    if card.first_price not in indicators["date"]:
        faults.append(f"its running averages and totals start on {card.first_price}; give --prices from that day")
    if card.counts_addresses and first_address != card.first_address:
        faults.append(f"active_ratio counts addresses from {card.first_address}; give --transactions from that day")
    for close in indicators.filter(date=card.trained_through)["close"]:
        if abs(close / card.close - 1) > SAME_ASSET:
            faults.append(
                f"--prices closes at {close:g} on {card.trained_through}, and its run's at {card.close:g}; "
                "give the same asset in the same currency"
            )
    return faults


def _own_faults(indicators: pl.DataFrame, card: ChainCard) -> list[str]:
    """A function can be unchanged and still give other values, as when its table is in other units."""
    needed = {name: column for name, column in card.own_columns.items() if name in card.features}
    if absent := [name for name in needed if name not in indicators.columns]:
        return [f"it needs your own {', '.join(absent)}; give the {OPTIONS['own']} of its run"]
    return [
        f"{name} is {value:g} on {card.trained_through}, and was {column.value:g} in its run; check {OPTIONS['own']}"
        for name, column in needed.items()
        for value in indicators.filter(date=card.trained_through)[name].drop_nulls()
        if column.value is not None and abs(value - column.value) > column.spread
    ]


def _gap_faults(candles: Iterable[date], counted: list[date], card: ChainCard) -> list[str]:
    """A running total never recovers the days that it missed."""
    needed = {"--prices": (candles, card.price_gap)}
    if card.counts_addresses:
        needed["--transactions"] = (counted, card.chain_gap)
    faults = []
    for option, (days, in_run) in needed.items():
        missing, first = longest_gap(days)
        if missing > max(in_run, PASSING_GAP):
            faults.append(f"{option} lacks the {missing} days from {first}; give them, or train again without them")
    return faults


def _day_faults(indicators: pl.DataFrame, card: ChainCard, days: Span) -> list[str]:
    """Those of the latest day that has any."""
    for day in pl.date_range(*days, eager=True).reverse():
        recent = indicators.filter(pl.col("date").is_between(day - (RECENT_DAYS - 1) * DAY, day))
        row = recent.filter(date=day)
        if row.is_empty():
            last = _last_before(day, indicators)
            return [f"--prices has no closed candle for {day}; the last before it is {last}, which --end can name"]
        faults = [fault for family in OPTIONS if (fault := _missing(indicators, row, family, card))]
        if len(recent) < LEAST_RECENT_CANDLES:
            faults.append(f"--prices has only {len(recent)} of the {RECENT_DAYS} days to {day}, so averages are stale")
        if faults:
            return faults
    return []


def _missing(indicators: pl.DataFrame, row: pl.DataFrame, family: str, card: ChainCard) -> str | None:
    steady = [name for name, column in card.own_columns.items() if not column.has_gaps]
    missing = [name for name in COLUMNS.get(family, steady) if name in card.features and row[name].item() is None]
    if not missing:
        return None
    day = row["date"].item()
    last = _last_before(day, indicators.drop_nulls(missing))
    state = f"stale on {day}, last known on {last}" if last else f"missing on {day}"
    return f"{', '.join(missing)}: {state}; check {OPTIONS[family]}, or name another day with --end"


def _last_before(day: date, indicators: pl.DataFrame) -> date | None:
    return indicators.filter(pl.col("date") < day).select(pl.max("date")).item()
