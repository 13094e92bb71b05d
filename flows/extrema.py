"""Will price rebound from a recent extreme, and does trading that pay?"""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any, NamedTuple, get_args

from tapelab.extrema.card import CARD_FILE, MODEL_FILE, Card, Fit, headline, read_card
from tapelab.extrema.fills import default_fills, ladder
from tapelab.extrema.instruments import Instrument, Sessions
from tapelab.extrema.params import Params, Score, group
from tapelab.extrema.resume import Scope, piece_name
from tapelab.extrema.rolls import Calendar, Front, contract_of, one_product, root_of
from tapelab.extrema.rules import CHART_FILE, FeatureRules, FillModel, LevelRules, RollRules, Terms
from tapelab.extrema.walk import Plan, Split, Training
from tapelab.flows.study_flow import study_flow
from tapelab.results import Summary
from tapelab.store.files import digest_of
from tapelab.store.refs import Ref
from tapelab.tasks import extrema as steps
from tapelab.tasks.reading import read
from tapelab.tasks.run import Run
from tapelab.tasks.step import Mapped, Outputs

Refs = dict[str, Ref]
ENOUGH_TO_EXPLAIN = 1000  # predictions, over all rebound sizes


class Contracts(NamedTuple):
    """Each by the contract's name."""

    ticks: Refs
    levels: Refs
    features: Refs
    orders: Refs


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


class Tested(NamedTuple):
    splits: dict[str, Split]  # these three by the name of the training span
    predictions: Refs
    shap: Refs
    trades: Refs  # these two by contract
    profits: Refs
    verdict: Ref


@study_flow("extrema")
def study(run: Run, params: Params) -> Summary:
    """Learn which price levels rebound, trade them on the next contract, and test the profit under real fills."""
    prepared = prepare(run, params)
    plan, contracts = prepared.plan, prepared.contracts
    models = fit(prepared, [split.training for split in plan.splits] + ([plan.final] if plan.final else []))
    tested = test(prepared, models)
    statistics, chart = _backtest(prepared, tested)
    report = _report(prepared, models, tested, statistics)

    selection = {ref.path: ref for trained in models.values() for ref in trained.selection}
    learned = {"predictions": tested.predictions, "selection": selection, "shap": tested.shap}
    tables = steps.nothing_learned(run) | {name: parts for name, parts in learned.items() if parts}
    tables |= {"levels": contracts.levels, "features": contracts.features}
    tables |= {"trades": tested.trades, "profits": tested.profits, "statistics": statistics}
    return run.finish(report, tables, _save(prepared, models), chart)


@study_flow("extrema")
def score(run: Run, params: Score) -> Summary:
    """Apply a saved model to new ticks, going on from the days scored before, and record its decisions."""
    saved = run.saved_model(params.model)
    card = read_card(run.load(saved[CARD_FILE], bytes))
    if params.instrument == card.preset:  # naming it again must not undo the fee or hours that the model was given
        params = params.model_copy(update={"instrument": None})
    instrument = params.product(card.instrument)
    if not (params.instrument or params.root):
        params = params.model_copy(update={"instrument": card.preset, "root": card.root})
    days = _day_ticks(run, params, instrument, start=None)
    days = Mapped(
        (piece_name(part, run.load(out["activity"])), out) for part, out in days.items() if out["activity"].rows
    )

    product = sorted({root_of(contract_of(part)) or "" for part in days})
    memory = digest_of(f"{saved[CARD_FILE].digest} {group(Sessions, instrument)} {product}".encode())[:16]
    given = {name: days.each(name) for name in ("ticks", "activity")}
    kept = {name: _recall(run, f"{memory}/{name}/") if params.resume else {} for name in given}
    asked = {"card": card, "instrument": instrument, "start": params.start, "end": params.end}
    scope = run.load(steps.scope(run, given=given["activity"], remembered=kept["activity"], **asked)["scope"], Scope)

    fills = card.fills if scope.book else "through"
    terms = Terms(instrument=instrument, levels=card.levels, latency_ms=card.latency_ms, fills=fills, ladder=(fills,))
    fronts = [scored.front for scored in scope.contracts]
    _, levels, features, orders = _contracts(
        run, kept["ticks"] | given["ticks"], fronts, terms, card.features, scope.book
    )
    tables = steps.score_contracts(
        run, model=saved[MODEL_FILE], fit=card.fit, scope=scope, levels=levels, features=features, orders=orders
    )
    predictions = tables.pop("predictions")
    report = steps.score_report(run, card=card, scope=scope, fills=fills, **tables)["report"]
    if params.resume:
        run.remember({f"{memory}/{name}/{part}": ref for name, parts in given.items() for part, ref in parts.items()})
    return run.finish(report, tables | {"record": run.record(predictions)})


