"""From files to matched trades. Only the trades of stock-days that may enter the sample are stored, and no quotes."""

from typing import TYPE_CHECKING, NamedTuple

from tapelab.bellwether.params import Params, Score
from tapelab.bellwether.stock_market import StockMarket
from tapelab.engine.arguments import load
from tapelab.engine.graph import labelled
from tapelab.engine.run import Run
from tapelab.flows.reading import Input, Listing, list_files
from tapelab.readers.choice import Choice
from tapelab.readers.combine import Account
from tapelab.schemas.inputs import EquityQuotes, EquityTrades, Securities
from tapelab.schemas.table import DataFrame
from tapelab.tasks import bellwether as steps
from tapelab.tasks import reading

if TYPE_CHECKING:
    from tapelab.bellwether.sample import SampledDay
    from tapelab.bellwether.streaming import SampledFile


class Eligible(NamedTuple):
    """The stock-days that enter the sample if they have quotes and keep enough trades."""

    trades: dict[str, DataFrame[EquityTrades]]
    etfs: set[str]  # stock-days
    min_trades: int
    market: StockMarket

    def sample_day(self, name: str, quotes: DataFrame[EquityQuotes] | None) -> "SampledDay":
        return steps.sample_day(self.trades[name], quotes, self.min_trades, name in self.etfs, self.market)

    def sample_file(self, quotes: Listing, label: str, lots: dict[str, int] | None, names: list[str]) -> "SampledFile":
        """`names` may be a promise."""
        trades = {name: self.trades[name] for name in (names if isinstance(names, list) else load(names))}
        file, etfs = quotes.files[label], sorted(self.etfs.intersection(trades))
        return steps.sample_file(file, quotes.options, lots, names, trades, etfs, self.min_trades, self.market)


class Matched(NamedTuple):
    days: dict[str, "SampledDay"]  # in the order of the eligible stock-days
    quoted: list[str] | None  # every stock-day that has quotes; None if no quotes were given
    accounts: list[Account]


def read_trades(run: Run, params: Params | Score, calendar: str) -> tuple[Input[EquityTrades], int]:
    """The trades, and the number of rows under which a stock-day was only counted.

    That is `min_trades`. But if no stock-day reaches it, all are read, since the cause may be a fault in the files.
    """
    with labelled("trades"):
        listing, least = list_files(run, EquityTrades, params.trades, params), params.min_trades
        choice = Choice(least_rows=least)
        readings = {label: listing.read(label, calendar=calendar, choice=choice) for label in listing.to_read}
        plan = listing.plan({label: one.counts() for label, one in readings.items()})
        least *= max(plan.rows.values()) >= least
        needed = plan.by_file(name for name, rows in plan.rows.items() if rows >= least)
        for label, names in needed.items():
            if plan.passed_over.intersection(names):  # too few in one file, and enough with those in others
                readings[label] = listing.read(label, calendar=calendar, choice=Choice(names=names))
        return listing.gather(readings), least


def match_quotes(run: Run, params: Params | Score, eligible: Eligible, master: DataFrame[Securities] | None) -> Matched:
    """Each file's quotes are matched as they are read. Only files that share a stock-day are stored, to be merged."""
    if not params.quotes:
        return Matched({name: eligible.sample_day(name, None) for name in eligible.trades}, None, [])
    with labelled("quotes"):
        listing, calendar = list_files(run, EquityQuotes, params.quotes, params), eligible.market.calendar
        lots = None if master is None else reading.unusual_round_lots(master)
        openings = {
            label: reading.find_opening(listing.files[label], listing.options, calendar) for label in listing.to_read
        }
        likely = reading.likely_stock_days(openings, list(eligible.trades))
        files = {label: eligible.sample_file(listing, label, lots, likely[label]) for label in openings}
        plan = listing.plan({label: file.counts() for label, file in files.items()})
        needed, readings = plan.by_file(eligible.trades), {}
        for label, names in needed.items():
            if any(len(plan.sources[name]) > 1 for name in names):
                readings[label] = listing.read(label, round_lots=lots, calendar=calendar, choice=Choice(names=names))
            elif plan.passed_over.intersection(names):
                files[label] = eligible.sample_file(listing, label, lots, names)
        quotes = listing.gather(readings, {label: file.counts() for label, file in files.items()})
    days = {
        name: eligible.sample_day(name, quotes.parts[name])
        if name in quotes.parts
        else files[plan.sources[name][0]].days[name]
        for name in eligible.trades
        if name in plan.sources
    }
    return Matched(days, list(plan.sources), quotes.accounts)
