"""A saved extrema model's decisions and trades on new ticks."""

from tapelab.engine.arguments import load
from tapelab.engine.graph import labelled
from tapelab.engine.run import Run, Tables
from tapelab.extrema.card import CARD_FILE, ExtremaCard
from tapelab.extrema.instruments import Sessions
from tapelab.extrema.params import Score, group
from tapelab.extrema.record import standard_of
from tapelab.extrema.resume import other_product, plan_scoring, with_the_models_product
from tapelab.flows.extrema import market, own
from tapelab.flows.extrema.kept_ticks import Memory, cut_into_pieces, opening_books, recall_pieces
from tapelab.flows.extrema.replay import replay
from tapelab.flows.study_flow import study_flow
from tapelab.results import Summary
from tapelab.tasks import extrema as steps


@study_flow("extrema")
def score(run: Run, params: Score) -> Summary:
    """Apply a saved model to new ticks, going on from the days scored before, and record its decisions."""
    saved = run.saved_model(params.model)
    card = load(steps.read_card(saved[CARD_FILE]), ExtremaCard)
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
    incoming = {name: (piece, kept) for name, (piece, kept) in read.items() if piece.day <= (params.end or piece.day)}
    memory = (
        recall_pieces(recorder, incoming, load(saved[CARD_FILE]), sessions) if params.resume else Memory({}, {}, [])
    )
    new, earlier = ([piece for piece, _ in some.values()] for some in (read, memory.held))
    scope, stretches = plan_scoring(new, earlier, card, instrument, params)
    held = memory.held | incoming
    replayed = [replay(recorder, saved, card, code, scope, one, held, one is not stretches[-1]) for one in stretches]

    # The record gets the input's days, and again those of its own days that the replay may have changed.
    again = {piece.day for piece, _ in held.values()} & set(recorder.days())
    to_record = sorted({*scope.days, *(day for day in again if day >= replayed[0].whole_from and params.resume)})
    closed_now = [min(following.pieces) in scope.days for following in stretches[1:]]
    scored = steps.gather_scores([one.scored for one in replayed], closed_now, scope, to_record)
    decisions, trades, position = scored.decisions, scored.trades, scored.open_position
    report = steps.write_score_report(card, scope, decisions, trades, position)

    kept = {name: one for name, (_, one) in (memory.adopted | incoming).items() if params.resume}
    standard = standard_of(card, instrument, recorder.model)
    record = recorder.add(standard, scored.days, scored.predictions, kept=kept, dropped=memory.dropped)
    tables: Tables = {"decisions": decisions, "trades": trades, "open_position": position, "record": record}
    return run.finish(report, tables, accounts)
