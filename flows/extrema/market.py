"""From files of trades to each front contract's ticks, price levels, features and orders."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from itertools import groupby
from typing import Any, NamedTuple

import polars as pl

from tapelab.engine.arguments import load
from tapelab.engine.run import Run
from tapelab.extrema.instruments import Instrument, Sessions
from tapelab.extrema.params import Params, Score, group
from tapelab.extrema.rolls import Calendar, Front, contract_of, one_product, root_of
from tapelab.extrema.rules import FeatureRules, LevelRules, RollRules, Terms
from tapelab.extrema.ticks import utc_days_to_read
from tapelab.flows.reading import Input, read
from tapelab.markets.landmarks import Landmarks
from tapelab.readers.combine import Account
from tapelab.schemas.extrema import Activity, DayTicks, Features, Levels, Orders, Ticks
from tapelab.schemas.inputs import FuturesEvents
from tapelab.schemas.orders import QueueLog, RestingOrders
from tapelab.schemas.table import DataFrame
from tapelab.tasks import extrema as steps
from tapelab.tasks.reading import replay_orders

Logs = dict[str, DataFrame[QueueLog]]  # by partition, in time order


class Contracts(NamedTuple):
    """The terms of trading, and the rest by the contract's name, in time order."""

    terms: Terms
    fronts: dict[str, Front]
    ticks: dict[str, DataFrame[Ticks]]
    levels: dict[str, DataFrame[Levels]]
    features: dict[str, DataFrame[Features]]
    orders: dict[str, DataFrame[Orders]]
    logs: dict[str, Logs]  # each is empty unless the input is order by order


class Day(NamedTuple):
    """A partition's ticks. Order events also leave the log that exact fills need, and the book at their end."""

    ticks: DataFrame[DayTicks]
    activity: DataFrame[Activity]
    log: DataFrame[QueueLog] | None = None
    book: DataFrame[RestingOrders] | None = None


def read_days(
    run: Run, params: Params | Score, instrument: Instrument, start: date | None
) -> tuple[dict[str, Day], list[Account]]:
    return build_days(read_product(run, params, start), instrument, {})


def read_product(run: Run, params: Params | Score, start: date | None) -> Input[Any]:
    events = read(run, FuturesEvents, params.ticks, params.model_copy(update=utc_days_to_read(start, params.end)))
    parts = one_product(events.parts, params.root, params.instrument)
    return replace(events, parts={part: events.parts[part] for part in parts})


def build_days(
    events: Input[Any], instrument: Instrument, opening_books: Mapping[str, DataFrame[RestingOrders]]
) -> tuple[dict[str, Day], list[Account]]:
    """Order events are first replayed into trades and quotes, a contract at a time, from its opening book if any."""
    sessions, parts, accounts, replayed = group(Sessions, instrument), events.parts, events.accounts, {}
    if events.by_order:
        by_contract = {name: {part: parts[part] for part in own} for name, own in groupby(parts, contract_of)}
        books = {name: replay_orders(own, name, opening_books.get(name)) for name, own in by_contract.items()}
        replayed = {part: books[contract_of(part)].days[part] for part in parts}
        parts = {part: day.events for part, day in replayed.items()}
        accounts = [*accounts, *(one.account() for one in books.values())]
    built = {part: steps.build_day_ticks(parts[part], contract_of(part), sessions) for part in parts}
    days = {part: Day(one.ticks, one.activity) for part, one in built.items()}
    return days | {part: days[part]._replace(log=one.log, book=one.book) for part, one in replayed.items()}, accounts


def recognise_market(
    run: Run, days: Mapping[str, Day], instrument: Instrument, other_product: str | None = None
) -> None:
    """By its contracts' names, and by the busiest contract's price on the first and last days."""
    root = next(filter(None, (root_of(contract_of(part)) for part in days)), None)
    traded = sorted((part for part in days if len(days[part].activity)), key=lambda part: len(days[part].ticks))
    busiest = {part.rpartition("/")[2]: part for part in traded}  # by the UTC day
    ends = [load(days[busiest[day]].ticks) for day in sorted(busiest)[:1] + sorted(busiest)[-1:]]
    prices = {ticks["day"][-1]: ticks.select(pl.median("price")).item() * instrument.tick_size for ticks in ends}
    run.recognise(Landmarks(prices=prices, product=root), other_product or root, bool(other_product))


def front_contracts(params: Params, days: dict[str, Day]) -> tuple[Calendar, Contracts]:
    rolls, levels = group(RollRules, params), group(LevelRules, params)
    calendar = steps.front_contracts({part: days[part].activity for part in days}, rolls, params.start, params.end)
    by_order = all(day.log is not None for day in days.values())
    terms = steps.set_trading_terms(calendar, params.product(), levels, params.latency_ms, params.fills, by_order)
    return calendar, study_levels(days, calendar.fronts, terms, group(FeatureRules, params), calendar.book)


def study_levels(
    days: Mapping[str, Day], in_order: Iterable[Front], terms: Terms, rules: FeatureRules, book: bool
) -> Contracts:
    fronts = {load(front.contract): front for front in in_order}
    own = {name: {part: days[part] for part in load(one.parts)} for name, one in fronts.items()}
    logs = {name: {part: day.log for part, day in own[name].items() if day.log is not None} for name in fronts}
    ticks = {
        name: steps.join_contract_ticks(
            {part: day.ticks for part, day in own[name].items()}, name, one.days[0], one.days[-1]
        )
        for name, one in fronts.items()
    }
    levels = {name: steps.find_levels(ticks[name], name, terms.levels, terms.instrument.tick_size) for name in fronts}
    features = {name: steps.compute_features(ticks[name], levels[name], rules, book) for name in fronts}
    return Contracts(terms, fronts, ticks, levels, features, simulate_orders(ticks, levels, terms, logs), logs)


def for_crossing(contracts: Contracts) -> Contracts:
    """The same approaches, with the outcomes and orders of a stop entry through the level, and one more feature."""
    terms, ticks = steps.set_crossing_terms(contracts.terms), contracts.ticks
    levels = {name: steps.follow_crossings(ticks[name], contracts.levels[name], terms.levels.stop) for name in ticks}
    features = {
        name: steps.add_headroom(ticks[name], levels[name], contracts.features[name], terms.levels.window)
        for name in ticks
    }
    orders = simulate_orders(ticks, levels, terms, contracts.logs)
    return contracts._replace(terms=terms, levels=levels, features=features, orders=orders)


def simulate_orders(
    ticks: Mapping[str, DataFrame[Ticks]],
    levels: Mapping[str, DataFrame[Levels]],
    terms: Terms,
    logs: Mapping[str, Logs],
) -> dict[str, DataFrame[Orders]]:
    instrument, stop, latency_ms = terms.instrument, terms.levels.stop, terms.latency_ms
    return {
        name: steps.simulate_orders(
            ticks[name], levels[name], instrument, stop, latency_ms, terms.ladder, terms.strategy, logs[name]
        )
        for name in ticks
    }
