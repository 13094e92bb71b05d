"""Will price rebound from a recent extreme, and does trading that pay?"""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any, NamedTuple, get_args

from tapelab.extrema.card import CARD_FILE, MODEL_FILE, Card, Fit, headline, read_card
from tapelab.extrema.fills import default_fills, ladder
from tapelab.extrema.instruments import Instrument, Sessions
from tapelab.extrema.judgement import TOUCHES_NEEDED
from tapelab.extrema.params import Params, Score, group
from tapelab.extrema.report.terms import CHART_FILE, Terms
from tapelab.extrema.resume import Scope
from tapelab.extrema.rolls import Calendar, Front, contract_of, one_product
from tapelab.extrema.rules import FeatureRules, FillModel, LevelRules, RollRules
from tapelab.extrema.walk import Plan, Split, Training
from tapelab.flows.study_flow import study_flow
from tapelab.results import Summary
from tapelab.store.files import digest_of
from tapelab.store.refs import Ref
from tapelab.tasks import extrema as steps
from tapelab.tasks.reading import read
from tapelab.tasks.run import Run
from tapelab.tasks.step import Outputs

Refs = dict[str, Ref]


class Contracts(NamedTuple):
    """Each by the contract's name."""

    ticks: Refs
    levels: Refs
    features: Refs
    orders: Refs


class Models(NamedTuple):
    """Those of one training span, by rebound size."""

    training: Outputs
    fits: list[Fit]
    trees: dict[int, Ref]
    selection: list[Ref]


class Tested(NamedTuple):
    """By the name of the training span, except the last two, which are by contract."""

    splits: dict[str, Split]
    predictions: Refs
    shap: Refs
    trades: Refs
    profits: Refs


@study_flow("extrema")
def study(run: Run, params: Params) -> Summary:
    """Learn which price levels rebound, trade them on the next contract, and test the profit under real fills."""
    calendar, contracts, terms, plan = prepare(run, params)
    trainings = [split.training for split in plan.splits] + ([plan.final] if plan.final else [])
    models = fit(run, params, contracts, terms, trainings)
    tested = test(run, params, calendar, contracts, terms, plan, models)
    verdict = steps.conclude(
        run, profits=tested.profits, predictions=tested.predictions, fills=terms.fills, seed=params.seed
    )
    statistics, files = _backtest(run, params, contracts, terms, tested)

    # The paper explains its last model; one with only a few test approaches would show little.
    explained = max(
        reversed(tested.splits),
        key=lambda name: min(tested.predictions[name].rows or 0, TOUCHES_NEEDED * len(params.rebound_sizes)),
        default=None,
    )
    report = steps.study_report(
        run,
        **verdict,
        calendar=calendar,
        ticks={contract: ref.rows for contract, ref in contracts.ticks.items()},
        sample=contracts.ticks[calendar.fronts[0].contract],
        levels=contracts.levels,
        fits={name: trained.fits for name, trained in models.items()},
        predictions=tested.predictions,
        shap=tested.shap[explained] if explained else None,
        profits=tested.profits,
        statistics=statistics,
        terms=terms,
        seed=params.seed,
    )["report"]
    selection = {ref.path: ref for trained in models.values() for ref in trained.selection}
    learned = {"predictions": tested.predictions, "selection": selection, "shap": tested.shap}
    tables = {"levels": contracts.levels, "features": contracts.features, "statistics": statistics}
    tables |= {"trades": tested.trades, "profits": tested.profits}
    tables |= (
        learned
        if all(learned.values())
        else steps.nothing_learned(run) | {name: parts for name, parts in learned.items() if parts}
    )
    final = plan.final.name if plan.final else ""
    saved = _save(run, params, terms, final, models[final], calendar.fronts[-1].days[-1]) if final in models else {}
    return run.finish(report, tables, saved, files)


