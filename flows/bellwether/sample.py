"""Eligible stock-days, their regular trades, the quotes before each, and their windows' labels."""

from typing import NamedTuple

from tapelab.bellwether.attributes import Label
from tapelab.bellwether.params import Params, Score
from tapelab.bellwether.stock_days import symbol_of
from tapelab.engine.arguments import load
from tapelab.engine.run import Run
from tapelab.flows.reading import read
from tapelab.readers.combine import Account
from tapelab.schemas.bellwether import Sample, Tape
from tapelab.schemas.bellwether_learning import Labels
from tapelab.schemas.inputs import EquityQuotes, EquityTrades, RowCounts, Securities
from tapelab.schemas.table import DataFrame
from tapelab.tasks import bellwether as steps


class DrawnSample(NamedTuple):
    tapes: dict[str, DataFrame[Tape]]  # by stock-day, as the next two
    labels: dict[str, DataFrame[Labels]]
    quotes: dict[str, DataFrame[EquityQuotes]]
    etfs: list[str]
    outcomes: DataFrame[Sample]
    accounts: list[Account]


def draw_sample(run: Run, params: Params | Score, etfs: list[str], sizes: list[int], label: Label) -> DrawnSample:
    trades, master = read(run, EquityTrades, params.trades, params), read(run, Securities, params.master, params)
    quotes = read(run, EquityQuotes, params.quotes, params, master.parts.get("all"))
    rows, quoted = {name: part.height for name, part in trades.parts.items()}, list(quotes.parts) or None
    chosen = steps.choose_stock_days(rows, quoted, master.parts.get("all"), etfs)
    is_etf = dict(load(chosen).filter(outcome="kept").select("stock_day", "etf").iter_rows())
    days = {
        name: steps.sample_day(trades.parts[name], quotes.parts.get(name), params.min_trades, etf, sizes, label)
        for name, etf in is_etf.items()
    }
    tallies = {name: day.tally for name, day in days.items()}
    outcomes = steps.count_sample(chosen, tallies)
    checks = steps.check_sample(outcomes, tallies)
    load(checks)  # nothing is trained on a sample that is refused
    tapes = {name: day.tape for name, day in days.items() if len(day.tape)}
    symbols = sorted({symbol_of(name) for name, etf in is_etf.items() if etf})
    accounts = trades.accounts + quotes.accounts + master.accounts + [Account(run.empty(RowCounts), checks)]
    return DrawnSample(tapes, {name: days[name].labels for name in tapes}, quotes.parts, symbols, outcomes, accounts)
