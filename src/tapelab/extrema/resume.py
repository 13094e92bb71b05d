"""What `score` covers, and the days scored earlier that it goes on from."""

from collections.abc import Mapping
from datetime import date, datetime, timedelta

import polars as pl
from pydantic import BaseModel

from tapelab.errors import InputError
from tapelab.extrema.card import Card
from tapelab.extrema.features import needs_book
from tapelab.extrema.instruments import Instrument
from tapelab.extrema.rolls import Front, activity_rows, contract_of, front_contracts
from tapelab.extrema.rules import RealFills

LONGEST_BREAK = timedelta(days=4)  # a long weekend


class Scored(BaseModel):
    front: Front
    after: datetime | None  # its last trade that is only warm-up
    rolled: bool  # a later contract has taken over, which closes the position


class Scope(BaseModel):
    contracts: list[Scored]
    days: list[date]
    resumed: list[date]  # the trading days that came from the store, not from the input
    skipped: list[date]  # weekdays with no ticks, from the first of those to the first day scored
    book: bool
    fills: RealFills
    trades_read: int


def piece_name(part: str, activity: pl.DataFrame) -> str:
    """By its first trade, since files that are cut by trading day give each UTC day in two pieces."""
    return f"{contract_of(part)}/{activity['first'][0]:%Y%m%dT%H%M%S%f}"


def scope(
    given: Mapping[str, pl.DataFrame],
    remembered: Mapping[str, pl.DataFrame],
    card: Card,
    instrument: Instrument,
    start: date | None,
    end: date | None,
) -> Scope:
    """`given` and `remembered` hold the `Activity` of each partition."""
    asked = front_contracts(given, card.rolls, start, end)
    _require_like_training(card, instrument, asked.book)
    history = {name: remembered[name] for name in _leading_up_to(activity_rows(given), remembered)}
    activity = {**history, **given}
    fronts = front_contracts(activity, card.rolls, end=end).fronts
    rows = activity_rows(activity).with_columns(
        new=pl.col("part").is_in(list(given)) & (pl.col("day") >= (start or date.min))
    )
    own = [rows.filter(pl.col("day").is_in(front.days), contract=front.contract) for front in fronts]
    contracts = [
        Scored(front=front, after=part.filter(~pl.col("new"))["last"].max(), rolled=following is not None)
        for front, part, following in zip(fronts, own, [*own[1:], None], strict=True)
        if part["new"].any() or (following is not None and following["new"].all())
    ]
    if not contracts:
        raise InputError("--ticks has no trades of the front contract on the days to score.")
    days = pl.concat(own).filter("new")["day"].unique().sort().to_list()
    resumed = rows.filter(pl.col("part").is_in(list(history)))["day"].unique().sort().to_list()
    span = pl.date_range((resumed or days)[0], days[0], eager=True)
    return Scope(
        contracts=contracts,
        days=days,
        resumed=resumed,
        skipped=span.filter((span.dt.weekday() <= 5) & ~span.is_in(rows["day"].to_list())).to_list(),
        book=asked.book,
        fills=card.fills if asked.book else "through",
        trades_read=asked.trades_read,
    )


def _require_like_training(card: Card, instrument: Instrument, book: bool) -> None:
    if instrument.tick_size != card.instrument.tick_size:
        raise InputError(
            f"The model is for a tick size of {card.instrument.tick_size:g}, not {instrument.tick_size:g}."
        )
    if not book and (missing := [name for name in card.fit.features if needs_book(name)]):
        raise InputError(f"The model uses {', '.join(missing)}, which need the book's sizes, and --ticks has none.")


def _leading_up_to(given: pl.DataFrame, remembered: Mapping[str, pl.DataFrame]) -> list[str]:
    """The partitions that run up to `given` with no long break. Of any that overlap, the latest is kept."""
    if not remembered:
        return []
    parts = activity_rows(remembered).group_by("part", "contract").agg(pl.col("first").min(), pl.col("last").max())
    opening = given["first"].sort()[0]
    # Ticks cannot be cut, and leaving such a partition out would leave a hole before the input.
    cut = parts.filter(pl.col("contract").is_in(given["contract"].to_list()), pl.col("first") < opening)
    if (cut := cut.filter(pl.col("last") >= opening).sort("first")).height:
        raise InputError(
            f"--ticks starts at {opening:%Y-%m-%d %H:%M:%S} UTC, inside ticks that were scored before. Give the input "
            f"from {cut['first'][0]:%Y-%m-%d %H:%M:%S} or after {cut['last'][0]:%Y-%m-%d %H:%M:%S}, or add --no-resume."
        )
    chain, reached, earliest = [], opening, dict[str, datetime]()
    for part, contract, first, last in parts.sort("last", "first", "part", descending=[True, False, False]).iter_rows():
        if last < reached - LONGEST_BREAK:
            break
        if last < earliest.get(contract, opening):
            chain.append(part)
            earliest[contract], reached = first, min(reached, first)
    return chain
