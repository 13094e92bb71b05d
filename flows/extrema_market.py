"""The extrema study's wiring from files to contracts, which `study` and `score` share."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

from tapelab.extrema.fills import default_fills, ladder
from tapelab.extrema.instruments import Instrument, Sessions
from tapelab.extrema.params import Params, Score, group
from tapelab.extrema.rolls import Calendar, Front, contract_of, one_product
from tapelab.extrema.rules import FeatureRules, LevelRules, RollRules, Terms
from tapelab.store.refs import Ref
from tapelab.tasks import extrema as steps
from tapelab.tasks.reading import read
from tapelab.tasks.run import Run
from tapelab.tasks.step import Mapped

Refs = dict[str, Ref]


class Contracts(NamedTuple):
    """Each by the contract's name."""

    ticks: Refs
    levels: Refs
    features: Refs
    orders: Refs


def day_ticks(run: Run, params: Params | Score, instrument: Instrument, start: date | None) -> Mapped[str]:
    # The readers cut by UTC day, and a trading day opens the evening before. The roll needs the day before that.
    wider = {"start": _moved(start, -7), "end": _moved(params.end, 1)}
    events = read(run, "ticks", params.ticks, params.model_copy(update=wider)).parts
    calls = {
        part: {"events": events[part], "contract": contract_of(part)}
        for part in one_product(events, params.root, params.instrument)
    }
    return steps.day_ticks.map(run, calls, sessions=group(Sessions, instrument))


def front_contracts(run: Run, params: Params, days: Mapped[str]) -> Calendar:
    rolled = steps.front_contracts(
        run, activity=days.each("activity"), rules=group(RollRules, params), start=params.start, end=params.end
    )
    return run.load(rolled["calendar"], Calendar)


def terms(params: Params, book: bool) -> Terms:
    return Terms(
        instrument=params.product(),
        levels=group(LevelRules, params),
        latency_ms=params.latency_ms,
        fills=default_fills(book, params.fills),
        ladder=ladder(book),
    )


def contracts(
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


def _moved(day: date | None, days: int) -> date | None:
    return day + timedelta(days) if day and date.min.year < day.year < date.max.year else day
