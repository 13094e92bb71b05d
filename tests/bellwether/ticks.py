"""Small tables of trades and quotes, written by hand or drawn at random."""

from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl

from tapelab.schemas.inputs import EquityQuotes, EquityTrades


def at(clock, day="2018-01-02"):
    """In nanoseconds."""
    return (
        int(datetime.fromisoformat(f"{day} {clock}").replace(tzinfo=ZoneInfo("America/New_York")).timestamp()) * 10**9
    )


MILLIONTHS = 10**6
TEN = at("10:00")
TRADE = {"time": TEN, "sequence": None, "venue": "N", "price": 100, "size": 100.0, "conditions": "", "correction": 0}
QUOTE = {"time": TEN - 1, "sequence": None, "venue": "N", "bid": 99, "bid_size": 100, "ask": 101, "ask_size": 100}


def trades_of(rows) -> pl.DataFrame:
    """Prices are in dollars, and a tape has them in MILLIONTHS."""
    return EquityTrades.build([TRADE | {"suspicious": False} | row for row in rows])


def quotes_of(rows) -> pl.DataFrame:
    return EquityQuotes.build([QUOTE | {"firm": True, "best_only": False} | row for row in rows])
