"""The chain study's daily forecast."""

from tapelab.chain import spans
from tapelab.chain.card import CARD, ChainCard
from tapelab.chain.params import Score
from tapelab.engine.arguments import load
from tapelab.engine.run import Run
from tapelab.flows.chain.graphs import daily_graphs
from tapelab.flows.chain.inputs import read_inputs
from tapelab.flows.study_flow import study_flow
from tapelab.results import Summary
from tapelab.tasks import chain as steps


@study_flow("chain")
def score(run: Run, params: Score) -> Summary:
    """Forecast the next day's trend from a saved model, and add it and the known outcomes to the record."""
    saved = run.saved_model(params.model)
    card = ChainCard.from_bytes(load(saved[CARD]))
    inputs = read_inputs(run, params)
    counted = list(filter(spans.Span.of(card.first_address, None).holds, inputs.transactions))
    days = spans.chain_days(counted, card.first_graph, params.end, inputs.fetched)
    wanted = spans.days_to_forecast(params.start, params.end, inputs.candles, days)
    network, _ = daily_graphs(inputs.transactions, days if card.model == "full" else spans.ChainDays([], [], []))
    known = spans.Span(card.first_price, min(wanted.last, inputs.candles.last))
    indicators = steps.join_indicators(inputs.prices, inputs.social, network, known, known)

    forecasts, predictions, outcomes = steps.forecast(indicators, saved, wanted, counted)
    report = steps.write_forecast_report(forecasts, indicators, card)
    record = run.record(predictions, outcomes)
    return run.finish(report, {"forecasts": forecasts, "indicators": indicators, "record": record}, inputs.accounts)
