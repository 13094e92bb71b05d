"""Ramdas and Wells, "Bellwether Trades": trades → windows → network → each trade's influence → regressions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from tapelab.bellwether.card import FORMAT, Baselines, Card, Label
from tapelab.bellwether.learning.architecture import Fit
from tapelab.bellwether.params import Params, Score
from tapelab.bellwether.spans import spans_by_stock_day
from tapelab.bellwether.stock_days import DaySpans, day_of, symbol_of
from tapelab.errors import InputError
from tapelab.flows.study_flow import study_flow
from tapelab.results import Summary
from tapelab.store.refs import Ref
from tapelab.tasks import bellwether as steps
from tapelab.tasks import bellwether_learning as learning
from tapelab.tasks.reading import read
from tapelab.tasks.run import Run
from tapelab.tasks.step import Outputs, Step

NETWORK_FILE, CARD_FILE = "network.safetensors", "card.json"
Parts = dict[str, Ref]  # by stock-day
Spans = dict[str, DaySpans]


class Sample(NamedTuple):
    tapes: Parts
    etf: dict[str, bool]
    outcomes: Ref


class Windows(NamedTuple):
    sample: Sample
    size: int
    inputs: Parts
    labels: Parts


class Trained(NamedTuple):
    windows: Windows
    spans: pl.DataFrame
    training: Outputs  # the arguments of a training step
    winner: Outputs


@dataclass
class Results:
    """What the stages leave for the run folder."""

    tables: dict[str, Any] = field(default_factory=dict)
    sections: list[Ref] = field(default_factory=list)
    findings: dict[str, Ref] = field(default_factory=dict)  # for the top of the report
    model: dict[str, Ref] = field(default_factory=dict)
    files: dict[str, Ref] = field(default_factory=dict)


@study_flow("bellwether")
def study(run: Run, params: Params) -> Summary:
    """Find the trades that most influence a network's forecast of the next price move."""
    sample = _sample(run, params, params.etfs)
    windows = {size: _cut(run, sample, size, params.label) for size in params.window_sizes}
    splits = steps.assign_splits.map(
        run, {size: {"labels": cut.labels} for size, cut in windows.items()}, test_from=params.test_from
    )
    training = {
        size: {"windows": _only(windows[size].inputs, spans["stock_day"]), "spans": split["fitting"]}
        for size, split in splits.items()
        if set((spans := run.load(split["fitting"]))["split"]) == {"train", "validation"}
    }
    results, size = Results(steps.empty_tables(run) | {"sample": sample.outcomes}), params.window_sizes[0]
    if training:
        size, winner = _search(run, params, training, results)
        trained = Trained(windows[size], run.load(splits[size]["spans"]), training[size], winner)
        _evaluate(run, params, trained, results)
        if chosen := spans_by_stock_day(trained.spans, params.influence_split):
            _explain(run, params, trained, chosen, results)
    report = steps.study_report(
        run,
        sample=sample.outcomes,
        spans=splits[size]["spans"],
        labelled=splits[size]["counts"],
        quotes=bool(params.quotes),
        sections=results.sections,
        **results.findings,
    )
    return run.finish(report["report"], results.tables | {"spans": splits[size]["spans"]}, results.model, results.files)


@study_flow("bellwether")
def score(run: Run, params: Score) -> Summary:
    """Score every trade of new days with a saved network, and chart influence by venue and size over time."""
    model = run.saved_model(params.model)
    card: Card = run.load(model[CARD_FILE], Card)
    if card.format != FORMAT:
        raise InputError(f"The model in {params.model} is of format {card.format}; this tapelab reads format {FORMAT}")
    if card.quotes != bool(params.quotes):
        needed = "with quotes: give --quotes" if card.quotes else "on trades alone: leave out --quotes"
        raise InputError(f"The model in {params.model} was trained {needed}")
    sample = _sample(run, params, params.etfs or card.etfs)
    windows = _cut(run, sample, card.window_size, card.label)
    counts = {name: labels.rows for name, labels in windows.labels.items() if labels.rows}
    spans = {
        name: {"test" if day_of(name) > card.baselines.fitted_until else "train": (0, count)}
        for name, count in counts.items()
    }
    results = Results({"influence": steps.empty_tables(run)["influence"], "sample": sample.outcomes})
    calls = _call(run, windows, spans, card.baselines, model[NETWORK_FILE])
    accuracy = steps.measure_accuracy(run, calls=calls, seed=0)["accuracy"]
    if spans:
        (scores,) = _score(run, params, windows, spans, model[NETWORK_FILE])
        _describe(run, params, _attach(run, sample, scores, spans), results)
        results.tables["predictions"] = calls
    record = run.record(steps.calls_to_record(run, calls=calls)["predictions"])
    shown = {"sample": sample.outcomes, "card": card, "accuracy": accuracy, "sections": results.sections[::-1]}
    report = steps.score_report(run, windows=sum(counts.values()), **shown)
    return run.finish(report["report"], results.tables | {"accuracy": accuracy, "record": record})


