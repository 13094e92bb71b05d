"""The stages of bellwether's method: which steps each one calls, and what it hands on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from tapelab.bellwether.attributes import Label
from tapelab.bellwether.card import CARD_FILE, NETWORK_FILE, Card
from tapelab.bellwether.learning.architecture import Fit
from tapelab.bellwether.params import Params, Score
from tapelab.bellwether.spans import Span, new_spans, spans_in
from tapelab.bellwether.stock_days import symbol_of
from tapelab.errors import InputError
from tapelab.results import Summary
from tapelab.store.refs import Ref
from tapelab.tasks import bellwether as steps
from tapelab.tasks.reading import read
from tapelab.tasks.run import Run
from tapelab.tasks.step import Outputs

Parts = dict[str, Ref]


class Sample(NamedTuple):
    tapes: Parts  # by stock-day, as the labels
    labels: Parts
    quotes: Parts | None
    etfs: list[str]
    outcomes: Ref


class Network(NamedTuple):
    """The search's winner."""

    card: Card
    model: Ref
    paper_model: Ref
    searched: Outputs
    training: Outputs  # the arguments of a training step
    spans: pl.DataFrame


class Scores(NamedTuple):
    spans: dict[str, Span]
    parts: Parts  # of Influence, by span
    window_size: int


class Scored(NamedTuple):
    spans: pl.DataFrame
    calls: Parts  # by span, as the influence
    influence: Parts
    window_size: int

    def influence_in(self, split: str) -> Scores | None:
        spans = spans_in(self.spans, split)
        return Scores(spans, _only(self.influence, spans), self.window_size) if spans else None


@dataclass
class Results:
    """What the stages leave for later ones and for the run folder."""

    sample: Sample
    splits: Outputs = field(default_factory=dict)  # each by window size
    training: dict[int, Outputs] = field(default_factory=dict)  # for the window sizes that have enough windows
    network: Network | None = None
    scored: Scored | None = None
    leads: Ref | None = None
    influence: Scores | None = None
    tables: dict[str, Any] = field(default_factory=dict)
    sections: list[Ref] = field(default_factory=list)
    headline: dict[str, Ref] = field(default_factory=dict)  # for the top of the report
    controls: dict[str, Ref] = field(default_factory=dict)
    model: dict[str, Ref] = field(default_factory=dict)


def draw_sample(run: Run, params: Params | Score, etfs: list[str], window_sizes: list[int], label: Label) -> Sample:
    """Eligible stock-days, their regular trades, the quotes before each, and their windows' labels."""
    trades = read(run, "trades", params.trades, params).parts
    quotes = read(run, "quotes", params.quotes, params).parts if params.quotes else None
    master = read(run, "master", params.master, params).parts["all"] if params.master else None
    rows, quoted = {name: ref.rows for name, ref in trades.items()}, None if quotes is None else sorted(quotes)
    chosen = steps.choose_stock_days(run, trades=rows, quoted=quoted, master=master, etfs=etfs)["stock_days"]
    etf = dict(run.load(chosen).filter(outcome="kept").select("stock_day", "etf").iter_rows())
    days = {name: {"trades": trades[name], "quotes": quotes and quotes[name], "etf": etf[name]} for name in etf}
    sampled = steps.sample_day.map(run, days, min_trades=params.min_trades, window_sizes=window_sizes, label=label)
    outcomes = steps.count_sample(run, stock_days=chosen, tallies=sampled.each("tally"))["sample"]
    tapes = {name: tape for name, tape in sampled.each("tape").items() if tape.rows}
    symbols = sorted({symbol_of(name) for name in etf if etf[name]})
    return Sample(tapes, _only(sampled.each("labels"), tapes), quotes, symbols, outcomes)


def split_days(run: Run, params: Params, sample: Sample) -> Results:
    splits = steps.assign_splits(
        run, labels=sample.labels, window_sizes=params.window_sizes, test_from=params.test_from
    )
    training = {
        size: {"tapes": _only(sample.tapes, spans["stock_day"]), "spans": splits["fitting"][str(size)]}
        | {"window_size": size, "label": params.label, "settings": params.search_settings(params.preset)}
        for size in params.window_sizes
        if set((spans := run.load(splits["fitting"][str(size)]))["split"]) == {"train", "validation"}
    }
    return Results(sample, splits, training)


def search_networks(run: Run, params: Params, results: Results) -> Network:
    """The window size and the network with the best validation accuracy, and the baselines fitted on its windows."""
    sizes = list(results.training)[: None if params.preset == "paper" else 1]
    searched = steps.search.map(run, _only(results.training, sizes), seed=params.seed)
    size = max(searched, key=lambda size: run.load(searched[size]["fit"], Fit).validation_accuracy)
    winner, training = searched[size], results.training[size]
    others = {other: fitting for other, fitting in results.training.items() if other not in searched}
    refitted = steps.train.map(run, others, architecture=winner["architecture"], seed=params.seed)
    results.tables |= steps.compare_window_sizes(run, fits=searched.each("fit") | refitted.each("fit"), chosen=size)

    seen = {"labels": _only(results.sample.labels, training["tapes"]), "spans": training["spans"], "window_size": size}
    card = steps.describe_model(run, **seen, label=params.label, quotes=bool(params.quotes), etfs=results.sample.etfs)
    results.tables["trials"] = winner["trials"]
    results.headline |= card | {"fit": winner["fit"]}
    results.model = {NETWORK_FILE: winner["model"], CARD_FILE: card["card"]}
    spans = run.load(results.splits["spans"][str(size)])
    results.network = Network(
        run.load(card["card"], Card), winner["model"], winner["paper_model"], winner, training, spans
    )
    return results.network


