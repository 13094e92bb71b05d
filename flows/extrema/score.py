"""A saved extrema model's decisions and trades on new ticks."""

from datetime import date

from tapelab.engine.arguments import load
from tapelab.engine.graph import labelled
from tapelab.engine.recorder import Recorder
from tapelab.engine.run import Run, Tables
from tapelab.extrema.card import CARD_FILE, ExtremaCard
from tapelab.extrema.instruments import Sessions
from tapelab.extrema.params import Score, group
from tapelab.extrema.record import standard_of
from tapelab.extrema.resume import Scope, other_product, plan_scoring, with_the_models_product
from tapelab.flows.extrema import market, own
from tapelab.flows.extrema.kept_ticks import Held, Memory, cut_into_pieces, opening_books, recall_pieces
from tapelab.flows.extrema.replay import replay
from tapelab.flows.study_flow import study_flow
from tapelab.results import Summary
from tapelab.tasks import extrema as steps


@study_flow("extrema")
def score(run: Run, params: Score) -> Summary:
    """Apply a saved model to new ticks, going on from the days scored before, and record its decisions."""
    saved = run.saved_model(params.model)
    stored_card = steps.read_card(saved[CARD_FILE])
    card = load(stored_card, ExtremaCard)
    code = own.code_needed(card, params)
    product = other_product(params, card)
    params, instrument = with_the_models_product(params, card)
    events = market.read_product(run, params, start=None)
    days, accounts = market.build_days(events, instrument, {})
    market.recognise_market(run, days, instrument, product)
    recorder, sessions = run.recorder, group(Sessions, instrument)

    read = cut_into_pieces(days, sessions)
    if events.by_order and params.resume and (books := opening_books(recorder, read)):
        with labelled("from the kept book"):  # only the first pass could tell whose market this is
            days, accounts = market.build_days(events, instrument, books)
            read = cut_into_pieces(days, sessions)
    # A file of a UTC day ends with the next trading day's opening, which is kept for that day even after `end`.
    end = params.end or date.max
    incoming = {name: one for name, one in read.items() if min(one[0].day, one[0].first.date()) <= end}
    memory = (
        recall_pieces(recorder, incoming, load(saved[CARD_FILE]), sessions) if params.resume else Memory({}, {}, [])
    )
    new, earlier = ([piece for piece, _ in some.values()] for some in (read, memory.held))
    if any(piece.day > end for piece in earlier):
        earlier += [piece for piece, _ in incoming.values() if piece.day > end]
    scope, stretches = plan_scoring(new, earlier, card, instrument, params)
    held = memory.held | incoming
    replayed = [replay(recorder, saved, card, code, scope, one, held, one is not stretches[-1]) for one in stretches]

    to_record = _days_to_record(recorder, scope, held, replayed[0].whole_from, params.resume)
    closed_now = [min(following.pieces) in scope.days for following in stretches[1:]]
    scored = steps.gather_scores([one.scored for one in replayed], closed_now, scope, to_record)
    decisions, trades, position = scored.decisions, scored.trades, scored.open_position
    report = steps.write_score_report(stored_card, scope, decisions, trades, position)

    kept = {name: one for name, (_, one) in (memory.adopted | incoming).items() if params.resume}
    standard = standard_of(card, instrument, recorder.model)
    record = recorder.add(standard, scored.days, scored.predictions, kept=kept, dropped=memory.dropped)
    tables: Tables = {"decisions": decisions, "trades": trades, "open_position": position, "record": record}
    return run.finish(report, tables, accounts)


def _days_to_record(recorder: Recorder, scope: Scope, held: Held, replayed_from: date, resume: bool) -> list[date]:
    """The input's, and again those of the model's earlier days that the replay may have changed.

    A scoring of the input alone replaces no day that was scored with its history.
    """
    recorded = set(recorder.days())
    if not resume:
        return sorted(set(scope.days) - (recorded & {kept.day for kept in recorder.kept().values()}))
    again = {piece.day for piece, _ in held.values() if piece.day >= replayed_from} & recorded
    return sorted(again.union(scope.days))