def prepare(run: Run, params: Params) -> Study:
    """From files to each front contract's ticks, levels, features and orders, and the splits that they allow."""
    days = _day_ticks(run, params, params.product(), params.start)
    rolled = steps.front_contracts(
        run, activity=days.each("activity"), rules=group(RollRules, params), start=params.start, end=params.end
    )
    calendar = run.load(rolled["calendar"], Calendar)
    terms = Terms(
        instrument=params.product(),
        levels=group(LevelRules, params),
        latency_ms=params.latency_ms,
        fills=default_fills(calendar.book, params.fills),
        ladder=ladder(calendar.book),
    )
    features = group(FeatureRules, params)
    contracts = _contracts(run, days.each("ticks"), calendar.fronts, terms, features, calendar.book)
    planned = steps.plan_splits(
        run, levels=contracts.levels, calendar=calendar, min_examples=params.min_examples, test_from=params.test_from
    )
    return Study(run, params, terms, calendar, contracts, run.load(planned["plan"], Plan))


def fit(study: Study, trainings: Sequence[Training]) -> dict[str, Models]:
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


def test(study: Study, models: Mapping[str, Models]) -> Tested:
    """Decide on each test span, explain the decisions, trade them beside the baselines, and judge."""
    run, params, terms, _, contracts, plan = study
    splits = {split.training.name: split for split in plan.splits if split.training.name in models}
    calls = {
        name: {"name": name, "models": models[name].trees, "fits": models[name].fits}
        | {"levels": contracts.levels[split.contract], "features": contracts.features[split.contract]}
        | {"first": split.days[0], "last": split.days[-1]}
        for name, split in splits.items()
    }
    predictions = steps.predict.map(run, calls).each("predictions")

    to_explain, to_shuffle = {}, {}
    for name, split in splits.items():
        best, training = headline(models[name].fits), models[name].training
        decided = {"fit": best, "predictions": predictions[name], "features": contracts.features[split.contract]}
        to_explain[name] = decided | {"model": models[name].trees[best.rebound_size]}
        to_shuffle[name] = decided | {"examples": training["examples"], "training_features": training["features"]}
    shap = steps.explain.map(run, to_explain).each("shap")
    shuffled = steps.shuffled_labels.map(
        run, to_shuffle, borders=params.search().borders, shuffles=params.shuffle_count(), seed=params.seed
    )

    traded = _trade(study, splits, predictions, shuffled.each("shuffled"))
    profits = traded.each("profits")
    verdict = steps.conclude(run, profits=profits, predictions=predictions, fills=terms.fills, seed=params.seed)
    return Tested(splits, predictions, shap, traded.each("trades"), profits, verdict["verdict"])


def _day_ticks(run: Run, params: Params | Score, instrument: Instrument, start: date | None) -> Mapped[str]:
    # The readers cut by UTC day, and a trading day opens the evening before. The roll needs the day before that.
    wider = {"start": _moved(start, -7), "end": _moved(params.end, 1)}
    events = read(run, "ticks", params.ticks, params.model_copy(update=wider)).parts
    calls = {
        part: {"events": events[part], "contract": contract_of(part)}
        for part in one_product(events, params.root, params.instrument)
    }
    return steps.day_ticks.map(run, calls, sessions=group(Sessions, instrument))