def score_trades(
    run: Run,
    params: Params | Score,
    sample: Sample,
    spans: pl.DataFrame,
    card: Card,
    model: Ref,
    paper_model: Ref | None = None,
) -> Scored:
    calls = {
        name: {"tape": sample.tapes[span.stock_day], "span": span} for name, span in spans_in(spans, "all").items()
    }
    done = steps.score_trades.map(
        run, calls, card=card, model=model, paper_model=paper_model, score=params.influence_score
    )
    return Scored(spans, done.each("calls"), done.each("influence"), card.window_size)


def measure_accuracy(run: Run, params: Params, network: Network, scored: Scored, results: Results) -> None:
    calls = _only(scored.calls, spans_in(scored.spans, "held-out"))
    measured = steps.measure_accuracy(run, calls=calls, seed=params.seed)
    shown = {"accuracy": measured["accuracy"], "window_sizes": results.tables["window_sizes"]}
    results.sections += [
        steps.prediction_section(run, searched_all=params.preset == "paper", **shown)["section"],
        steps.network_section(run, **_only(network.searched, ["trials", "layers"]))["section"],
    ]
    results.tables |= {"accuracy": measured["accuracy"], "predictions": calls}
    results.headline["accuracy"] = measured["accuracy"]
    results.scored, results.leads = scored, measured["leads"]


def describe_influence(run: Run, params: Params | Score, influence: Scores, results: Results) -> None:
    summarised = steps.summarise(run, influence=influence.parts)
    over_time, positions, examples = steps.monitor(
        run, influence=influence.parts, window_size=influence.window_size
    ).values()
    results.sections += [
        steps.influence_section(run, score=params.influence_score, examples=examples, **summarised)["section"],
        steps.over_time_section(run, over_time=over_time)["section"],
    ]
    results.tables |= {"influence": influence.parts, "influence_over_time": over_time, "positions": positions}
    results.tables |= {"influence_summary": summarised["summary"], "correlations": summarised["correlations"]}
    results.headline["summary"] = summarised["summary"]
    results.influence = influence


def regress_influence(run: Run, influence: Scores, results: Results) -> None:
    results.tables |= steps.regress(run, influence=influence.parts, positions=results.tables["positions"])


def check_robustness(run: Run, params: Params, scored: Scored, influence: Scores, results: Results) -> None:
    others = {split: scored.influence_in(split) for split in ("held-out", "train") if split != params.influence_split}
    results.tables |= steps.check_robustness(
        run,
        coefficients=results.tables["coefficients"],
        influence=influence.parts,
        windows={name: span.windows for name, span in influence.spans.items()},
        split=params.influence_split,
        other_splits={split: scores.parts for split, scores in others.items() if scores},
        seed=params.seed,
    )


def report(run: Run, params: Params, results: Results, verdict: Ref) -> Summary:
    sections, headline, files = [*results.sections], results.headline, {}
    if results.influence:
        fitted = _only(results.tables, ["coefficients"])
        sections += steps.regression_section(run, **fitted, influence_split=params.influence_split).values()
        headline, files = headline | fitted, steps.export_tables(run, **fitted)["files"]
    if results.controls:
        shown = _only(results.tables, ["coefficients", "robustness", "positions"])
        sections += steps.controls_section(run, **shown, **results.controls).values()
        headline |= _only(results.controls, ["deletion", "agreement"])
    size = str(results.network.card.window_size if results.network else params.window_sizes[0])
    tables = {"sample": results.sample.outcomes, "spans": results.splits["spans"][size]}
    about = {"labelled": results.splits["counts"][size], "quotes": bool(params.quotes), "sections": sections}
    page = steps.study_report(run, verdict=verdict, **tables, **about, **headline)["report"]
    tables |= {name: run.empty(schema) for name, schema in steps.TABLES.items() if name not in results.tables}
    return run.finish(page, tables | results.tables, results.model, files)


def saved_network(run: Run, params: Score) -> tuple[Card, Ref]:
    files = run.saved_model(params.model)
    card = Card.from_bytes(run.load(files[CARD_FILE], bytes))
    if card.quotes != bool(params.quotes):
        needed = "with quotes: give --quotes" if card.quotes else "on trades alone: leave out --quotes"
        raise InputError(f"The model in {params.model} was trained {needed}")
    return card, files[NETWORK_FILE]


def every_window(sample: Sample, card: Card) -> pl.DataFrame:
    trades = {name: tape.rows or 0 for name, tape in sample.tapes.items()}
    return new_spans(trades, card.window_size, card.baselines.fitted_until)


def report_scores(run: Run, card: Card, scored: Scored, results: Results) -> Summary:
    """The calls on unseen days also enter the dated record."""
    run.record(steps.calls_to_record(run, calls=scored.calls)["predictions"])
    accuracy = steps.measure_accuracy(run, calls=scored.calls, seed=0)["accuracy"]
    tables = {"sample": results.sample.outcomes, "accuracy": accuracy}
    shown = {"card": card, "windows": scored.spans["windows"].sum(), "sections": results.sections[::-1]}
    page = steps.score_report(run, **tables, **shown)["report"]
    tables |= {"predictions": scored.calls} if scored.calls else {"influence": run.empty(steps.TABLES["influence"])}
    return run.finish(page, tables | results.tables)


def _only(parts: Mapping[Any, Any], names: Iterable[Any]) -> dict[Any, Any]:
    return {name: parts[name] for name in names}
