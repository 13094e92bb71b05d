"""The ticks that a scoring works on: its input's, and those that the store kept from earlier scorings."""

from collections.abc import Mapping
from typing import NamedTuple

from tapelab.engine.arguments import load
from tapelab.engine.recorder import Kept, Recorder
from tapelab.extrema.instruments import Sessions
from tapelab.extrema.pieces import Piece, hours_of, replaced
from tapelab.extrema.record import ticks_of_format_1
from tapelab.extrema.rolls import contract_of
from tapelab.extrema.ticks import TicksOfDay
from tapelab.tasks import extrema as steps

Held = dict[str, tuple[Piece, Kept]]  # by the piece's name


class Memory(NamedTuple):
    held: Held  # what the input leaves standing
    adopted: Held  # the part of it that an older format held, and which is to be kept from now on
    dropped: list[str]


def cut_into_pieces(days: Mapping[str, TicksOfDay], sessions: Sessions) -> Held:
    cut = [
        steps.cut_by_trading_day(day.ticks, day.activity, contract_of(part), sessions)
        for part, day in days.items()
        if len(day.activity)
    ]
    return {
        piece.name: (piece, Kept(piece.day, piece.model_dump(mode="json"), {"ticks": one.ticks[piece.name]}))
        for one in cut
        for piece in load(one.pieces, list[Piece])
    }


def recall_pieces(recorder: Recorder, incoming: Held, card_file: bytes, sessions: Sessions) -> Memory:
    """Ticks that were made with another tick size or other hours stay in the store, and are not used."""
    held: Held = {name: (Piece(**kept.about), kept) for name, kept in recorder.kept().items()}
    adopted: Held = {}
    if not recorder.record.history.ever_kept:
        old = ticks_of_format_1(recorder.store, card_file, sessions, {piece.contract for piece, _ in incoming.values()})
        days = {part: TicksOfDay(*map(recorder.promise, tables)) for part, tables in old.items()}
        for name, one in cut_into_pieces(days, sessions).items():  # oldest first, so a later one corrects an earlier
            overlapped = [other for other, (piece, _) in adopted.items() if piece.overlaps(one[0])]
            adopted = {other: adopted[other] for other in adopted if other not in overlapped} | {name: one}
        held = adopted
    gone = set(replaced([piece for piece, _ in held.values()], [piece for piece, _ in incoming.values()]))
    standing = {name: one for name, one in held.items() if name not in gone and one[0].hours == hours_of(sessions)}
    return Memory(standing, {name: adopted[name] for name in adopted.keys() - gone}, sorted(gone - adopted.keys()))
