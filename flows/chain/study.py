"""Does a blockchain's transaction graph add to price and social indicators?"""

from typing import Any

from tapelab.chain import spans
from tapelab.chain.params import Params
from tapelab.engine.run import Run
from tapelab.flows.chain import graphs, models
from tapelab.flows.chain.inputs import read_inputs
from tapelab.flows.study_flow import study_flow
from tapelab.results import Summary
from tapelab.tasks import chain as steps


@study_flow("chain")
def study(run: Run, params: Params) -> Summary:
    """Forecast the next day's trend with and without the daily transaction graphs, and test the difference."""
    return method(run, params)


def method(run: Run, params: Params, controls: bool = True) -> Summary:
    """Without `controls`, it is the paper's own work and the linear model that competes with its XGBoost."""
    inputs = read_inputs(run, params)
    days = spans.chain_days(inputs.transactions, params.start, params.end, inputs.fetched)
    network, pairs = graphs.daily_graphs(inputs.transactions, days)
    slices = graphs.time_slices(pairs, network, inputs.prices, days, weighted=params.similarity == "weighted")
    modelled = days.span if params.transactions else spans.Span.of(params.start, params.end)
    indicators = steps.join_indicators(inputs.prices, inputs.social, network, inputs.candles, modelled)
    correlated = steps.correlate(indicators, slices)

    train, test = steps.split_train_and_test(indicators, params.test_from)
    fitted = models.fit(params, train, test)
    predicted = models.predict(fitted, test)
    explained = steps.explain_features(test, fitted.boosters.get(fitted.final, {}), params.seed)

    predicted |= models.predict_in_other_ways(params, fitted, train, test) if controls else {}
    placebos = models.placebos(params, predicted, train, test) if controls else []
    scored = steps.score_models(train, test, predicted, placebos)
    evidence = models.evidence(params, fitted, predicted, train, test)
    verdict, metrics = steps.judge_study(train, test, scored.predictions, evidence, scored.placebos)

    tables: dict[str, Any] = {"network_daily": network, "slices": slices, "indicators": indicators}
    tables |= correlated._asdict() | explained._asdict() | scored._asdict()
    shown = tables | {"train": train, "test": test}
    counts = {day: len(transactions) for day, transactions in inputs.transactions.items()}
    report = steps.write_report(shown, fitted.choices, fitted.contests, evidence, counts, days, verdict, metrics)
    saved = models.files_to_save(fitted, train, inputs.prices, days)
    return run.finish(report, tables | {"candidates": fitted.candidates}, inputs.accounts, saved)
