"""A saved extrema model's decisions and trades on new ticks."""

from tapelab.engine.arguments import load
from tapelab.engine.run import Run, Tables
from tapelab.extrema.card import CARD_FILE, ExtremaCard
from tapelab.extrema.params import Score
from tapelab.extrema.resume import memory_name, piece_name, with_the_models_product
from tapelab.flows.extrema import market
from tapelab.flows.study_flow import study_flow
from tapelab.results import Summary
from tapelab.schemas.extrema import Activity, DayTicks
from tapelab.tasks import extrema as steps


@study_flow("extrema")
def score(run: Run, params: Score) -> Summary:
    """Apply a saved model to new ticks, going on from the days scored before, and record its decisions."""
    saved = run.saved_model(params.model)
    card = steps.read_card(saved[CARD_FILE])
    params, instrument = with_the_models_product(params, load(card, ExtremaCard))
    days, accounts = market.read_days(run, params, instrument, start=None)
    pieces = {piece_name(part, load(day.activity)): day for part, day in days.items() if len(day.activity)}
    ticks = {name: one.ticks for name, one in pieces.items()}
    activity = {name: one.activity for name, one in pieces.items()}

    memory = memory_name(load(saved[CARD_FILE]), instrument, pieces)
    earlier_ticks = run.recall(f"{memory}/ticks/", DayTicks) if params.resume else {}
    earlier_activity = run.recall(f"{memory}/activity/", Activity) if params.resume else {}
    scope = steps.choose_days_to_score(activity, earlier_activity, card, instrument, params.start, params.end)

    fronts = [one.front for one in scope.contracts]
    contracts = market.study_levels(earlier_ticks | ticks, fronts, scope.terms, card.features, scope.book)
    scored = steps.score_contracts(saved, scope, contracts.levels, contracts.features, contracts.orders)
    decisions, trades, position = scored.decisions, scored.trades, scored.open_position
    report = steps.write_score_report(card, scope, decisions, trades, position)
    if params.resume:
        kept = {f"{memory}/ticks/{name}": ticks[name] for name in pieces}
        run.remember(kept | {f"{memory}/activity/{name}": activity[name] for name in pieces})
    record = run.record(scored.predictions)
    tables: Tables = {"decisions": decisions, "trades": trades, "open_position": position, "record": record}
    return run.finish(report, tables, accounts)
