"""Quotes matched to their trades as a file streams by, so that none is stored. They outnumber trades twenty to one."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from tapelab.bellwether.sample import SampledDay, sample_day
from tapelab.bellwether.stock_market import StockMarket
from tapelab.readers.choice import Choice
from tapelab.readers.files import read_file
from tapelab.readers.options import ReadOptions
from tapelab.readers.summaries import FileCounts
from tapelab.schemas.inputs import EquityQuotes, EquityTrades
from tapelab.schemas.table import DataFrame, Partitions
from tapelab.sources import SourceFile


class SampledFile(NamedTuple):
    days: Partitions[SampledDay]
    counts: Callable[[], FileCounts]  # complete once the days have been consumed


def sample_file(
    file: SourceFile,
    options: ReadOptions,
    round_lots: dict[str, int] | None,
    stock_days: list[str],
    trades: Mapping[str, DataFrame[EquityTrades]],
    etfs: list[str],
    min_trades: int,
    market: StockMarket,
) -> SampledFile:
    """`sample_day` of each of these stock-days that this file of quotes has. `etfs` names those of ETFs."""
    choice, funds = Choice(names=stock_days), set(etfs)
    quotes = read_file(file, "quotes", options, [], round_lots=round_lots, calendar=market.calendar, choice=choice)
    days = (
        (name, sample_day(trades[name], EquityQuotes.typed(rows), min_trades, name in funds, market))
        for name, rows in quotes.parts.pairs
    )
    return SampledFile(Partitions(days), quotes.counts)
