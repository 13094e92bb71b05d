"""Does a blockchain's transaction graph add to price and social indicators?"""

from typing import Any

from tapelab.chain import spans
from tapelab.chain.params import Params
from tapelab.engine.run import Run
from tapelab.flows.chain import graphs, models
from tapelab.flows.chain.inputs import own_days, read_inputs
from tapelab.flows.study_flow import study_flow
from tapelab.own.code import Code
from tapelab.results import Summary
from tapelab.schemas.chain import Predictions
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
    indicators = steps.join_indicators(inputs.prices, inputs.social, network, inputs.candles, modelled, params.target())
    correlated = steps.correlate(indicators, slices)
    known = spans.Span(inputs.candles.first, min(inputs.candles.last, modelled.last))
    columns = own_days(inputs, network, known, Code.of(params.features), check=True)
    with_own = None if columns is None else steps.add_own_columns(indicators, columns)

    split = steps.split_train_and_test(indicators, params.test_from)
    own = None if with_own is None else steps.split_train_and_test(with_own, params.test_from)
    fitted = models.fit(params, split, own)
    predicted = models.predict(fitted)
    last = split if own is None else own
    explained = steps.explain_features(last.test, fitted.boosters.get(fitted.final, {}), params.seed)

    predicted |= models.predict_in_other_ways(params, fitted) if controls else {}
    placebos = {name: models.placebos(params, fitted, predicted, name) if controls else [] for name in ("full", "own")}
    scored = steps.score_models(split.train, split.test, predicted, placebos["full"])
    evidence = {name: models.evidence(params, fitted, predicted, name) for name in ("full", "own")}
    trial = None if own is None else steps.gather_own_trial(own.train, own.test, evidence["own"], placebos["own"])
    verdict, metrics = steps.judge_study(
        split.train, split.test, scored.predictions, evidence["full"], scored.placebos, trial
    )

    tables: dict[str, Any] = {"network_daily": network, "slices": slices}
    tables |= {"indicators": indicators if with_own is None else with_own}
    tables |= correlated._asdict() | explained._asdict() | scored._asdict()
    if trial is not None:
        tables["own_predictions"] = predicted["own"].predictions if "own" in predicted else run.empty(Predictions)
        tables["own_placebos"] = trial.placebos
    shown = tables | split._asdict()
    counts = {day: len(transactions) for day, transactions in inputs.transactions.items()}
    report = steps.write_report(
        shown, fitted.choices, fitted.contests, evidence, counts, days, params.target(), verdict, metrics
    )
    saved = models.files_to_save(params, fitted, inputs.prices, days)
    return run.finish(report, tables | {"candidates": fitted.candidates}, inputs.accounts, saved)
