"""What `score` covers, and the days scored earlier that it goes on from."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime, timedelta

import polars as pl
from pydantic import BaseModel

from tapelab.errors import InputError
from tapelab.extrema.card import ExtremaCard
from tapelab.extrema.features import needs_book
from tapelab.extrema.instruments import Instrument, Sessions
from tapelab.extrema.params import Score
from tapelab.extrema.rolls import Front, activity_rows, contract_of, front_contracts, root_of
from tapelab.extrema.rules import Terms
from tapelab.schemas.extrema import Activity
from tapelab.schemas.table import DataFrame
from tapelab.store.files import digest_of

LONGEST_BREAK = timedelta(days=4)  # a long weekend


class ScoredContract(BaseModel):
    front: Front
    after: datetime | None  # its last trade that is only warm-up
    rolled: bool  # a later contract has taken over, which closes the position


class Scope(BaseModel):
    contracts: list[ScoredContract]
    days: list[date]
    resumed: list[date]  # the trading days that came from the store, not from the input
    skipped: list[date]  # weekdays with no ticks, from the first of those to the first day scored
    book: bool
    terms: Terms
    trades_read: int


def with_the_models_product(params: Score, card: ExtremaCard) -> tuple[Score, Instrument]:
    """The product is the model's, unless the parameters name another."""
    if params.instrument == card.preset:  # naming it again must not undo the fee or hours that the model was given
        params = params.model_copy(update={"instrument": None})
    instrument = params.product(card.instrument)
    if not (params.instrument or params.root):
        params = params.model_copy(update={"instrument": card.preset, "root": card.root})
    return params, instrument


def memory_name(card_file: bytes, sessions: Sessions, parts: Iterable[str]) -> str:
    """The name under which a store keeps the ticks that one model has scored of one product.

    Users' stores hold these names, so any change to this text makes them forget the days that they have scored.
    """
    hours = " ".join(
        f"{name}={getattr(sessions, name)!r}" for name in ("tick_size", "exchange_timezone", "session_start")
    )
    product = sorted({root_of(contract_of(part)) or "" for part in parts})
    return digest_of(f"{digest_of(card_file)} {hours} {product}".encode())[:16]


def piece_name(part: str, activity: pl.DataFrame) -> str:
    """By its first trade, since files that are cut by trading day give each UTC day in two pieces."""
    return f"{contract_of(part)}/{activity['first'][0]:%Y%m%dT%H%M%S%f}"


def choose_days_to_score(
    incoming: Mapping[str, DataFrame[Activity]],
    remembered: Mapping[str, DataFrame[Activity]],
    card: ExtremaCard,
    instrument: Instrument,
    start: date | None,
    end: date | None,
) -> Scope:
    """`incoming` and `remembered` hold the `Activity` of each partition."""
    asked = front_contracts(incoming, card.rolls, start, end)
    _require_like_training(card, instrument, asked.book)
    history = {name: remembered[name] for name in _leading_up_to(activity_rows(incoming), remembered)}
    activity = {**history, **incoming}
    fronts = front_contracts(activity, card.rolls, end=end).fronts
    rows = activity_rows(activity).with_columns(
        new=pl.col("part").is_in(list(incoming)) & (pl.col("day") >= (start or date.min))
    )
    own = [rows.filter(pl.col("day").is_in(front.days), contract=front.contract) for front in fronts]
    contracts = [
        ScoredContract(front=front, after=part.filter(~pl.col("new"))["last"].max(), rolled=following is not None)
        for front, part, following in zip(fronts, own, [*own[1:], None], strict=True)
        if part["new"].any() or (following is not None and following["new"].all())
    ]
    if not contracts:
        raise InputError("--ticks has no trades of the front contract on the days to score.")
    days = pl.concat(own).filter("new")["day"].unique().sort().to_list()
    resumed = rows.filter(pl.col("part").is_in(list(history)))["day"].unique().sort().to_list()
    span = pl.date_range((resumed or days)[0], days[0], eager=True)
    fills = card.fills if asked.book else "through"
    return Scope(
        contracts=contracts,
        days=days,
        resumed=resumed,
        skipped=span.filter((span.dt.weekday() <= 5) & ~span.is_in(rows["day"].to_list())).to_list(),
        book=asked.book,
        terms=Terms(
            instrument=instrument, levels=card.levels, latency_ms=card.latency_ms, fills=fills, ladder=(fills,)
        ),
        trades_read=asked.trades_read,
    )


def _require_like_training(card: ExtremaCard, instrument: Instrument, book: bool) -> None:
    if instrument.tick_size != card.instrument.tick_size:
        raise InputError(
            f"The model is for a tick size of {card.instrument.tick_size:g}, not {instrument.tick_size:g}."
        )
    if not book and (missing := [name for name in card.fit.features if needs_book(name)]):
        raise InputError(f"The model uses {', '.join(missing)}, which need the book's sizes, and --ticks has none.")


def _leading_up_to(incoming: pl.DataFrame, remembered: Mapping[str, pl.DataFrame]) -> list[str]:
    """The partitions that run up to `incoming` with no long break. Of any that overlap, the latest is kept."""
    if not remembered:
        return []
    parts = activity_rows(remembered).group_by("part", "contract").agg(pl.col("first").min(), pl.col("last").max())
    opening = incoming["first"].sort()[0]
    # Ticks cannot be cut, and leaving such a partition out would leave a hole before the input.
    cut = parts.filter(pl.col("contract").is_in(incoming["contract"].to_list()), pl.col("first") < opening)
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