def _contracts(
    run: Run, days: Refs, fronts: Sequence[Front], terms: Terms, rules: FeatureRules, book: bool
) -> Contracts:
    spans = {
        front.contract: {"days": {part: days[part] for part in front.parts}}
        | {"contract": front.contract, "first": front.days[0], "last": front.days[-1]}
        for front in fronts
    }
    ticks = steps.contract_ticks.map(run, spans)
    named = {contract: ticks[contract] | {"contract": contract} for contract in ticks}
    levels = steps.find_levels.map(run, named, rules=terms.levels, tick_size=terms.instrument.tick_size)
    both = {contract: ticks[contract] | levels[contract] for contract in ticks}
    features = steps.level_features.map(run, both, rules=rules, book=book)
    orders = steps.work_orders.map(
        run, both, instrument=terms.instrument, stop=terms.levels.stop, latency_ms=terms.latency_ms, fills=terms.ladder
    )
    return Contracts(ticks.each("ticks"), levels.each("levels"), features.each("features"), orders.each("orders"))


def _trade(study: Study, splits: Mapping[str, Split], predictions: Refs, shuffled: Refs) -> Mapped[str]:
    calls = {}
    for front in study.calendar.fronts:
        own = [name for name, split in splits.items() if split.contract == front.contract]
        calls[front.contract] = {
            "orders": study.contracts.orders[front.contract],
            "predictions": {name: predictions[name] for name in own},
            "shuffled": {name: shuffled[name] for name in own},
            "days": front.days,
            "test_from": splits[own[0]].days[0] if own else None,
        }
    return steps.trade.map(study.run, calls, terms=study.terms, shuffles=study.params.shuffle_count())


def _backtest(study: Study, tested: Tested) -> tuple[Ref, Refs]:
    """The statistics, and the interactive chart by its file name."""
    run, params, terms, _, contracts, _ = study
    calls: dict[str, dict[str, Any]] = {}
    for split in tested.splits.values():
        own = {"ticks": contracts.ticks[split.contract], "trades": tested.trades[split.contract]}
        calls.setdefault(split.contract, own | {"contract": split.contract, "test_from": split.days[0]})
    fill_models = [fills for fills in terms.ladder if fills in get_args(FillModel)]
    account = {"instrument": terms.instrument, "capital": params.capital}
    done = steps.backtest.map(run, calls, **account, fill_models=fill_models, charted=terms.fills)
    results = {"trades": tested.trades, "profits": tested.profits, "by_contract": done.each("statistics")}
    statistics = steps.pool_statistics(run, **results, fill_models=fill_models, fee=terms.instrument.fee)["statistics"]
    if not done:
        return statistics, {}
    chart = steps.chart(run, bars=done.each("bars"), trades=tested.trades, fills=terms.fills, **account)["chart"]
    return statistics, {CHART_FILE: chart}


def _report(study: Study, models: Mapping[str, Models], tested: Tested, statistics: Ref) -> Ref:
    # The paper explains its last model, but one with only a few test approaches would show little.
    sizes = {name: min(ref.rows or 0, ENOUGH_TO_EXPLAIN) for name, ref in reversed(tested.predictions.items())}
    return steps.study_report(
        study.run,
        verdict=tested.verdict,
        calendar=study.calendar,
        ticks={contract: ref.rows for contract, ref in study.contracts.ticks.items()},
        sample=next(iter(study.contracts.ticks.values())),
        levels=study.contracts.levels,
        fits={name: trained.fits for name, trained in models.items()},
        predictions=tested.predictions,
        shap=tested.shap[max(sizes, key=sizes.__getitem__)] if sizes else None,
        profits=tested.profits,
        statistics=statistics,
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


def _recall(run: Run, prefix: str) -> Refs:
    return {name.removeprefix(prefix): ref for name, ref in run.recall(prefix).items()}


def _moved(day: date | None, days: int) -> date | None:
    return day + timedelta(days) if day and date.min.year < day.year < date.max.year else day
