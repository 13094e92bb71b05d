"""The pieces in which a store keeps a market's ticks, and which of them a new input replaces."""

from collections.abc import Collection, Mapping
from datetime import date, datetime
from itertools import pairwise
from typing import NamedTuple

import polars as pl
from pydantic import BaseModel

from tapelab.errors import InputError
from tapelab.extrema.instruments import Sessions
from tapelab.schemas.extrema import Activity, DayTicks
from tapelab.schemas.orders import QueueLog
from tapelab.schemas.table import DataFrame


class Piece(BaseModel):
    """One contract's trades within one trading day and one UTC day, so files may be cut by either."""

    contract: str
    day: date
    first: datetime
    last: datetime
    trades: int
    volume: float
    with_book: int
    price: float  # the median, in points
    hours: str  # the rules by which its trades became ticks
    by_order: bool = False  # it came from order events

    @property
    def name(self) -> str:
        return f"{self.contract}/{self.first:%Y%m%dT%H%M%S%f}"

    def overlaps(self, other: "Piece") -> bool:
        """Two files that are cut within one timestamp do not."""
        in_time = self.first == other.first or (self.first < other.last and other.first < self.last)
        return self.contract == other.contract and in_time


class Pieces(NamedTuple):
    pieces: list[Piece]
    ticks: Mapping[str, DataFrame[DayTicks]]  # by the piece's name


def hours_of(sessions: Sessions) -> str:
    return f"{sessions.tick_size} {sessions.exchange_timezone} {sessions.session_start}"


def cut_by_trading_day(
    ticks: DataFrame[DayTicks], activity: DataFrame[Activity], contract: str, sessions: Sessions
) -> Pieces:
    """Changes of the book on a trading day that has no trade here go with the nearest day that has one."""
    pieces, by_name, days = [], {}, activity["day"]
    place = (days.search_sorted(ticks["day"], "right").cast(pl.Int64) - 1).clip(0)
    for number, about in enumerate(activity.iter_rows(named=True)):
        own = DayTicks.typed(ticks.filter(place == number))
        price = own.select(pl.median("price") * sessions.tick_size).item()
        pieces.append(Piece(**about, contract=contract, price=price, hours=hours_of(sessions)))
        by_name[pieces[-1].name] = own
    return Pieces(pieces, by_name)


def cut_log(log: DataFrame[QueueLog], pieces: list[Piece]) -> Mapping[str, DataFrame[QueueLog]]:
    """Each piece's rows run to its last trade, and the last piece's to the end."""
    ends = [log.select((pl.col("time") <= piece.last).sum()).item() for piece in pieces[:-1]]
    spans = pairwise([0, *ends, log.height])
    return {piece.name: QueueLog.typed(log[start:end]) for piece, (start, end) in zip(pieces, spans, strict=True)}


def replaced(kept: Collection[Piece], incoming: Collection[Piece]) -> list[str]:
    """The names of the `kept` pieces that overlap the input in time. They are corrected by it, whole."""
    by_day: dict[tuple[str, date], list[Piece]] = {}
    for new in incoming:
        by_day.setdefault((new.contract, new.first.date()), []).append(new)
    names = []
    for old in kept:
        for new in by_day.get((old.contract, old.first.date()), []):
            if old.overlaps(new):
                _require_a_correction(old, new)
                names.append(old.name)
    return list(dict.fromkeys(names))


def _require_a_correction(old: Piece, new: Piece) -> None:
    """Input that shares only an edge with kept ticks may be the next file, and then the rest of them would be lost."""
    shared = min(old.last, new.last) - max(old.first, new.first)
    if 2 * shared < min(old.last - old.first, new.last - new.first):
        raise InputError(
            f"--ticks runs from {new.first:%Y-%m-%d %H:%M:%S} to {new.last:%H:%M:%S} UTC, which overlaps only an end "
            f"of the ticks that were scored before, from {old.first:%H:%M:%S} to {old.last:%H:%M:%S}. To add to them, "
            f"give both files together. To replace them, first run `tapelab record withdraw extrema {old.day}`."
        )
