"""The chain study's daily forecast."""

from tapelab.chain import spans
from tapelab.chain.card import CARD, ChainCard
from tapelab.chain.params import Score
from tapelab.chain.record import standard_of
from tapelab.engine.arguments import load
from tapelab.engine.run import Run
from tapelab.flows.chain.graphs import daily_graphs
from tapelab.flows.chain.inputs import own_days, read_inputs
from tapelab.flows.study_flow import study_flow
from tapelab.own.code import code_for
from tapelab.results import Summary
from tapelab.tasks import chain as steps


@study_flow("chain")
def score(run: Run, params: Score) -> Summary:
    """Forecast the next day's trend from a saved model, and add it and the known outcomes to the record."""
    saved = run.saved_model(params.model)
    card = ChainCard.from_bytes(load(saved[CARD]))
    function = code_for(card.own_features, params.features, "features")
    classifier = code_for(card.classifier_code, params.classifier, "classifier")
    inputs = read_inputs(run, params)
    counted = list(filter(spans.Span.of(card.first_address, None).holds, inputs.transactions))
    days = spans.chain_days(counted, card.first_graph, params.end, inputs.fetched)
    wanted = spans.days_to_forecast(params.start, params.end, inputs.candles, days)

    # An earlier day's scoring also takes the outcomes that came after it, and repeats the forecasts that built on it.
    every_day = spans.chain_days(counted, card.first_graph, None, inputs.fetched)
    newest = max(wanted.last, spans.days_to_forecast(None, None, inputs.candles, every_day).last)
    later = [day for day in run.recorder.days() if wanted.last < day <= newest and day not in every_day.unfinished]
    days = spans.chain_days(counted, card.first_graph, later[-1], inputs.fetched) if later else days
    no_days = spans.ChainDays([], [], [])
    network, _ = daily_graphs(inputs.transactions, days if card.model != "base" and card.first_graph else no_days)
    known = [spans.Span(card.first_price, min(last, inputs.candles.last)) for last in sorted({wanted.last, newest})]
    joined = [steps.join_indicators(inputs.prices, inputs.social, network, span, span, card.target) for span in known]
    if card.own_columns and (own := own_days(inputs, network, known[-1], function, check=False)) is not None:
        joined = [steps.add_own_columns(table, own) for table in joined]
    indicators = joined[0]

    forecasts, scored_days, predictions, outcomes = steps.forecast(
        joined[-1], saved, wanted, counted, later, classifier
    )
    report = steps.write_forecast_report(forecasts, indicators, card)
    record = run.recorder.add(standard_of(card, run.recorder.model.metrics), scored_days, predictions, outcomes)
    return run.finish(report, {"forecasts": forecasts, "indicators": indicators, "record": record}, inputs.accounts)
