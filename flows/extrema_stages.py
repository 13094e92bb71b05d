"""The wiring of the extrema study's stages: which tables each step is given."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tapelab.extrema.card import CARD_FILE, MODEL_FILE, Card, Fit, headline
from tapelab.extrema.params import Params, group
from tapelab.extrema.rolls import Calendar, root_of
from tapelab.extrema.rules import CHART_FILE, FeatureRules, RollRules, Terms
from tapelab.extrema.walk import Plan, Split, Training
from tapelab.flows.extrema_market import Contracts, Refs
from tapelab.results import Summary
from tapelab.schemas import extrema as schemas
from tapelab.statistics.findings import Verdict
from tapelab.store.refs import Ref
from tapelab.tasks import extrema as steps
from tapelab.tasks.run import Run
from tapelab.tasks.step import Mapped, Outputs

ENOUGH_TO_EXPLAIN = 1000  # predictions, over all rebound sizes


class Study(NamedTuple):
    run: Run
    params: Params
    terms: Terms
    calendar: Calendar
    contracts: Contracts
    plan: Plan


class Models(NamedTuple):
    """Those of one training span, one for each rebound size."""

    training: Outputs
    fits: list[Fit]
    trees: dict[int, Ref]
    selection: list[Ref]


class Test(NamedTuple):
    split: Split
    models: Models
    predictions: Ref


class Backtest(NamedTuple):
    statistics: Ref
    chart: Refs  # by its file name


Tests = Mapping[str, Test]  # by the name of the training span


class Results(NamedTuple):
    models: dict[str, Models]
    tests: Tests
    shap: Refs
    traded: Mapped[str]  # by contract
    backtest: Backtest


class Controls(NamedTuple):
    baselines: Refs  # their daily profits
    placebos: Ref
    verdict: Verdict


def plan_splits(run: Run, params: Params, calendar: Calendar, contracts: Contracts) -> Plan:
    planned = steps.plan_splits(
        run, levels=contracts.levels, calendar=calendar, min_examples=params.min_examples, test_from=params.test_from
    )
    return run.load(planned["plan"], Plan)


def train(study: Study, trainings: Sequence[Training]) -> dict[str, Models]:
    """A model for each training span and rebound size. A span that gives none is left out."""
    run, params, terms, _, contracts, _ = study
    tables = {"levels": contracts.levels, "features": contracts.features, "orders": contracts.orders}
    spans = {
        span.name: {name: {one: parts[one] for one in span.contracts} for name, parts in tables.items()}
        | {"before": span.before}
        for span in trainings
    }
    sets = steps.training_set.map(run, spans, fills=terms.fills)
    sizes = params.rebound_sizes
    calls = {(name, size): sets[name] | {"name": name, "rebound_size": size} for name in sets for size in sizes}
    models: dict[str, Models] = {}
    for (name, size), out in steps.train.map(run, calls, search=params.search(), seed=params.seed).items():
        if fitted := run.load(out["fit"], Fit | None):
            trained = models.setdefault(name, Models(sets[name], [], {}, []))
            trained.fits.append(fitted)
            trained.trees[size] = out["model"]
            trained.selection.append(out["selection"])
    return models


def predict(study: Study, models: Mapping[str, Models]) -> Tests:
    splits = {split.training.name: split for split in study.plan.splits if split.training.name in models}
    calls = {
        name: {"name": name, "models": models[name].trees, "fits": models[name].fits}
        | {"levels": study.contracts.levels[split.contract], "features": study.contracts.features[split.contract]}
        | {"first": split.days[0], "last": split.days[-1]}
        for name, split in splits.items()
    }
    done = steps.predict.map(study.run, calls)
    return {name: Test(split, models[name], done[name]["predictions"]) for name, split in splits.items()}


def explain(study: Study, tests: Tests) -> Refs:
    calls = {
        name: _headline(study, test) | {"model": test.models.trees[headline(test.models.fits).rebound_size]}
        for name, test in tests.items()
    }
    return steps.explain.map(study.run, calls).each("shap")


def trade(study: Study, tests: Tests) -> Mapped[str]:
    return steps.trade.map(study.run, _tested(study, tests), terms=study.terms)


def backtest(study: Study, tests: Tests, traded: Mapped[str]) -> Backtest:
    run, params, terms, _, contracts, _ = study
    if not traded:
        return Backtest(run.empty(schemas.Statistics), {})
    trades, account = traded.each("trades"), {"terms": terms, "capital": params.capital}
    calls = {
        name: {"ticks": contracts.ticks[name], "trades": trades[name], "contract": name, "test_from": call["days"][0]}
        for name, call in _by_contract(study, tests).items()
        if name in trades
    }
    done = steps.backtest.map(run, calls, **account)
    pooled = steps.pool_statistics(
        run, trades=trades, profits=traded.each("profits"), by_contract=done.each("statistics"), terms=terms
    )
    chart = steps.chart(run, bars=done.each("bars"), trades=trades, **account)
    return Backtest(pooled["statistics"], {CHART_FILE: chart["chart"]})


def shuffle_labels(study: Study, tests: Tests) -> Refs:
    calls = {
        name: _headline(study, test)
        | {"examples": test.models.training["examples"], "training_features": test.models.training["features"]}
        for name, test in tests.items()
    }
    shared = {"borders": study.params.search().borders, "shuffles": study.params.shuffle_count()}
    return steps.shuffled_labels.map(study.run, calls, **shared, seed=study.params.seed).each("shuffled")


def trade_baselines(study: Study, tests: Tests, shuffled: Refs) -> Refs:
    calls, shuffles = _by_contract(study, tests), study.params.shuffle_count()
    for front in study.calendar.fronts:
        own = calls[front.contract]
        own |= {"shuffled": {name: shuffled[name] for name in own["predictions"]}, "all_days": front.days}
    return steps.trade_baselines.map(study.run, calls, terms=study.terms, shuffles=shuffles).each("profits")


def trade_placebos(study: Study, tests: Tests) -> Ref:
    run, params, terms, *_ = study
    calls = {
        contract: {"orders": call["orders"], "predictions": call["predictions"]}
        for contract, call in _tested(study, tests).items()
    }
    done = steps.trade_placebos.map(run, calls, terms=terms, placebos=params.placebos, seed=params.seed)
    return steps.pool_placebos(run, by_contract=done.each("placebos"))["placebos"]


def measure_drift(study: Study, tests: Tests, traded: Mapped[str]) -> Refs:
    run, _, terms, _, contracts, _ = study
    days = {contract: call["days"] for contract, call in _tested(study, tests).items()}
    calls = {contract: {"ticks": contracts.ticks[contract], "test_from": days[contract][0]} for contract in days}
    moves = steps.price_moves.map(run, calls, instrument=terms.instrument).each("moves")
    done = steps.drift_profits(run, moves=moves, trades=traded.each("trades"), days=days, terms=terms)
    return {"the market's drift": done["profits"]}


def conclude(study: Study, tests: Tests, traded: Mapped[str], baselines: Refs, placebos: Ref) -> Verdict:
    run, params, terms, *_ = study
    profits, predictions = _profits(traded, baselines), _predictions(tests)
    judged = steps.conclude(
        run, profits=profits, placebos=placebos, predictions=predictions, fills=terms.fills, seed=params.seed
    )
    return run.load(judged["verdict"], Verdict)


def finish(study: Study, results: Results, controls: Controls) -> Summary:
    run, contracts = study.run, study.contracts
    selection = {ref.path: ref for trained in results.models.values() for ref in trained.selection}
    tables = {
        "levels": contracts.levels,
        "features": contracts.features,
        "selection": selection or run.empty(schemas.Selection),
        "predictions": _predictions(results.tests) or run.empty(schemas.Predictions),
        "shap": results.shap or run.empty(schemas.Shap),
        "trades": results.traded.each("trades") or run.empty(schemas.Trades),
        "profits": _profits(results.traded, controls.baselines),
        "placebos": controls.placebos,
        "statistics": results.backtest.statistics,
    }
    return run.finish(_report(study, results, controls), tables, _save(study, results.models), results.backtest.chart)


def _report(study: Study, results: Results, controls: Controls) -> Ref:
    # The paper explains its last model, but one with only a few test approaches would show little.
    predictions = _predictions(results.tests)
    sizes = {name: min(ref.rows or 0, ENOUGH_TO_EXPLAIN) for name, ref in reversed(predictions.items())}
    return steps.study_report(
        study.run,
        verdict=controls.verdict,
        calendar=study.calendar,
        ticks={contract: ref.rows for contract, ref in study.contracts.ticks.items()},
        sample=next(iter(study.contracts.ticks.values())),
        levels=study.contracts.levels,
        fits={name: trained.fits for name, trained in results.models.items()},
        predictions=predictions,
        shap=results.shap[max(sizes, key=sizes.__getitem__)] if sizes else None,
        profits=_profits(results.traded, controls.baselines),
        placebos=controls.placebos,
        trades=results.traded.each("trades"),
        statistics=results.backtest.statistics,
        terms=study.terms,
        seed=study.params.seed,
    )["report"]


def _save(study: Study, models: Mapping[str, Models]) -> Refs:
    run, params, terms, calendar, _, plan = study
    if not plan.final or plan.final.name not in models:
        return {}
    trained = models[plan.final.name]
    best = headline(trained.fits)
    card = Card(
        trained_on=plan.final.name,
        data_end=calendar.fronts[-1].days[-1],
        fit=best,
        instrument=terms.instrument,
        preset=params.instrument,
        root=params.root or (None if params.instrument else root_of(calendar.fronts[-1].contract)),
        rolls=group(RollRules, params),
        levels=terms.levels.model_copy(update={"rebound_sizes": (best.rebound_size,)}),
        features=group(FeatureRules, params),
        fills=terms.fills,
        latency_ms=terms.latency_ms,
    )
    return {MODEL_FILE: trained.trees[best.rebound_size], CARD_FILE: steps.write_card(run, card=card)["card"]}


def _headline(study: Study, test: Test) -> dict[str, Any]:
    features = study.contracts.features[test.split.contract]
    return {"fit": headline(test.models.fits), "predictions": test.predictions, "features": features}


def _by_contract(study: Study, tests: Tests) -> dict[str, dict[str, Any]]:
    """Each contract's orders, with its predictions and its days from the first test on, if it has any."""
    calls = {}
    for front in study.calendar.fronts:
        own = {name: test for name, test in tests.items() if test.split.contract == front.contract}
        first = min((test.split.days[0] for test in own.values()), default=None)
        calls[front.contract] = {
            "orders": study.contracts.orders[front.contract],
            "predictions": _predictions(own),
            "days": [day for day in front.days if first and day >= first],
        }
    return calls


def _tested(study: Study, tests: Tests) -> dict[str, dict[str, Any]]:
    return {contract: call for contract, call in _by_contract(study, tests).items() if call["predictions"]}


def _predictions(tests: Tests) -> Refs:
    return {name: test.predictions for name, test in tests.items()}


def _profits(traded: Mapped[str], baselines: Refs) -> Refs:
    return traded.each("profits") | {f"{name}, baselines": ref for name, ref in baselines.items()}
