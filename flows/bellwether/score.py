"""The bellwether study's scoring of new days."""

from tapelab.bellwether.card import CARD_FILE, NETWORK_FILE, BellwetherCard
from tapelab.bellwether.params import Score
from tapelab.bellwether.record import standard_of
from tapelab.bellwether.spans import new_spans
from tapelab.engine.arguments import load
from tapelab.engine.run import Run, Tables
from tapelab.errors import InputError
from tapelab.flows.bellwether import controls, influence, own
from tapelab.flows.bellwether.sample import ScoringModel, draw_sample
from tapelab.flows.study_flow import study_flow
from tapelab.own.code import code_for
from tapelab.results import Summary
from tapelab.schemas.bellwether import Influence
from tapelab.tasks import bellwether as steps


@study_flow("bellwether", gpu=True)
def score(run: Run, params: Score) -> Summary:
    """Score every trade of new days with a saved network, and chart influence by venue and size over time."""
    files = run.saved_model(params.model)
    stored_card = steps.read_card(files[CARD_FILE])
    card = load(stored_card, BellwetherCard)
    if card.quotes != bool(params.quotes):
        needed = "with quotes: give --quotes" if card.quotes else "on trades alone: leave out --quotes"
        raise InputError(f"The model in {params.model} was trained {needed}")
    features, network = card.own_features, code_for(card.own_network, params.network, "network")
    function = code_for(features.function if features else None, params.features, "features")
    sample = draw_sample(run, params, params.etfs or card.etfs, ScoringModel(card, files[NETWORK_FILE]))
    trades = {name: len(tape) for name, tape in sample.tapes.items()}
    spans = new_spans(trades, card.window_size, card.baselines.fitted_until)
    with_own, _ = own.add_features(sample, function, features.columns if features else None)
    scored = influence.score(params, with_own, spans, card.window_size, stored_card, files[NETWORK_FILE], None, network)
    calls = scored.calls_in("all")
    accuracy = steps.measure_accuracy(calls, seed=0).accuracy

    sections = []
    tables: Tables = {"influence": run.empty(Influence)}
    if calls:
        described = influence.describe(params, scored, "all")
        market = controls.measure_market(sample, scored, "all", None, seed=0)
        sections = [market.section, *reversed(described.sections)]
        tables = {**described.tables, "predictions": calls, "markouts": market.markouts, "earnings": market.earnings}
    report = steps.write_score_report(sample.outcomes, stored_card, accuracy, int(spans["windows"].sum()), sections)
    recorded = steps.calls_to_record(calls, sample.outcomes)
    record = run.recorder.add(standard_of(card, run.recorder.model.metrics), recorded.days, recorded.predictions)
    tables = {**tables, "sample": sample.outcomes, "accuracy": accuracy, "record": record}
    return run.finish(report, tables, sample.accounts)
