"""Eligible stock-days, their regular trades, the quotes before each, and their windows' labels."""

from typing import NamedTuple

from tapelab.bellwether.attributes import Label
from tapelab.bellwether.card import BellwetherCard
from tapelab.bellwether.params import Params, Score
from tapelab.bellwether.stock_days import symbol_of
from tapelab.bellwether.stock_market import StockMarket
from tapelab.engine.arguments import load
from tapelab.engine.run import Run
from tapelab.flows.reading import read
from tapelab.readers.combine import Account
from tapelab.schemas.bellwether import LaterMidpoints, Sample, Tape
from tapelab.schemas.bellwether_learning import Labels
from tapelab.schemas.inputs import EquityQuotes, EquityTrades, RowCounts, Securities
from tapelab.schemas.table import DataFrame
from tapelab.tasks import bellwether as steps


class DrawnSample(NamedTuple):
    tapes: dict[str, DataFrame[Tape]]  # by stock-day, as the next two
    labels: dict[str, DataFrame[Labels]]
    later: dict[str, DataFrame[LaterMidpoints] | None]
    quoted: bool
    market: StockMarket
    etfs: list[str]
    outcomes: DataFrame[Sample]
    accounts: list[Account]


class ScoringModel(NamedTuple):
    """The model that is to score a sample. It names the market, and decides which stock-days it can score."""

    card: BellwetherCard
    network: bytes


def draw_sample(
    run: Run, params: Params | Score, etfs: list[str], sizes: list[int], label: Label, model: ScoringModel | None = None
) -> DrawnSample:
    market = params.stock_market(model.card.stock_market if model else None)
    trades = read(run, EquityTrades, params.trades, params, calendar=market.calendar)
    master = read(run, Securities, params.master, params)
    quotes = read(run, EquityQuotes, params.quotes, params, master.parts.get("all"), market.calendar)
    market = market.with_venues(trades.venues)
    rows, quoted = {name: part.height for name, part in trades.parts.items()}, list(quotes.parts) or None
    chosen = steps.choose_stock_days(rows, quoted, master.parts.get("all"), etfs)
    is_etf = dict(load(chosen).filter(outcome="kept").select("stock_day", "etf").iter_rows())
    days = {
        name: steps.sample_day(trades.parts[name], quotes.parts.get(name), params.min_trades, etf, sizes, label, market)
        for name, etf in is_etf.items()
    }
    tapes = {name: day.tape for name, day in days.items() if len(day.tape)}
    misfits = _misfits(tapes, model) if model else {}
    tallies = {name: day.tally for name, day in days.items()}
    outcomes = steps.count_sample(chosen, tallies, list(misfits))
    checks = steps.check_sample(outcomes, tallies, market.calendar, misfits)
    load(checks)  # nothing is trained on a sample that is refused
    kept = {name: days[name] for name in tapes if name not in misfits}
    return DrawnSample(
        tapes={name: day.tape for name, day in kept.items()},
        labels={name: day.labels for name, day in kept.items()},
        later={name: day.later for name, day in kept.items()},
        quoted=bool(params.quotes),
        market=market,
        etfs=sorted({symbol_of(name) for name, etf in is_etf.items() if etf}),
        outcomes=outcomes,
        accounts=trades.accounts + quotes.accounts + master.accounts + [Account(run.empty(RowCounts), checks)],
    )


def _misfits(tapes: dict[str, DataFrame[Tape]], model: ScoringModel) -> dict[str, str]:
    """Why the model cannot score each stock-day that it cannot."""
    symbols = model.card.symbols()
    tests = {name: steps.find_misfit(tape, model.network, symbol_of(name) in symbols) for name, tape in tapes.items()}
    return {name: misfit for name, test in tests.items() if (misfit := load(test))}
