"""Does a blockchain's transaction graph add to price and social indicators?"""

from collections.abc import Mapping
from datetime import date
from typing import Any, NamedTuple

from tapelab.chain import spans
from tapelab.chain.blocks import into_blocks
from tapelab.chain.card import read_card
from tapelab.chain.params import Params, Score
from tapelab.chain.spans import ChainDays, Span
from tapelab.flows.study_flow import study_flow
from tapelab.results import Summary
from tapelab.store.refs import Ref
from tapelab.tasks import chain as steps
from tapelab.tasks.reading import read
from tapelab.tasks.run import Run


class Sources(NamedTuple):
    prices: Ref
    social: Ref | None
    transactions: dict[date, Ref]
    candles: Span
    fetched: set[date]  # the days that a fetch knows to be whole


@study_flow("chain")
def study(run: Run, params: Params) -> Summary:
    """Forecast the next day's trend with and without the daily transaction graphs, and test the difference."""
    sources = _read(run, params)
    days = spans.chain_days(sources.transactions, params.start, params.end, sources.fetched)
    network, pairs = _daily_graphs(run, sources, days)
    weighted = params.similarity == "weighted"
    events = pairs if weighted else _recurrences(run, pairs, first_only=False)
    slices = steps.slice_time(
        run, events=events, weighted=weighted, network=network, prices=sources.prices, last=days.last_event
    )["slices"]

    modelled = days.span if params.transactions else Span(params.start or date.min, params.end or date.max)
    indicators = _indicators(run, sources, network, sources.candles, modelled)
    split = steps.split(run, indicators=indicators, test_from=params.test_from)
    train, test = split["train"], split["test"]

    sizes, seeds = params.sizes(), params.model_seeds()
    models = spans.models_to_fit(train.rows, run.load(train)["nodes"].count(), test.rows)
    each = {model: {"model": model} for model in models}
    tuned = steps.tune.map(run, each, train=train, search=sizes.search, seed=seeds[0])
    choices = _output("choice", tuned)
    boosters = {model: _fit_seeds(run, train, choice, seeds) for model, choice in choices.items()}
    fixed = steps.predict.map(run, {m: each[m] | {"boosters": boosters[m]} for m in models}, test=test)
    as_published = steps.table_1.map(run, each, **split, seeds=seeds)
    refitted = steps.walk_forward.map(
        run, {m: each[m] | {"choice": choices[m]} for m in models}, **split, seeds=seeds, refit_days=params.refit_days
    )
    shifts = spans.placebo_shifts(train.rows + test.rows, sizes.placebos) if "full" in models else []
    placebos = steps.placebo.map(
        run, {str(shift): {"shift_days": shift} for shift in shifts}, **split, search=sizes.search, seeds=seeds
    )

    variants = fixed | {f"{m}_walk_forward": refitted[m] for m in models}
    variants |= {f"{m}_table_1": as_published[m] for m in models}
    tables = steps.score_models(
        run,
        **split,
        predictions=_output("predictions", variants),
        seed_scores=_output("seed_scores", variants),
        placebos=_output("placebo", placebos),
    )
    judged = steps.judge_study(
        run, **split, predictions=tables["predictions"], placebos=tables["placebos"], seed=params.seed
    )
    final = "full" if "full" in models else "base"
    tables |= steps.explain(run, test=test, boosters=boosters.get(final, {}), seed=params.seed) | {
        "network_daily": network,
        "indicators": indicators,
        "slices": slices,
        "correlations": steps.correlate_indicators(run, indicators=indicators)["correlations"],
        "slice_correlations": steps.correlate_slices(run, slices=slices)["correlations"],
    }
    transactions = {day: ref.rows for day, ref in sources.transactions.items()}
    report = steps.study_report(
        run, tables=tables | split, choices=choices, transactions=transactions, days=days, **judged
    )["report"]
    saved = {f"{final}-{seed}.ubj": booster for seed, booster in boosters.get(final, {}).items()}
    if saved:
        history = {"first_price": sources.candles.first, "counted": days.before[:1] + days.whole[:1]}
        saved["card.json"] = steps.write_card(run, model=final, choice=choices[final], train=train, **history)["card"]
    return run.finish(report, tables | {"candidates": _output("candidates", tuned)}, saved)