def _sample(run: Run, params: Params | Score, etfs: list[str]) -> Sample:
    """The paper's section 2.2: eligible stock-days, their regular trades, and the quotes before each."""
    trades = read(run, "trades", params.trades, params).parts
    quotes = read(run, "quotes", params.quotes, params).parts if params.quotes else None
    master = read(run, "master", params.master, params).parts["all"] if params.master else None
    rows, quoted = {name: ref.rows for name, ref in trades.items()}, None if quotes is None else sorted(quotes)
    chosen = steps.choose_stock_days(run, trades=rows, quoted=quoted, master=master, etfs=etfs)["stock_days"]
    etf = dict(run.load(chosen).filter(outcome="kept").select("stock_day", "etf").iter_rows())
    days = {name: {"trades": trades[name], "quotes": quotes[name] if quotes else None} for name in etf}
    sampled = steps.sample_day.map(run, days, min_trades=params.min_trades)
    outcomes = steps.count_sample(run, stock_days=chosen, counts=sampled.each("counts"))["sample"]
    return Sample({name: tape for name, tape in sampled.each("tape").items() if tape.rows}, etf, outcomes)


def _cut(run: Run, sample: Sample, size: int, label: Label) -> Windows:
    days = {name: {"tape": tape, "etf": sample.etf[name]} for name, tape in sample.tapes.items()}
    cut = steps.cut_windows.map(run, days, window_size=size, label=label)
    return Windows(sample, size, cut.each("windows"), cut.each("labels"))


def _search(run: Run, params: Params, training: dict[int, Outputs], results: Results) -> tuple[int, Outputs]:
    """Section 2.4: the window size and the network with the best validation accuracy."""
    shared = {"settings": params.search_settings(params.preset), "seed": params.seed}
    sizes = list(training) if params.preset == "paper" else list(training)[:1]
    searched = learning.search.map(run, _only(training, sizes), **shared)
    size = max(searched, key=lambda size: run.load(searched[size]["fit"], Fit).validation_accuracy)
    winner, others = searched[size], _only(training, [other for other in training if other not in searched])
    refitted = learning.train.map(run, others, architecture=winner["architecture"], **shared)
    by_size = steps.compare_window_sizes(run, fits=searched.each("fit") | refitted.each("fit"), chosen=size)
    results.tables |= by_size | {"trials": winner["trials"]}
    results.findings["fit"] = winner["fit"]
    return size, winner


def _evaluate(run: Run, params: Params, trained: Trained, results: Results) -> None:
    """Tables 2 to 5, with the baselines that the paper lacks."""
    windows, spans, training, winner = trained
    fitted = steps.fit_baselines(run, labels=_only(windows.labels, training["windows"]), spans=training["spans"])
    etfs = sorted({symbol_of(name) for name, etf in windows.sample.etf.items() if etf})
    card = steps.describe_model(
        run, window_size=windows.size, label=params.label, quotes=bool(params.quotes), etfs=etfs, **fitted
    )
    baselines = run.load(fitted["baselines"], Baselines)
    calls = _call(
        run, windows, spans_by_stock_day(spans, "held-out"), baselines, winner["model"], winner["paper_model"]
    )
    measured = steps.measure_accuracy(run, calls=calls, seed=params.seed)
    shown = {"accuracy": measured["accuracy"], "window_sizes": results.tables["window_sizes"]}
    results.sections += [
        steps.prediction_section(run, searched_all=params.preset == "paper", **shown)["section"],
        steps.network_section(run, trials=winner["trials"], layers=winner["layers"])["section"],
    ]
    results.tables |= {"accuracy": measured["accuracy"], "predictions": calls}
    results.findings |= measured | card
    results.model = {NETWORK_FILE: winner["model"], CARD_FILE: card["card"]}


