"""Replaying a stretch of a contract's days, from the latest checkpoint that still holds."""

from datetime import date
from typing import TYPE_CHECKING, Any, NamedTuple

from tapelab.engine.arguments import load
from tapelab.engine.recorder import Recorder
from tapelab.extrema.card import ExtremaCard
from tapelab.extrema.checkpoints import Restart
from tapelab.extrema.resume import Scope, Stretch
from tapelab.flows.extrema import market
from tapelab.flows.extrema.kept_ticks import Held
from tapelab.flows.extrema.own import OwnCode
from tapelab.store.files import digest_of
from tapelab.tasks import extrema as steps

if TYPE_CHECKING:
    from tapelab.extrema.scoring import ScoredStretch

CHECKPOINTS = 2  # the last day's, for the next; and the one before, for the last day's correction or its next file


class Replayed(NamedTuple):
    scored: "ScoredStretch"
    whole_from: date  # the first day that it has every decision of


def replay(
    recorder: Recorder,
    saved: Any,
    card: ExtremaCard,
    code: OwnCode,
    scope: Scope,
    stretch: Stretch,
    held: Held,
    ended: bool,
) -> Replayed:
    """A user's own feature may remember any amount of the past, so a model that has one takes no checkpoint."""
    names, contract, terms = _checkpoint_names(stretch, held, scope), stretch.contract, scope.terms
    recalled = (recorder.recall(names[day]) for day in reversed(names) if day < scope.days[0])
    bases = next(filter(None, recalled), {})  # by the day that they were kept on, once the next two are taken out
    restart, waiting = load(bases.pop("restart"), Restart) if bases else None, bases.pop("waiting", None)
    days = [day for day in stretch.pieces if restart is None or day >= restart.read_from]
    tables = {piece.name: held[piece.name][1].tables for day in days for piece in stretch.pieces[day]}
    pieces = {name: one["ticks"] for name, one in tables.items()}
    logs = {name: one["log"] for name, one in tables.items() if terms.fills == "exact"}
    resumed = steps.resume_ticks(pieces, contract, terms.levels.approach, restart, waiting, bases)

    ticks, tick_size = resumed.ticks, terms.instrument.tick_size
    levels = steps.find_levels(ticks, contract, terms.levels, tick_size, resumed.since, resumed.waiting)
    outcomes, features = levels, steps.compute_features(ticks, levels, card.features, scope.book)
    if code.features and card.own_features:
        oriented, columns = card.features.oriented, card.own_features.columns
        features = steps.add_own_features(
            ticks, levels, features, code.features, contract, tick_size, oriented, columns, check=False
        ).features
    if terms.strategy == "crossing":
        outcomes = steps.follow_crossings(ticks, levels, terms.levels.stop)
        features = steps.add_headroom(ticks, outcomes, features, terms.levels.window)
    orders = market.simulate_orders({contract: ticks}, {contract: outcomes}, terms, {contract: logs})[contract]
    scored = steps.score_stretch(saved, outcomes, features, orders, resumed.numbers, ended, code.classifier)

    latest = [day for day in days[-CHECKPOINTS:] if not code.features and (restart is None or day > restart.day)]
    taken = {day: steps.take_checkpoint(resumed, levels, outcomes, orders, card, day) for day in latest}
    for day, one in taken.items():
        needed = set(map(str, load(one.waiting)["kept_on"]))
        kept = {kept_on: table for kept_on, table in (bases | {str(day): one.bases}).items() if kept_on in needed}
        recorder.remember(names[day], {"restart": one.restart, "waiting": one.waiting, **kept})
    return Replayed(scored, restart.whole_from if restart else days[0])


def _checkpoint_names(stretch: Stretch, held: Held, scope: Scope) -> dict[date, str]:
    """Each day's covers the terms and all ticks up to it, so a correction or a late day ends the later checkpoints."""
    names, name = {}, f"{stretch.contract} {scope.book} {scope.terms.model_dump_json()}"
    for day, pieces in stretch.pieces.items():
        digests = [digest for piece in pieces for digest in held[piece.name][1].digests]
        names[day] = name = digest_of(" ".join([name, *digests]).encode())
    return names