@study_flow("chain")
def score(run: Run, params: Score) -> Summary:
    """Forecast the next day's trend from a saved model, and add it and the known outcomes to the record."""
    boosters = run.saved_model(params.model)
    card = read_card(run.load(boosters.pop("card.json"), bytes))
    sources = _read(run, params)
    counted = [day for day in sources.transactions if day >= (card.first_address or date.min)]
    days = spans.chain_days(counted, card.first_graph, params.end, sources.fetched)
    wanted = spans.days_to_forecast(params.start, params.end, sources.candles, days)
    network, _ = _daily_graphs(run, sources, days if card.model == "full" else ChainDays([], [], []))
    known = Span(card.first_price, min(wanted.last, sources.candles.last))
    indicators = _indicators(run, sources, network, known, known)
    made = steps.forecast(
        run, indicators=indicators, boosters=boosters, card=card, days=wanted, first_address=min(counted, default=None)
    )
    tables = {"forecasts": made["forecasts"], "record": run.record(made["predictions"], made["outcomes"])}
    report = steps.forecast_report(run, **tables, indicators=indicators, card=card)["report"]
    return run.finish(report, tables | {"indicators": indicators})


def _read(run: Run, params: Params | Score) -> Sources:
    prices = read(run, "prices", params.prices, params).parts["all"]
    chain = read(run, "transactions", params.transactions, params)
    dates = run.load(prices)["date"]
    return Sources(
        prices=prices,
        candles=spans.closed_candles(dates.min(), dates.max()),
        social=read(run, "social", params.social, params).parts.get("all"),
        transactions={date.fromisoformat(day): ref for day, ref in chain.parts.items()},
        fetched={date.fromisoformat(day) for day in chain.whole_days},
    )


def _daily_graphs(run: Run, sources: Sources, days: ChainDays) -> tuple[Ref, dict[str, Ref]]:
    """The table of network properties, and each day's pairs."""
    before, whole = (
        {str(day): {"transactions": sources.transactions[day]} for day in part} for part in (days.before, days.whole)
    )
    graphs = steps.describe_day.map(run, whole)
    addresses = _output("addresses", steps.day_addresses.map(run, before) | graphs)
    recurrences = _recurrences(run, addresses, first_only=True)
    network = steps.network_daily(run, properties=_output("properties", graphs), recurrences=recurrences)["network"]
    return network, _output("pairs", graphs)


def _recurrences(run: Run, keys: dict[str, Ref], first_only: bool) -> dict[str, Ref]:
    """Each block of days is keyed by its own days and the history before it, so a changed day repairs what follows."""
    traced: dict[str, dict[str, Ref]] = {}
    for block in into_blocks({day: ref.rows or 0 for day, ref in keys.items()}):
        days = {day: keys[day] for day in block}
        traced[block[0]] = steps.trace(run, days=days, earlier=_output("sightings", traced), first_only=first_only)
    return _output("recurrences", traced)


def _indicators(run: Run, sources: Sources, network: Ref, candles: Span, days: Span) -> Ref:
    families = {"prices": sources.prices, "social": sources.social, "network": network}
    return steps.join_indicators(run, **families, candles=candles, days=days)["indicators"]


def _fit_seeds(run: Run, train: Ref, choice: Ref, seeds: list[int]) -> dict[str, Ref]:
    fitted = steps.fit.map(run, {str(seed): {"seed": seed} for seed in seeds}, train=train, choice=choice)
    return _output("booster", fitted)


def _output(name: str, results: Mapping[str, Mapping[str, Any]]) -> dict[str, Ref]:
    return {key: outputs[name] for key, outputs in results.items()}
