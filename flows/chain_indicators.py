"""The chain study's stages from files to the table of indicators."""

from datetime import date
from typing import NamedTuple

from tapelab.chain import spans
from tapelab.chain.params import Params, Score
from tapelab.chain.spans import ChainDays, Span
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


def read_sources(run: Run, params: Params | Score) -> Sources:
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
    network = steps.network_daily(run, properties=graphs.each("properties"), recurrences=_recurrences(run, addresses))
    return network["network"], graphs.each("pairs")


def time_slices(run: Run, pairs: dict[str, Ref], network: Ref, prices: Ref, days: ChainDays, weighted: bool) -> Ref:
    events = pairs if weighted else _recurrences(run, pairs)
    sliced = steps.slice_time(
        run, events=events, weighted=weighted, network=network, prices=prices, last=days.last_event
    )
    return sliced["slices"]


def join_indicators(run: Run, sources: Sources, network: Ref, candles: Span, days: Span) -> Ref:
    families = {"prices": sources.prices, "social": sources.social, "network": network}
    return steps.join_indicators(run, **families, candles=candles, days=days)["indicators"]


def _recurrences(run: Run, keys: dict[str, Ref]) -> dict[str, Ref]:
    """A changed day repeats its own block's index, and the look back of that block and of each later one."""
    blocks = {
        block[0]: {"days": {day: keys[day] for day in block}, "keys": sum(keys[day].rows or 0 for day in block)}
        for block in spans.into_blocks(sorted(keys))
    }
    indexed = steps.index_block.map(run, blocks)
    sightings = list(indexed.each("sightings").values())
    pasts = {f"before {name}": {"block": sightings[n], "earlier": sightings[:n]} for n, name in enumerate(blocks)}
    return indexed.each("recurrences") | steps.look_back.map(run, pasts).each("recurrences")
