"""The ticks that a scoring works on: its input's, and those that the store kept from earlier scorings."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any, NamedTuple

from tapelab.engine.arguments import load
from tapelab.engine.recorder import Kept, Recorder
from tapelab.extrema.instruments import Sessions
from tapelab.extrema.pieces import Piece, hours_of, replaced
from tapelab.extrema.record import ticks_of_format_1
from tapelab.extrema.rolls import contract_of
from tapelab.flows.extrema.market import Day
from tapelab.schemas.orders import RestingOrders
from tapelab.schemas.table import DataFrame
from tapelab.tasks import extrema as steps

Held = dict[str, tuple[Piece, Kept]]  # by the piece's name
OLDEST_BOOK = timedelta(days=5)  # a long weekend


class Memory(NamedTuple):
    held: Held  # what the input leaves standing
    adopted: Held  # the part of it that an older format held, and which is to be kept from now on
    dropped: list[str]


def cut_into_pieces(days: Mapping[str, Day], sessions: Sessions) -> Held:
    """Of order events, a piece also keeps its part of the log, and a partition's last piece the book at its end."""
    traded = {part: day for part, day in days.items() if len(day.activity)}
    cut = {
        part: steps.cut_by_trading_day(day.ticks, day.activity, contract_of(part), sessions)
        for part, day in traded.items()
    }
    logs = {part: steps.cut_log(day.log, cut[part].pieces) for part, day in traded.items() if day.log is not None}
    held: Held = {}
    for part, one in cut.items():
        for piece in (pieces := load(one.pieces, list[Piece])):
            tables: dict[str, Any] = {"ticks": one.ticks[piece.name]}
            if part in logs:
                piece.by_order = True
                tables |= {"log": logs[part][piece.name]} | ({"book": days[part].book} if piece is pieces[-1] else {})
            held[piece.name] = piece, Kept(piece.day, piece.model_dump(mode="json"), tables)
    return held


def opening_books(recorder: Recorder, incoming: Held) -> dict[str, DataFrame[RestingOrders]]:
    """For each contract of the input, the resting orders that were kept from the days just before it."""
    kept = sorted(((Piece(**one.about), one.tables) for one in recorder.kept().values()), key=lambda one: one[0].last)
    books = {}
    for contract in {piece.contract for piece, _ in incoming.values()}:
        first = min(piece.first for piece, _ in incoming.values() if piece.contract == contract)
        before = [(piece, tables) for piece, tables in kept if piece.contract == contract and piece.last < first]
        if before and "book" in before[-1][1] and first - before[-1][0].last < OLDEST_BOOK:
            books[contract] = before[-1][1]["book"]
    return books


def recall_pieces(recorder: Recorder, incoming: Held, card_file: bytes, sessions: Sessions) -> Memory:
    """Ticks that were made with another tick size or other hours stay in the store, and are not used."""
    held: Held = {name: (Piece(**kept.about), kept) for name, kept in recorder.kept().items()}
    adopted: Held = {}
    if not recorder.record.history.ever_kept:
        old = ticks_of_format_1(recorder.store, card_file, sessions, {piece.contract for piece, _ in incoming.values()})
        days = {part: Day(*map(recorder.promise, tables)) for part, tables in old.items()}
        for name, one in cut_into_pieces(days, sessions).items():  # oldest first, so a later one corrects an earlier
            overlapped = [other for other, (piece, _) in adopted.items() if piece.overlaps(one[0])]
            adopted = {other: adopted[other] for other in adopted if other not in overlapped} | {name: one}
        held = adopted
    gone = set(replaced([piece for piece, _ in held.values()], [piece for piece, _ in incoming.values()]))
    standing = {name: one for name, one in held.items() if name not in gone and one[0].hours == hours_of(sessions)}
    return Memory(standing, {name: adopted[name] for name in adopted.keys() - gone}, sorted(gone - adopted.keys()))
