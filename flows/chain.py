"""Does a blockchain's transaction graph add to price and social indicators?"""

from tapelab.chain import spans
from tapelab.chain.card import CARD, Card
from tapelab.chain.params import Params, Score
from tapelab.chain.spans import ChainDays, Span
from tapelab.flows.chain_indicators import daily_graphs, join_indicators, read_sources, time_slices
from tapelab.flows.chain_models import Controls, Fitted, conclude, placebos, table_1, train, walk_forward
from tapelab.flows.study_flow import study_flow
from tapelab.results import Summary
from tapelab.tasks import chain as steps
from tapelab.tasks.run import Run


@study_flow("chain")
def study(run: Run, params: Params) -> Summary:
    """Forecast the next day's trend with and without the daily transaction graphs, and test the difference."""
    fitted = method(run, params)
    controls = Controls(
        predicted=walk_forward(run, params, fitted.models) | table_1(run, params, fitted.models),
        placebos=placebos(run, params, fitted),
    )
    return conclude(run, params, fitted, controls)


def method(run: Run, params: Params) -> Fitted:
    """The paper's own work, and the linear model that competes with its XGBoost."""
    sources = read_sources(run, params)
    days = spans.chain_days(sources.transactions, params.start, params.end, sources.fetched)
    network, pairs = daily_graphs(run, sources.transactions, days)
    slices = time_slices(run, pairs, network, sources.prices, days, weighted=params.similarity == "weighted")
    modelled = days.span if params.transactions else Span.of(params.start, params.end)
    indicators = join_indicators(run, sources, network, sources.candles, modelled)
    correlations = steps.correlate(run, indicators=indicators, slices=slices)

    split = steps.split(run, indicators=indicators, test_from=params.test_from)
    models = train(run, params, split)
    predicted = steps.predict.map(run, models.to_predict(), test=split["test"])
    importance = steps.explain(run, test=split["test"], boosters=models.final_boosters(), seed=params.seed)

    tables = {"network_daily": network, "slices": slices, "indicators": indicators} | correlations | importance
    return Fitted(sources, days, models, predicted, tables)


@study_flow("chain")
def score(run: Run, params: Score) -> Summary:
    """Forecast the next day's trend from a saved model, and add it and the known outcomes to the record."""
    saved = run.saved_model(params.model)
    card = Card.from_bytes(run.load(saved[CARD], bytes))
    sources = read_sources(run, params)
    counted = list(filter(Span.of(card.first_address, None).holds, sources.transactions))
    days = spans.chain_days(counted, card.first_graph, params.end, sources.fetched)
    wanted = spans.days_to_forecast(params.start, params.end, sources.candles, days)
    network, _ = daily_graphs(run, sources.transactions, days if card.model == "full" else ChainDays([], [], []))
    known = Span(card.first_price, min(wanted.last, sources.candles.last))
    indicators = join_indicators(run, sources, network, known, known)

    made = steps.forecast(run, indicators=indicators, saved=saved, days=wanted, counted=counted)
    run.record(made["predictions"], made["outcomes"])
    tables = {"forecasts": made["forecasts"], "indicators": indicators}
    return run.finish(steps.forecast_report(run, **tables, card=card)["report"], tables)
