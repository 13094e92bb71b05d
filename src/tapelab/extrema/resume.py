"""What `score` covers: the days of its input, among those that the store kept from earlier scorings."""

from collections.abc import Collection, Iterable
from datetime import date, datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from pydantic import BaseModel

from tapelab.errors import InputError
from tapelab.extrema.card import ExtremaCard
from tapelab.extrema.features import needs_book
from tapelab.extrema.instruments import Instrument
from tapelab.extrema.params import Score, product_named
from tapelab.extrema.pieces import Piece
from tapelab.extrema.rolls import front_contracts
from tapelab.extrema.rules import RealFills, Terms, default_fills
from tapelab.schemas.extrema import Activity
from tapelab.schemas.table import DataFrame

LONGEST_BREAK = timedelta(days=14)  # longer than any exchange's holidays; nothing is carried over more


class Stretch(NamedTuple):
    """A contract's days as the front one, with no long break. A position is closed at its end if another follows."""

    contract: str
    pieces: dict[date, list[Piece]]  # in time order


class Scope(BaseModel):
    """The input's own days, which the scoring's tables and report are about."""

    days: list[date]
    after: datetime | None  # the last trade before them, if there is one to go on from
    before: datetime | None  # the first trade after them, if later days were scored earlier
    days_resumed: int  # that came from the store, and lead up to them
    skipped: list[date]  # weekdays with no ticks, in the two weeks before them
    joined: list[date]  # those of them that also have ticks from an earlier scoring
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


def other_product(params: Score, card: ExtremaCard) -> str | None:
    """The product that the parameters name, if it is not the model's."""
    named = product_named(params)
    return None if named in (card.preset, (card.root or "").upper()) else named


def plan_scoring(
    incoming: list[Piece], kept: list[Piece], card: ExtremaCard, instrument: Instrument, params: Score
) -> tuple[Scope, list[Stretch]]:
    """The stretches are all that the input can change: those from its first day on, and one that it ends."""
    asked = front_contracts(_activity(incoming), card.rolls, params.start, params.end)
    _require_like_training(card, instrument, asked.book)
    new = [piece for piece in incoming if (params.start or piece.day) <= piece.day <= (params.end or piece.day)]
    warm_up = [piece for piece in incoming if params.start and piece.day < params.start]
    every = sorted([*kept, *warm_up, *new], key=lambda piece: (piece.day, piece.first))
    stretches = _stretches(every, card)
    fronts = [piece for stretch in stretches for pieces in stretch.pieces.values() for piece in pieces]
    names = {piece.name for piece in new}
    if not (places := [place for place, piece in enumerate(fronts) if piece.name in names]):
        raise InputError("--ticks has no trades of the front contract on the days to score.")

    days = sorted({fronts[place].day for place in places})
    earlier, later = _without_a_break(fronts[: places[0] + 1])[:-1], fronts[places[-1] + 1 :]
    stored = {piece.name for piece in kept}
    traded, recent = {piece.day for piece in every}, (days[0] - timedelta(back) for back in range(14, 0, -1))
    opened = sum(min(stretch.pieces) < min(piece.day for piece in new) for stretch in stretches)
    stretches = stretches[max(opened - 1, 0) :]
    fills = _fills(params, card, asked.book, stretches)
    scope = Scope(
        days=days,
        after=earlier[-1].last if earlier else None,
        before=later[0].first if later else None,
        days_resumed=len({piece.day for piece in earlier if piece.name in stored}),
        skipped=[day for day in recent if earlier and earlier[0].day < day and day.weekday() < 5 and day not in traded],
        joined=sorted({piece.day for piece in fronts if piece.name in stored} & set(days)),
        book=asked.book,
        terms=Terms(
            instrument=instrument,
            levels=card.levels,
            latency_ms=card.latency_ms,
            fills=fills,
            ladder=(fills,),
            strategy=card.strategy,
        ),
        trades_read=asked.trades_read,
    )
    return scope, stretches


def _fills(params: Score, card: ExtremaCard, book: bool, stretches: list[Stretch]) -> RealFills:
    """Exact fills need every day that is replayed to have come order by order. Without them the model's own stand."""
    by_order = all(piece.by_order for stretch in stretches for day in stretch.pieces.values() for piece in day)
    as_tested: RealFills | None = "through" if card.fills == "through" and not by_order else None
    return default_fills(book, params.fills or as_tested, by_order)


def _activity(pieces: Iterable[Piece]) -> dict[str, DataFrame[Activity]]:
    """A table for each contract, named as a partition of it."""
    by_contract: dict[str, list[dict]] = {}
    for piece in pieces:
        by_contract.setdefault(f"{piece.contract}/", []).append(vars(piece))
    return {name: Activity.build(rows) for name, rows in by_contract.items()} or {"/": Activity.build([])}


def _stretches(pieces: Collection[Piece], card: ExtremaCard) -> list[Stretch]:
    front_on = {
        day: front.contract for front in front_contracts(_activity(pieces), card.rolls).fronts for day in front.days
    }
    stretches: list[Stretch] = []
    last = date.min
    for piece in pieces:
        if front_on.get(piece.day) == piece.contract:
            if not stretches or stretches[-1].contract != piece.contract or piece.day - last > LONGEST_BREAK:
                stretches.append(Stretch(piece.contract, {}))
            stretches[-1].pieces.setdefault(last := piece.day, []).append(piece)
    return stretches


def _without_a_break(pieces: list[Piece]) -> list[Piece]:
    """Those since the last long break."""
    starts = [place for place, (one, after) in enumerate(pairwise(pieces), 1) if after.day - one.day > LONGEST_BREAK]
    return pieces[max(starts, default=0) :]


def _require_like_training(card: ExtremaCard, instrument: Instrument, book: bool) -> None:
    if instrument.tick_size != card.instrument.tick_size:
        raise InputError(
            f"The model is for a tick size of {card.instrument.tick_size:g}, not {instrument.tick_size:g}."
        )
    if not book and (missing := [name for name in card.fit.features if needs_book(name)]):
        raise InputError(f"The model uses {', '.join(missing)}, which need the book's sizes, and --ticks has none.")
    if not book and card.own_features and card.fills != "through":
        raise InputError("The model's own features were made from ticks with the book's sizes, and --ticks has none.")
