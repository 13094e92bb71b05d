"""The wiring of the extrema study's `score`."""

from typing import NamedTuple

from tapelab.extrema.card import CARD_FILE, Card
from tapelab.extrema.instruments import Instrument, Sessions
from tapelab.extrema.params import Score, group
from tapelab.extrema.resume import Scope, piece_name
from tapelab.extrema.rolls import contract_of, root_of
from tapelab.extrema.rules import Terms
from tapelab.flows import extrema_market as market
from tapelab.flows.extrema_market import Refs
from tapelab.results import Summary
from tapelab.store.files import digest_of
from tapelab.tasks import extrema as steps
from tapelab.tasks.run import Run
from tapelab.tasks.step import Mapped, Outputs


class Job(NamedTuple):
    run: Run
    params: Score
    files: Refs  # of the model
    card: Card
    instrument: Instrument


class Days(NamedTuple):
    """`given` and `kept` hold each partition's `ticks` and `activity`."""

    given: dict[str, Refs]
    kept: dict[str, Refs]  # by the store, from earlier runs
    memory: str  # the name that they are kept under, one for each model and product


def open_model(run: Run, params: Score) -> Job:
    """The product is the model's, unless the parameters name another."""
    files = run.saved_model(params.model)
    card = Card.from_bytes(run.load(files[CARD_FILE], bytes))
    if params.instrument == card.preset:  # naming it again must not undo the fee or hours that the model was given
        params = params.model_copy(update={"instrument": None})
    instrument = params.product(card.instrument)
    if not (params.instrument or params.root):
        params = params.model_copy(update={"instrument": card.preset, "root": card.root})
    return Job(run, params, files, card, instrument)


def days_with_history(job: Job) -> Days:
    run, params, files, _, instrument = job
    days = Mapped(
        (piece_name(part, run.load(out["activity"])), out)
        for part, out in market.day_ticks(run, params, instrument, start=None).items()
        if out["activity"].rows
    )
    product = sorted({root_of(contract_of(part)) or "" for part in days})
    memory = digest_of(f"{files[CARD_FILE].digest} {group(Sessions, instrument)} {product}".encode())[:16]
    given = {name: days.each(name) for name in ("ticks", "activity")}
    return Days(given, {name: _recall(run, f"{memory}/{name}/") if params.resume else {} for name in given}, memory)


def scope(job: Job, days: Days) -> Scope:
    run, params, _, card, instrument = job
    asked = {"card": card, "instrument": instrument, "start": params.start, "end": params.end}
    found = steps.scope(run, given=days.given["activity"], remembered=days.kept["activity"], **asked)
    return run.load(found["scope"], Scope)


def decide_and_trade(job: Job, days: Days, scope: Scope) -> Outputs:
    run, _, files, card, instrument = job
    terms = Terms(
        instrument=instrument, levels=card.levels, latency_ms=card.latency_ms, fills=scope.fills, ladder=(scope.fills,)
    )
    ticks, fronts = days.kept["ticks"] | days.given["ticks"], [scored.front for scored in scope.contracts]
    _, levels, features, orders = market.contracts(run, ticks, fronts, terms, card.features, scope.book)
    return steps.score_contracts(run, files=files, scope=scope, levels=levels, features=features, orders=orders)


def finish(job: Job, days: Days, scope: Scope, scores: Outputs) -> Summary:
    tables = {name: scores[name] for name in ("decisions", "trades", "open_position")}
    report = steps.score_report(job.run, card=job.card, scope=scope, **tables)["report"]
    if job.params.resume:
        job.run.remember(
            {f"{days.memory}/{name}/{part}": ref for name, parts in days.given.items() for part, ref in parts.items()}
        )
    job.run.record(scores["predictions"])
    return job.run.finish(report, tables)


def _recall(run: Run, prefix: str) -> Refs:
    return {name.removeprefix(prefix): ref for name, ref in run.recall(prefix).items()}