def _explain(run: Run, params: Params, trained: Trained, chosen: Spans, results: Results) -> None:
    """Sections 2.5 to 3: every trade's influence, its regressions, and their controls."""
    windows, spans, _, winner = trained
    (scores,) = _score(run, params, windows, spans_by_stock_day(spans, "all"), winner["model"])
    influence = _attach(run, windows.sample, scores, chosen)
    _describe(run, params, influence, results)
    regressed = steps.regress(run, influence=influence)
    robustness = steps.check_robustness(
        run,
        influence=influence,
        training=_attach(run, windows.sample, scores, spans_by_stock_day(spans, "train")),
        held_out=_attach(run, windows.sample, scores, spans_by_stock_day(spans, "held-out")),
        trades=sum(part.rows or 0 for part in influence.values()),
        seed=params.seed,
    )
    retrained, untrained = _regress_other_networks(run, params, trained, chosen)
    compared = steps.compare_networks(
        run, estimates=regressed["estimates"], retrained=retrained, untrained=untrained["estimates"]
    )
    deletion = _delete(run, params, trained, scores, chosen)
    coefficients = compared["coefficients"]
    positions = {"positions": regressed["positions"], "untrained_positions": untrained["positions"]}
    results.sections += [
        steps.regression_section(run, coefficients=coefficients, influence_split=params.influence_split)["section"],
        steps.controls_section(run, **compared, **robustness, **positions, **deletion)["section"],
    ]
    results.tables |= robustness | {"coefficients": coefficients, "positions": regressed["positions"]}
    results.findings |= compared | deletion | {"summary": results.tables["influence_summary"]}
    results.files = steps.export_tables(run, coefficients=coefficients)["files"]


def _regress_other_networks(
    run: Run, params: Params, trained: Trained, chosen: Spans
) -> tuple[dict[str, Ref], Outputs]:
    """The winner's architecture trained from other seeds, and with no training."""
    windows, _, training, winner = trained
    seeds = {f"seed {n}": {"seed": params.seed + n} for n in range(1, params.seed_count(params.preset))}
    settings = params.search_settings(params.preset)
    networks = learning.train.map(run, seeds, architecture=winner["architecture"], settings=settings, **training)
    networks["untrained"] = learning.untrain(run, model=winner["model"], seed=params.seed)
    scores = _score(run, params, windows, chosen, *networks.each("model").values())
    scored = {
        name: {"influence": _attach(run, windows.sample, parts, chosen)}
        for name, parts in zip(networks, scores, strict=True)
    }
    regressed = steps.regress.map(run, scored, errors=False)
    return _only(regressed.each("estimates"), seeds), regressed["untrained"]


def _delete(run: Run, params: Params, trained: Trained, scores: Parts, chosen: Spans) -> Outputs:
    days = {name: {"windows": trained.windows.inputs[name], "scores": scores[name]} for name in chosen}
    shifts = learning.delete_trades.map(run, days, model=trained.winner["model"], seed=params.seed).each("shifts")
    labels = _only(trained.windows.labels, chosen)
    return steps.measure_deletion(run, shifts=shifts, labels=labels, spans=chosen, seed=params.seed)


def _describe(run: Run, params: Params | Score, influence: Parts, results: Results) -> None:
    """Tables 7 and 8, single windows, and influence over time."""
    summarised = steps.summarise(run, influence=influence)
    examples = steps.pick_examples(run, influence=influence)
    over_time = steps.influence_over_time(run, influence=influence)
    results.sections += [
        steps.influence_section(run, score=params.influence_score, **summarised, **examples)["section"],
        steps.over_time_section(run, **over_time)["section"],
    ]
    results.tables |= {
        "influence": influence,
        "influence_summary": summarised["summary"],
        "correlations": summarised["correlations"],
        "influence_over_time": over_time["over_time"],
    }


def _call(run: Run, windows: Windows, spans: Spans, baselines: Baselines, *models: Ref) -> Parts:
    """`models` are the network, and the paper's if it is to be shown beside it."""
    predictions, *papers = _apply(run, learning.predict, "predictions", windows, spans, models)
    calls = {
        name: {"stock_day": name, "labels": windows.labels[name], "spans": spans[name]}
        | {"predictions": predictions[name], "paper_predictions": papers[0][name] if papers else None}
        | {"baselines": baselines.only(symbol_of(name))}
        for name in spans
    }
    return steps.call_windows.map(run, calls).each("calls")


def _score(run: Run, params: Params | Score, windows: Windows, spans: Spans, *models: Ref) -> list[Parts]:
    return _apply(run, learning.score_trades, "scores", windows, spans, models, score=params.influence_score)


def _apply(
    run: Run, step: Step, output: str, windows: Windows, spans: Spans, models: Sequence[Ref], **shared: Any
) -> list[Parts]:
    """Every model on every stock-day, in one trip to the GPU pool."""
    calls = {(model, name): {"model": model, "windows": windows.inputs[name]} for model in models for name in spans}
    done = step.map(run, calls, **shared).each(output)
    return [{name: done[model, name] for name in spans} for model in models]


def _attach(run: Run, sample: Sample, scores: Parts, spans: Spans) -> Parts:
    days = {
        name: {"tape": sample.tapes[name], "scores": scores[name], "spans": spans[name]}
        | {"symbol": symbol_of(name), "etf": sample.etf[name]}
        for name in spans
    }
    return steps.attach_scores.map(run, days).each("influence")


def _only(parts: Mapping[Any, Any], names: Iterable[Any]) -> dict[Any, Any]:
    return {name: parts[name] for name in names}