@study_flow("extrema")
def score(run: Run, params: Score) -> Summary:
    """Apply a saved model to new ticks, going on from the days scored before, and record its decisions."""
    saved = run.saved_model(params.model)
    card = read_card(run.load(saved[CARD_FILE], bytes))
    instrument = params.product(card.instrument)
    days = _day_ticks(run, params, instrument, None)
    memory = digest_of(f"{saved[CARD_FILE].digest} {group(Sessions, instrument)}".encode())[:16]
    known = {
        name: {
            f"{contract_of(part)}/{run.load(out['activity'])['first'][0]:%Y%m%dT%H%M%S%f}": out[name]
            for part, out in days.items()
            if out["activity"].rows
        }
        for name in ("ticks", "activity")
    }
    kept = {name: _recall(run, f"{memory}/{name}/") if params.resume else {} for name in known}
    found = steps.scope(
        run,
        given=known["activity"],
        remembered=kept["activity"],
        card=card,
        instrument=instrument,
        start=params.start,
        end=params.end,
    )
    scope = run.load(found["scope"], Scope)
    fills = card.fills if card.fills in ladder(scope.book) else default_fills(scope.book)
    fronts = [scored.front for scored in scope.contracts]
    _, *made = _contracts(
        run,
        kept["ticks"] | known["ticks"],
        fronts,
        instrument,
        card.levels,
        card.features,
        scope.book,
        card.latency_ms,
        [fills],
    )
    levels, features, orders = made
    tables = steps.score_contracts(
        run, model=saved[MODEL_FILE], fit=card.fit, scope=scope, levels=levels, features=features, orders=orders
    )
    predictions = tables.pop("predictions")
    report = steps.score_report(run, card=card, scope=scope, fills=fills, **tables)["report"]
    if params.resume:
        run.remember({f"{memory}/{name}/{part}": ref for name, parts in known.items() for part, ref in parts.items()})
    return run.finish(report, tables | {"record": run.record(predictions)})


def prepare(run: Run, params: Params) -> tuple[Calendar, Contracts, Terms, Plan]:
    """From files to each front contract's ticks, levels, features and orders, and the splits that they allow."""
    instrument = params.product()
    days = _day_ticks(run, params, instrument, params.start)
    rolled = steps.front_contracts(
        run, activity=_each(days, "activity"), rules=group(RollRules, params), start=params.start, end=params.end
    )
    calendar = run.load(rolled["calendar"], Calendar)
    terms = Terms(
        instrument=instrument,
        stop=params.stop,
        rebound_sizes=params.rebound_sizes,
        fills=default_fills(calendar.book, params.fills),
        ladder=ladder(calendar.book),
        latency_ms=params.latency_ms,
    )
    rules = group(LevelRules, params), group(FeatureRules, params)
    contracts = _contracts(
        run, _each(days, "ticks"), calendar.fronts, instrument, *rules, calendar.book, params.latency_ms, terms.ladder
    )
    planned = steps.plan_splits(
        run, levels=contracts.levels, calendar=calendar, min_examples=params.min_examples, test_from=params.test_from
    )
    return calendar, contracts, terms, run.load(planned["plan"], Plan)


def fit(
    run: Run, params: Params, contracts: Contracts, terms: Terms, trainings: Sequence[Training]
) -> dict[str, Models]:
    """A model for each training span and rebound size. A span that gives none is left out."""
    tables = {"levels": contracts.levels, "features": contracts.features, "orders": contracts.orders}
    spans = {
        training.name: {"before": training.before}
        | {name: {one: parts[one] for one in training.contracts} for name, parts in tables.items()}
        for training in trainings
    }
    sets = steps.training_set.map(run, spans, fills=terms.fills)
    calls = {
        (name, size): sets[name] | {"name": name, "rebound_size": size}
        for name in sets
        for size in params.rebound_sizes
    }
    models: dict[str, Models] = {}
    for (name, size), out in steps.train.map(run, calls, search=params.search(), seed=params.seed).items():
        if fitted := run.load(out["fit"], Fit | None):
            trained = models.setdefault(name, Models(sets[name], [], {}, []))
            trained.fits.append(fitted)
            trained.trees[size] = out["model"]
            trained.selection.append(out["selection"])
    return models


def test(
    run: Run,
    params: Params,
    calendar: Calendar,
    contracts: Contracts,
    terms: Terms,
    plan: Plan,
    models: Mapping[str, Models],
) -> Tested:
    """Decide on each test span, explain the decisions, and trade them beside the baselines."""
    splits = {split.training.name: split for split in plan.splits if split.training.name in models}
    calls = {
        name: {
            "name": name,
            "models": models[name].trees,
            "fits": models[name].fits,
            "first": split.days[0],
            "last": split.days[-1],
        }
        | {"levels": contracts.levels[split.contract], "features": contracts.features[split.contract]}
        for name, split in splits.items()
    }
    predictions = _each(steps.predict.map(run, calls), "predictions")
    best = {name: headline(models[name].fits) for name in splits}
    each = {
        name: {"fit": best[name], "predictions": predictions[name], "features": calls[name]["features"]}
        for name in splits
    }
    shap = steps.explain.map(
        run, {name: each[name] | {"model": models[name].trees[best[name].rebound_size]} for name in splits}
    )
    shuffled = steps.shuffled_labels.map(
        run,
        {
            name: each[name]
            | {"examples": models[name].training["examples"], "training_features": models[name].training["features"]}
            for name in splits
        },
        borders=params.search().borders,
        shuffles=params.shuffle_count(),
        seed=params.seed,
    )
    by_contract = {}
    for front in calendar.fronts:
        own = [name for name, split in splits.items() if split.contract == front.contract]
        by_contract[front.contract] = {
            "orders": contracts.orders[front.contract],
            "predictions": {name: predictions[name] for name in own},
            "shuffled": {name: shuffled[name]["shuffled"] for name in own},
            "days": front.days,
            "test_from": splits[own[0]].days[0] if own else None,
        }
    traded = steps.trade.map(
        run,
        by_contract,
        rebound_sizes=params.rebound_sizes,
        shuffles=params.shuffle_count(),
        ladder=terms.ladder,
        fills=terms.fills,
    )
    return Tested(splits, predictions, _each(shap, "shap"), _each(traded, "trades"), _each(traded, "profits"))


