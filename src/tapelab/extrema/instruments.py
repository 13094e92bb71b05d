"""What the study must know of a futures product, and presets for common ones."""

from datetime import time
from typing import NamedTuple

from tapelab.markets.currencies import currency_sign, money
from tapelab.params import Settings


class Sessions(Settings):
    """How trades become ticks and trading days."""

    tick_size: float
    exchange_timezone: str
    session_start: time  # any time but midnight opens the next trading day
    calendar: str | None = None  # its code in exchange_calendars, which knows the holidays


class Instrument(Sessions):
    point_value: float
    fee: float  # of one contract's round trip
    currency: str = "USD"  # of those two, and so of every profit
    order_size: int = 1  # contracts

    @property
    def tick_value(self) -> float:
        return self.tick_size * self.point_value

    @property
    def sign(self) -> str:
        """The currency as a label writes it, such as NT$."""
        return currency_sign(self.currency)

    def money(self, amount: float, decimals: int = 0) -> str:
        return money(amount, self.currency, decimals)


class Exchange(NamedTuple):
    exchange_timezone: str
    session_start: time
    calendar: str
    currency: str


GLOBEX = Exchange("America/Chicago", time(17), "CMES", "USD")
TAIFEX = Exchange("Asia/Taipei", time(15), "XTAI", "TWD")  # it keeps the holidays of Taiwan's stock exchange
QUARTERLY, MONTHLY = "HMUZ", "FGHJKMNQUVXZ"


class Product(NamedTuple):
    tick_size: float
    point_value: float
    fee: float  # an estimate of what a retail trader pays for a round trip; docs/extrema.md says how it is made up
    months: str = QUARTERLY  # in which it is active
    leave_on: int | None = None  # this day of the month before, which precedes first notice or the last trade
    exchange: Exchange = GLOBEX


PRESETS = {
    "ES": Product(0.25, 50, 4.20),  # the paper's fee
    "MES": Product(0.25, 5, 1.20),
    "NQ": Product(0.25, 20, 4.50),
    "MNQ": Product(0.25, 2, 1.20),
    "YM": Product(1, 5, 4.50),
    "MYM": Product(1, 0.5, 1.20),
    "RTY": Product(0.1, 50, 4.50),
    "M2K": Product(0.1, 5, 1.20),
    "CL": Product(0.01, 1000, 4.70, MONTHLY, 15),
    "MCL": Product(0.01, 100, 1.50, MONTHLY, 15),
    "NG": Product(0.001, 10_000, 4.90, MONTHLY, 20),
    "GC": Product(0.1, 100, 4.90, "GJMQZ", 24),
    "MGC": Product(0.1, 10, 1.70, "GJMQZ", 24),
    "SI": Product(0.005, 5000, 4.90, "HKNUZ", 24),
    "HG": Product(0.0005, 25_000, 4.90, "HKNUZ", 24),
    "ZB": Product(1 / 32, 1000, 3.50, QUARTERLY, 24),
    "ZN": Product(1 / 64, 1000, 3.30, QUARTERLY, 24),
    "ZF": Product(1 / 128, 1000, 3.00, QUARTERLY, 24),
    "6E": Product(0.00005, 125_000, 4.90),
    "6J": Product(0.0000005, 12_500_000, 4.90),
    "TX": Product(1, 200, 264, MONTHLY, exchange=TAIFEX),
}


def preset(symbol: str) -> Instrument:
    product = PRESETS[symbol]
    return Instrument(
        tick_size=product.tick_size, point_value=product.point_value, fee=product.fee, **product.exchange._asdict()
    )
