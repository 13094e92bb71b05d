"""From each day's transactions to the network's properties and the time slices."""

from collections.abc import Mapping
from datetime import date

from tapelab.chain.spans import ChainDays, into_blocks
from tapelab.engine.graph import labelled
from tapelab.schemas.chain import Keys, NetworkDaily, Pairs, Recurrences, Slices
from tapelab.schemas.inputs import Prices, Transactions
from tapelab.schemas.table import DataFrame
from tapelab.tasks import chain as steps

DailyPairs = dict[str, DataFrame[Pairs]]


def daily_graphs(
    transactions: dict[date, DataFrame[Transactions]], days: ChainDays
) -> tuple[DataFrame[NetworkDaily], DailyPairs]:
    graphs = {str(day): steps.describe_day(transactions[day]) for day in days.whole}
    addresses = {str(day): steps.list_addresses(transactions[day]) for day in days.before}
    seen = _recurrences("addresses", addresses | {day: graph.addresses for day, graph in graphs.items()})
    network = steps.tabulate_network({day: graph.properties for day, graph in graphs.items()}, seen)
    return network, {day: graph.pairs for day, graph in graphs.items()}


def time_slices(
    pairs: DailyPairs, network: DataFrame[NetworkDaily], prices: DataFrame[Prices], days: ChainDays, weighted: bool
) -> DataFrame[Slices]:
    events = pairs if weighted else _recurrences("pairs", pairs)
    return steps.slice_time(events, weighted, network, prices, days.last_event)


def _recurrences(of: str, keys: Mapping[str, DataFrame[Keys] | DataFrame[Pairs]]) -> dict[str, DataFrame[Recurrences]]:
    """A changed day repeats its own block's index, and the look back of that block and of each later one."""
    blocks = {block[0]: {day: keys[day] for day in block} for block in into_blocks(sorted(keys))}
    with labelled(of):
        indexed = {name: steps.index_block(days, sum(map(len, days.values()))) for name, days in blocks.items()}
        sightings = [block.sightings for block in indexed.values()]
        earlier = {f"before {name}": steps.look_back(sightings[n], sightings[:n]) for n, name in enumerate(blocks)}
    return {name: block.recurrences() for name, block in indexed.items()} | earlier
