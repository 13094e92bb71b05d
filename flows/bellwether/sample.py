"""Eligible stock-days, their regular trades, and the quotes before each."""

from typing import NamedTuple

from tapelab.bellwether.card import BellwetherCard
from tapelab.bellwether.params import Params, Score
from tapelab.bellwether.stock_days import symbol_of
from tapelab.bellwether.stock_market import StockMarket
from tapelab.engine.arguments import load
from tapelab.engine.run import Run
from tapelab.flows.bellwether.matching import Eligible, match_quotes, read_trades
from tapelab.flows.reading import read
from tapelab.markets.landmarks import Landmarks
from tapelab.readers.combine import Account
from tapelab.schemas.bellwether import LaterMidpoints, Sample, Tape
from tapelab.schemas.inputs import RowCounts, Securities
from tapelab.schemas.table import DataFrame
from tapelab.tasks import bellwether as steps


class DrawnSample(NamedTuple):
    tapes: dict[str, DataFrame[Tape]]  # by stock-day, as the next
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


def draw_sample(run: Run, params: Params | Score, etfs: list[str], model: ScoringModel | None = None) -> DrawnSample:
    market = params.stock_market(model.card.stock_market if model else None)
    (trades, least), master = read_trades(run, params, market.calendar), read(run, Securities, params.master, params)
    market, securities = market.with_venues(trades.venues), master.parts.get("all")
    rows = trades.unstored | {name: part.height for name, part in trades.parts.items()}
    chosen = steps.choose_stock_days(rows, securities, etfs, least)
    kept = load(chosen).filter(outcome="kept")
    parts, funds = {name: trades.parts[name] for name in kept["stock_day"]}, set(kept.filter("etf")["stock_day"])
    days, quoted, quote_accounts = match_quotes(
        run, params, Eligible(parts, funds, params.min_trades, market), securities
    )
    tapes = {name: day.tape for name, day in days.items() if len(day.tape)}
    misfits = _misfits(tapes, model) if model else {}
    tallies = {name: day.tally for name, day in days.items()}
    outcomes = steps.count_sample(chosen, tallies, quoted, misfits)
    checks = steps.check_sample(outcomes, tallies, market.calendar, misfits)
    load(checks)  # nothing is trained on a sample that is refused
    tapes = {name: tape for name, tape in tapes.items() if not (model and load(misfits[name]))}
    if model is None:  # what a model may score is decided by its misfits
        run.recognise(Landmarks(symbols=sorted(set(map(symbol_of, tapes)))))
    return DrawnSample(
        tapes=tapes,
        later={name: days[name].later for name in tapes},
        quoted=bool(params.quotes),
        market=market,
        etfs=sorted({symbol_of(name) for name in funds.intersection(days)}),
        outcomes=outcomes,
        accounts=trades.accounts + quote_accounts + master.accounts + [Account(run.empty(RowCounts), checks)],
    )


def _misfits(tapes: dict[str, DataFrame[Tape]], model: ScoringModel) -> dict[str, str | None]:
    """Why the model cannot score each stock-day, or None where it can."""
    symbols = model.card.symbols()
    return {name: steps.find_misfit(tape, model.network, symbol_of(name) in symbols) for name, tape in tapes.items()}