def _day_ticks(run: Run, params: Params | Score, instrument: Instrument, start: date | None) -> dict[str, Outputs]:
    # The readers cut by UTC day, and a trading day opens the evening before. The roll needs the day before that.
    wider = {"start": _moved(start, -7), "end": _moved(params.end, 1)}
    events = read(run, "ticks", params.ticks, params.model_copy(update=wider)).parts
    calls = {
        part: {"events": events[part], "contract": contract_of(part)}
        for part in one_product(events, params.root, params.instrument)
    }
    return steps.day_ticks.map(run, calls, sessions=group(Sessions, instrument))


def _contracts(
    run: Run,
    days: Refs,
    fronts: Sequence[Front],
    instrument: Instrument,
    level_rules: LevelRules,
    feature_rules: FeatureRules,
    book: bool,
    latency_ms: float,
    fills: Sequence[str],
) -> Contracts:
    spans = {
        front.contract: {
            "days": {part: days[part] for part in front.parts},
            "first": front.days[0],
            "last": front.days[-1],
        }
        for front in fronts
    }
    ticks = steps.contract_ticks.map(run, spans)
    named = {contract: ticks[contract] | {"contract": contract} for contract in ticks}
    levels = steps.find_levels.map(run, named, rules=level_rules, tick_size=instrument.tick_size)
    both = {contract: ticks[contract] | levels[contract] for contract in ticks}
    features = steps.level_features.map(run, both, rules=feature_rules, book=book)
    orders = steps.work_orders.map(
        run, both, instrument=instrument, stop=level_rules.stop, latency_ms=latency_ms, fills=fills
    )
    return Contracts(
        _each(ticks, "ticks"), _each(levels, "levels"), _each(features, "features"), _each(orders, "orders")
    )


def _backtest(run: Run, params: Params, contracts: Contracts, terms: Terms, tested: Tested) -> tuple[Ref, Refs]:
    """The statistics, and the interactive chart by its file name."""
    calls: dict[str, dict[str, Any]] = {}
    for split in tested.splits.values():
        own = {"ticks": contracts.ticks[split.contract], "trades": tested.trades[split.contract]}
        calls.setdefault(split.contract, own | {"contract": split.contract, "test_from": split.days[0]})
    fill_models = [fills for fills in terms.ladder if fills in get_args(FillModel)]
    account = {"instrument": terms.instrument, "capital": params.capital}
    done = steps.backtest.map(run, calls, **account, fill_models=fill_models, charted=terms.fills)
    statistics = steps.pool_statistics(
        run,
        trades=tested.trades,
        profits=tested.profits,
        by_contract=_each(done, "statistics"),
        fill_models=fill_models,
        fee=terms.instrument.fee,
    )["statistics"]
    if not done:
        return statistics, {}
    chart = steps.chart(run, bars=_each(done, "bars"), trades=tested.trades, fills=terms.fills, **account)["chart"]
    return statistics, {CHART_FILE: chart}


def _save(run: Run, params: Params, terms: Terms, name: str, models: Models, data_end: date) -> Refs:
    best = headline(models.fits)
    card = Card(
        trained_on=name,
        data_end=data_end,
        fit=best,
        instrument=terms.instrument,
        rolls=group(RollRules, params),
        levels=group(LevelRules, params).model_copy(update={"rebound_sizes": (best.rebound_size,)}),
        features=group(FeatureRules, params),
        fills=terms.fills,
        latency_ms=params.latency_ms,
    )
    return {MODEL_FILE: models.trees[best.rebound_size], CARD_FILE: steps.write_card(run, card=card)["card"]}


def _recall(run: Run, prefix: str) -> Refs:
    return {name.removeprefix(prefix): ref for name, ref in run.recall(prefix).items()}


def _moved(day: date | None, days: int) -> date | None:
    return day and min(max(day, date.min + timedelta(7)), date.max - timedelta(7)) + timedelta(days)


def _each(results: Mapping[str, Outputs], output: str) -> Refs:
    return {name: outputs[output] for name, outputs in results.items()}
