"""Simulated days as files, with the planted truth in a folder beside them.

The US market's are NYSE's Daily TAQ, and any other's are plain Parquet tables.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import date
from functools import partial
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import numpy as np
import polars as pl
from isal import igzip

from tapelab.bellwether.market import SimulatedDay, simulate_day
from tapelab.bellwether.params import Simulation
from tapelab.bellwether.windows import FIRST_YEAR
from tapelab.markets.calendars import Calendar
from tapelab.markets.options import US_CALENDAR
from tapelab.progress import track

THREADS, WINDOWS_AT_ONCE = 4, 500  # each thread holds about so many windows of one day
ROUND_LOT = 100  # shares; TAQ gave quote sizes in round lots until November 2025
# Outside the US, a venue is named for its letter. The decimals of the symbols' prices take turns: Tokyo trades in whole
# yen, and of the coins the first costs 0.00004.
VENUE_WORDS = "ALFA BRAVO DELTA JULIETT KILO NOVEMBER PAPA TANGO VICTOR XRAY YANKEE ZULU"
DECIMALS = {"XTKS": (0,), "24/7": (8, 2, 5)}
_TIME = pl.col("time").dt.to_string("%H%M%S%9f")
_BLANK = pl.lit(None, pl.String)

_TRADE_COLUMNS = {
    "Time": _TIME,
    "Exchange": pl.col("venue"),
    "Symbol": pl.col("symbol"),
    "Sale Condition": pl.col("conditions"),
    "Trade Volume": pl.col("size").cast(pl.Int64),
    "Trade Price": pl.col("price"),
    "Trade Stop Stock Indicator": pl.lit("N"),
    "Trade Correction Indicator": pl.lit("00"),
    "Sequence Number": pl.col("sequence"),
    "Trade Id": pl.col("sequence"),
    "Source of Trade": pl.lit("C"),
    "Trade Reporting Facility": _BLANK,
    "Participant Timestamp": _BLANK,
    "Trade Reporting Facility TRF Timestamp": _BLANK,
    "Trade Through Exempt Indicator": pl.lit(0),
}
_QUOTE_COLUMNS = {
    "Time": _TIME,
    "Exchange": pl.col("venue"),
    "Symbol": pl.col("symbol"),
    "Bid_Price": pl.col("bid"),
    "Bid_Size": pl.col("bid_size").cast(pl.Int64) // ROUND_LOT,
    "Offer_Price": pl.col("ask"),
    "Offer_Size": pl.col("ask_size").cast(pl.Int64) // ROUND_LOT,
    "Quote_Condition": pl.lit("R"),
    "Sequence_Number": pl.col("sequence"),
    "National_BBO_Ind": _BLANK,
    "FINRA_BBO_Indicator": _BLANK,
    "FINRA_ADF_MPID_Indicator": _BLANK,
    "Quote_Cancel_Correction": _BLANK,
    "Source_Of_Quote": pl.lit("C"),
}


def simulate(params: Simulation, folder: Path) -> dict[str, Any]:
    """Write the files. A stock-day depends only on the seed, its symbol and its date, so more days extend fewer."""
    symbols = _symbols(params)
    for name in ("trades", "quotes", "truth"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    days = list(_trading_days(params))
    write_day = _write_taq_day if params.calendar == US_CALENDAR else _write_plain_day
    with ThreadPoolExecutor(THREADS) as threads:
        list(track(threads.map(partial(write_day, params, folder, symbols), days), "Simulated days", len(days)))
    inputs: dict[str, Any] = {name: [str(folder / name)] for name in ("trades", "quotes")}
    if params.calendar != US_CALENDAR:
        return inputs | {"calendar": params.calendar, "etfs": etf_symbols(params)}
    (folder / "master").mkdir(exist_ok=True)
    kinds = ["ETF" if symbol in etf_symbols(params) else "A" for symbol in symbols]
    master = pl.DataFrame(
        {"Symbol": symbols, "Security_Description": "Simulated", "Security_Type": kinds, "Test_Symbol_Flag": "N"}
    )
    with _taq_file(folder / "master", "EQY_US_ALL_REF_MASTER", days[0], master.columns) as write:
        write(master)
    return inputs | {"master": [str(folder / "master")]}


def simulate_in_memory(params: Simulation) -> Iterator[tuple[str, SimulatedDay]]:
    """The stock-days that `simulate` writes, in time order and by name, as the readers would return them."""
    for day in _trading_days(params):
        for number, symbol in enumerate(_symbols(params)):
            yield f"{symbol}/{day}", _simulate_stock_day(params, day, number)


def etf_symbols(params: Simulation) -> list[str]:
    return _symbols(params)[2::3]


def _symbols(params: Simulation) -> list[str]:
    return [f"SIM{first}{last}" for first in ["", *ascii_uppercase] for last in ascii_uppercase][: params.symbols]


def _trading_days(params: Simulation) -> Iterator[date]:
    for year in range(FIRST_YEAR, FIRST_YEAR + params.years):
        yield from Calendar(params.calendar).trading_days(date(year, 1, 1), date(year, 12, 31))[: params.days]


def _write_plain_day(params: Simulation, folder: Path, symbols: list[str], day: date) -> None:
    """A file for each stock-day."""
    truth = []
    for number, symbol in enumerate(symbols):
        trades, quotes = _stock_day(params, day, number, symbol)
        shared, name = ["time", "symbol", "venue", "sequence"], f"{symbol}-{day}.parquet"
        trades.select(*shared, "price", "size", sale_condition="conditions").write_parquet(folder / "trades" / name)
        quotes.select(*shared, "bid", "bid_size", "ask", "ask_size").write_parquet(folder / "quotes" / name)
        truth.append(trades.select("symbol", "time", "trade_id", "informed"))
    pl.concat(truth).write_parquet(folder / "truth" / f"{day}.parquet")


def _write_taq_day(params: Simulation, folder: Path, symbols: list[str], day: date) -> None:
    at_once, truth = max(WINDOWS_AT_ONCE // params.windows, 1), []
    with (
        _taq_file(folder / "trades", "EQY_US_ALL_TRADE", day, list(_TRADE_COLUMNS)) as write_trades,
        _taq_file(folder / "quotes", "SPLITS_US_ALL_BBO_S", day, list(_QUOTE_COLUMNS)) as write_quotes,
    ):
        for first in range(0, len(symbols), at_once):
            batch = (_stock_day(params, day, *one) for one in enumerate(symbols[first : first + at_once], first))
            trades, quotes = map(pl.concat, zip(*batch, strict=True))
            write_trades(trades.select(**_TRADE_COLUMNS))
            write_quotes(quotes.select(**_QUOTE_COLUMNS))
            truth.append(trades.select("symbol", "time", "trade_id", "informed"))
    pl.concat(truth).write_parquet(folder / "truth" / f"{day}.parquet")


def _stock_day(params: Simulation, day: date, number: int, symbol: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    trades, quotes, informed = _simulate_stock_day(params, day, number)
    trades = trades.with_columns(symbol=pl.lit(symbol), trade_id=pl.row_index(), informed=informed)
    return trades, quotes.with_columns(symbol=pl.lit(symbol))


def _simulate_stock_day(params: Simulation, day: date, number: int) -> SimulatedDay:
    rng = np.random.default_rng([params.seed, number, day.toordinal()])
    decimals = DECIMALS.get(params.calendar, (2,))
    simulated = simulate_day(
        rng,
        day,
        params.windows,
        params.signal,
        dollars=40 + 5 * (number % 26),
        world=params.world,
        calendar=params.calendar,
        decimals=decimals[number % len(decimals)],
    )
    if params.calendar == US_CALENDAR:
        return simulated
    named = pl.col("venue").replace_strict({word[0]: word for word in VENUE_WORDS.split()})
    return simulated._replace(trades=simulated.trades.with_columns(named), quotes=simulated.quotes.with_columns(named))


@contextmanager
def _taq_file(folder: Path, name: str, day: date, columns: list[str]) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Gives a function that appends rows. TAQ's last line counts them."""
    heights: list[int] = []

    def write(rows: pl.DataFrame) -> None:
        file.write(rows.write_csv(separator="|", include_header=False).encode())
        heights.append(rows.height)

    with igzip.IGzipFile(folder / f"{name}_{day:%Y%m%d}.gz", "wb", compresslevel=1, mtime=0) as file:
        file.write(f"{'|'.join(columns)}\n".encode())
        yield write
        file.write(f"END|{day:%Y%m%d}|{sum(heights)}{'|' * (len(columns) - 3)}\n".encode())
