"""From files of trades to each front contract's ticks, price levels, features and orders."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import NamedTuple

import polars as pl

from tapelab.engine.arguments import load
from tapelab.engine.run import Run
from tapelab.extrema.instruments import Instrument, Sessions
from tapelab.extrema.params import Params, Score, group
from tapelab.extrema.rolls import Calendar, Front, contract_of, one_product, root_of
from tapelab.extrema.rules import FeatureRules, LevelRules, RollRules, Terms
from tapelab.extrema.ticks import TicksOfDay, utc_days_to_read
from tapelab.flows.reading import read
from tapelab.markets.landmarks import Landmarks
from tapelab.readers.combine import Account
from tapelab.schemas.extrema import DayTicks, Features, Levels, Orders, Ticks
from tapelab.schemas.inputs import FuturesEvents
from tapelab.schemas.table import DataFrame
from tapelab.tasks import extrema as steps


class Contracts(NamedTuple):
    """The terms of trading, and the rest by the contract's name, in time order."""

    terms: Terms
    fronts: dict[str, Front]
    ticks: dict[str, DataFrame[Ticks]]
    levels: dict[str, DataFrame[Levels]]
    features: dict[str, DataFrame[Features]]
    orders: dict[str, DataFrame[Orders]]


def read_days(
    run: Run, params: Params | Score, instrument: Instrument, start: date | None
) -> tuple[dict[str, TicksOfDay], list[Account]]:
    wider = params.model_copy(update=utc_days_to_read(start, params.end))
    events, sessions = read(run, FuturesEvents, params.ticks, wider), group(Sessions, instrument)
    parts = one_product(events.parts, params.root, params.instrument)
    days = {part: steps.build_day_ticks(events.parts[part], contract_of(part), sessions) for part in parts}
    return days, events.accounts


def recognise_market(
    run: Run, days: Mapping[str, TicksOfDay], instrument: Instrument, other_product: str | None = None
) -> None:
    """By its contracts' names, or where they name no product by its prices on the first and last days."""
    root = next(filter(None, (root_of(contract_of(part)) for part in days)), None)
    traded = [] if root else [part for part in sorted(days) if len(days[part].activity)]
    ends = [load(days[part].ticks) for part in traded[:1] + traded[-1:]]
    prices = {ticks["day"][-1]: ticks.select(pl.median("price")).item() * instrument.tick_size for ticks in ends}
    run.recognise(Landmarks(prices=prices), other_product or root, bool(other_product))


def front_contracts(params: Params, days: dict[str, TicksOfDay]) -> tuple[Calendar, Contracts]:
    rolls, levels = group(RollRules, params), group(LevelRules, params)
    calendar = steps.front_contracts({part: days[part].activity for part in days}, rolls, params.start, params.end)
    terms = steps.set_trading_terms(calendar, params.product(), levels, params.latency_ms, params.fills)
    ticks = {part: day.ticks for part, day in days.items()}
    return calendar, study_levels(ticks, calendar.fronts, terms, group(FeatureRules, params), calendar.book)


def study_levels(
    days: Mapping[str, DataFrame[DayTicks]], in_order: Iterable[Front], terms: Terms, rules: FeatureRules, book: bool
) -> Contracts:
    fronts = {load(front.contract): front for front in in_order}
    ticks = {
        name: steps.join_contract_ticks({part: days[part] for part in load(one.parts)}, name, one.days[0], one.days[-1])
        for name, one in fronts.items()
    }
    levels = {name: steps.find_levels(ticks[name], name, terms.levels, terms.instrument.tick_size) for name in fronts}
    features = {name: steps.compute_features(ticks[name], levels[name], rules, book) for name in fronts}
    return Contracts(terms, fronts, ticks, levels, features, simulate_orders(ticks, levels, terms))


def for_crossing(contracts: Contracts) -> Contracts:
    """The same approaches, with the outcomes and orders of a stop entry through the level, and one more feature."""
    terms, ticks = steps.set_crossing_terms(contracts.terms), contracts.ticks
    levels = {name: steps.follow_crossings(ticks[name], contracts.levels[name], terms.levels.stop) for name in ticks}
    features = {
        name: steps.add_headroom(ticks[name], levels[name], contracts.features[name], terms.levels.window)
        for name in ticks
    }
    return Contracts(terms, contracts.fronts, ticks, levels, features, simulate_orders(ticks, levels, terms))


def simulate_orders(
    ticks: Mapping[str, DataFrame[Ticks]], levels: Mapping[str, DataFrame[Levels]], terms: Terms
) -> dict[str, DataFrame[Orders]]:
    instrument, stop, latency_ms = terms.instrument, terms.levels.stop, terms.latency_ms
    return {
        name: steps.simulate_orders(
            ticks[name], levels[name], instrument, stop, latency_ms, terms.ladder, terms.strategy
        )
        for name in ticks
    }
