"""Simulated days as NYSE Daily TAQ files, with the planted truth in a folder beside them."""

import gzip
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import exchange_calendars
import numpy as np
import polars as pl

from tapelab.bellwether.market import simulate_day
from tapelab.bellwether.params import Simulation
from tapelab.bellwether.windows import FIRST_YEAR
from tapelab.progress import track
from tapelab.schemas.inputs import EQUITY_PRICE_UNITS

ROUND_LOT = 100  # shares; TAQ gave quote sizes in round lots until November 2025
_TIME = pl.col("time").dt.to_string("%H%M%S%9f")
_BLANK = pl.lit(None, pl.String)

_TRADE_COLUMNS = {
    "Time": _TIME,
    "Exchange": pl.col("venue"),
    "Symbol": pl.col("symbol"),
    "Sale Condition": pl.col("conditions"),
    "Trade Volume": pl.col("size").cast(pl.Int64),
    "Trade Price": pl.col("price") / EQUITY_PRICE_UNITS,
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
    "Bid_Price": pl.col("bid") / EQUITY_PRICE_UNITS,
    "Bid_Size": pl.col("bid_size") // ROUND_LOT,
    "Offer_Price": pl.col("ask") / EQUITY_PRICE_UNITS,
    "Offer_Size": pl.col("ask_size") // ROUND_LOT,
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
    symbols = [f"SIM{letter}" for letter in ascii_uppercase[: params.symbols]]
    for name in ("trades", "quotes", "master", "truth"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    days = list(_trading_days(params))
    for day in track(days, "Simulated days"):
        _write_day(params, folder, day, symbols)
    kinds = ["ETF" if number % 3 == 2 else "A" for number in range(len(symbols))]
    master = pl.DataFrame(
        {"Symbol": symbols, "Security_Description": "Simulated", "Security_Type": kinds, "Test_Symbol_Flag": "N"}
    )
    _write_taq(master, folder / "master", "EQY_US_ALL_REF_MASTER", days[0])
    return {name: [str(folder / name)] for name in ("trades", "quotes", "master")}


def _trading_days(params: Simulation) -> Iterator[date]:
    last = FIRST_YEAR + params.years - 1
    sessions = exchange_calendars.get_calendar("XNYS", start=f"{FIRST_YEAR}-01-01", end=f"{last}-12-31").sessions
    for year in range(FIRST_YEAR, last + 1):
        yield from sessions[sessions.year == year][: params.days].date


def _write_day(params: Simulation, folder: Path, day: date, symbols: list[str]) -> None:
    trades, quotes = [], []
    for number, symbol in enumerate(symbols):
        rng = np.random.default_rng([params.seed, number, day.toordinal()])
        simulated = simulate_day(rng, day, params.windows, params.signal, dollars=40 + 5 * number)
        trades.append(simulated.trades.with_columns(symbol=pl.lit(symbol), informed=simulated.informed))
        quotes.append(simulated.quotes.with_columns(symbol=pl.lit(symbol)))
    _write_taq(pl.concat(trades).select(**_TRADE_COLUMNS), folder / "trades", "EQY_US_ALL_TRADE", day)
    _write_taq(pl.concat(quotes).select(**_QUOTE_COLUMNS), folder / "quotes", "SPLITS_US_ALL_BBO_S", day)
    pl.concat(trades).select("symbol", "time", "informed").write_parquet(folder / "truth" / f"{day}.parquet")


def _write_taq(table: pl.DataFrame, folder: Path, name: str, day: date) -> None:
    text = table.write_csv(separator="|") + f"END|{day:%Y%m%d}|{table.height}{'|' * (table.width - 3)}\n"
    (folder / f"{name}_{day:%Y%m%d}.gz").write_bytes(gzip.compress(text.encode(), compresslevel=1, mtime=0))
