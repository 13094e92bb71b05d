"""Does a blockchain's transaction graph add to price and social indicators?"""

from datetime import date
from typing import NamedTuple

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
from tapelab.tasks.step import Mapped


class Sources(NamedTuple):
    prices: Ref
    social: Ref | None
    transactions: dict[date, Ref]
    candles: Span
    fetched: set[date]  # the days that a fetch knows to be whole


class Models(NamedTuple):
    """By the model's name: `base`, then `full`. Too little data gives fewer."""

    choices: dict[str, Ref]
    candidates: dict[str, Ref]
    boosters: dict[str, dict[str, Ref]]  # then by seed


@study_flow("chain")
def study(run: Run, params: Params) -> Summary:
    """Forecast the next day's trend with and without the daily transaction graphs, and test the difference."""
    sources = _read(run, params)
    days = spans.chain_days(sources.transactions, params.start, params.end, sources.fetched)
    network, pairs = daily_graphs(run, sources.transactions, days)
    slices = time_slices(run, pairs, network, sources.prices, days, weighted=params.similarity == "weighted")
    modelled = days.span if params.transactions else Span(params.start or date.min, params.end or date.max)
    indicators = _indicators(run, sources, network, sources.candles, modelled)
    split = steps.split(run, indicators=indicators, test_from=params.test_from)

    models = _train(run, params, split)
    tables = _evaluate(run, params, split, models)
    judged = steps.judge_study(
        run, **split, predictions=tables["predictions"], placebos=tables["placebos"], seed=params.seed
    )

    final = "full" if "full" in models.choices else "base"
    boosters = models.boosters.get(final, {})
    tables |= steps.explain(run, test=split["test"], boosters=boosters, seed=params.seed) | {
        "network_daily": network,
        "indicators": indicators,
        "slices": slices,
        "correlations": steps.correlate_indicators(run, indicators=indicators)["correlations"],
        "slice_correlations": steps.correlate_slices(run, slices=slices)["correlations"],
    }
    transactions = {day: ref.rows for day, ref in sources.transactions.items()}
    report = steps.study_report(
        run, tables=tables | split, choices=models.choices, transactions=transactions, days=days, **judged
    )["report"]
    saved = {f"{final}-{seed}.ubj": booster for seed, booster in boosters.items()}
    if saved:
        history = {"prices": sources.prices, "days": days}
        card = steps.write_card(run, model=final, choice=models.choices[final], train=split["train"], **history)
        saved["card.json"] = card["card"]
    return run.finish(report, tables | {"candidates": models.candidates}, saved)


@study_flow("chain")
def score(run: Run, params: Score) -> Summary:
    """Forecast the next day's trend from a saved model, and add it and the known outcomes to the record."""
    boosters = run.saved_model(params.model)
    card = read_card(run.load(boosters.pop("card.json"), bytes))
    sources = _read(run, params)
    counted = [day for day in sources.transactions if day >= (card.first_address or date.min)]
    days = spans.chain_days(counted, card.first_graph, params.end, sources.fetched)
    wanted = spans.days_to_forecast(params.start, params.end, sources.candles, days)
    network, _ = daily_graphs(run, sources.transactions, days if card.model == "full" else ChainDays([], [], []))
    known = Span(card.first_price, min(wanted.last, sources.candles.last))
    indicators = _indicators(run, sources, network, known, known)
    made = steps.forecast(run, indicators=indicators, boosters=boosters, card=card, days=wanted, counted=counted)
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


def daily_graphs(run: Run, transactions: dict[date, Ref], days: ChainDays) -> tuple[Ref, dict[str, Ref]]:
    """The table of network properties, and each day's pairs."""
    before, whole = (
        {str(day): {"transactions": transactions[day]} for day in part} for part in (days.before, days.whole)
    )
    graphs = steps.describe_day.map(run, whole)
    addresses = steps.day_addresses.map(run, before).each("addresses") | graphs.each("addresses")
    recurrences = _recurrences(run, addresses, first_only=True)
    network = steps.network_daily(run, properties=graphs.each("properties"), recurrences=recurrences)["network"]
    return network, graphs.each("pairs")


def time_slices(run: Run, pairs: dict[str, Ref], network: Ref, prices: Ref, days: ChainDays, weighted: bool) -> Ref:
    events = pairs if weighted else _recurrences(run, pairs, first_only=False)
    sliced = steps.slice_time(
        run, events=events, weighted=weighted, network=network, prices=prices, last=days.last_event
    )
    return sliced["slices"]


def _recurrences(run: Run, keys: dict[str, Ref], first_only: bool) -> dict[str, Ref]:
    """Each block of days is keyed by its own days and the history before it, so a changed day repairs what follows."""
    traced: Mapped[str] = Mapped()
    for block in into_blocks({day: ref.rows or 0 for day, ref in keys.items()}):
        days = {day: keys[day] for day in block}
        traced[block[0]] = steps.trace(run, days=days, earlier=traced.each("sightings"), first_only=first_only)
    return traced.each("recurrences")


def _indicators(run: Run, sources: Sources, network: Ref, candles: Span, days: Span) -> Ref:
    families = {"prices": sources.prices, "social": sources.social, "network": network}
    return steps.join_indicators(run, **families, candles=candles, days=days)["indicators"]


def _train(run: Run, params: Params, split: dict[str, Ref]) -> Models:
    """No step here sees a test day, so a new one retrains nothing."""
    train, seeds = run.load(split["train"]), params.model_seeds()
    names = spans.models_to_fit(len(train), train["nodes"].count(), split["test"].rows or 0)
    tuned = steps.tune.map(
        run,
        {name: {"model": name} for name in names},
        train=split["train"],
        search=params.sizes().search,
        seed=seeds[0],
    )
    choices, each_seed = tuned.each("choice"), {str(seed): {"seed": seed} for seed in seeds}
    fitted = {name: steps.fit.map(run, each_seed, train=split["train"], choice=choices[name]) for name in names}
    return Models(choices, tuned.each("candidates"), {name: fitted[name].each("booster") for name in names})


def _evaluate(run: Run, params: Params, split: dict[str, Ref], models: Models) -> dict[str, Ref]:
    """Each model as trained, with refits and with Table 1's parameters; then the placebos."""
    sizes, seeds = params.sizes(), params.model_seeds()
    fixed = {name: {"model": name, "boosters": boosters} for name, boosters in models.boosters.items()}
    refits = {f"{name}_walk_forward": {"model": name, "choice": choice} for name, choice in models.choices.items()}
    published = {f"{name}_table_1": {"model": name} for name in models.choices}
    predicted = Mapped(
        steps.predict.map(run, fixed, test=split["test"])
        | steps.walk_forward.map(run, refits, **split, seeds=seeds, refit_days=params.refit_days)
        | steps.table_1.map(run, published, **split, seeds=seeds)
    )
    days = sum(part.rows or 0 for part in split.values())
    shifts = spans.placebo_shifts(days, sizes.placebos) if "full" in models.choices else []
    placebos = steps.placebo.map(
        run, {str(shift): {"shift_days": shift} for shift in shifts}, **split, search=sizes.search, seeds=seeds
    )
    return steps.score_models(
        run,
        **split,
        predictions=predicted.each("predictions"),
        seed_scores=predicted.each("seed_scores"),
        placebos=placebos.each("placebo"),
    )
