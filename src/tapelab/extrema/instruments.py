"""What the study must know of a futures product, and presets for common ones."""

from datetime import time
from typing import NamedTuple

from tapelab.params import Settings

DEFAULT_FEE = 4.20  # dollars a round trip, the paper's


class Sessions(Settings):
    """How trades become ticks and trading days."""

    tick_size: float
    exchange_timezone: str
    session_start: time  # any time but midnight opens the next calendar day's trading day


class Instrument(Sessions):
    point_value: float
    fee: float

    @property
    def tick_value(self) -> float:
        return self.tick_size * self.point_value


# Tick size and dollars a point. All trade on CME Globex, whose day opens at 17:00 in Chicago.
PRESETS = {
    "ES": (0.25, 50.0),
    "MES": (0.25, 5.0),
    "NQ": (0.25, 20.0),
    "MNQ": (0.25, 2.0),
    "YM": (1.0, 5.0),
    "MYM": (1.0, 0.5),
    "RTY": (0.1, 50.0),
    "M2K": (0.1, 5.0),
    "CL": (0.01, 1000.0),
    "MCL": (0.01, 100.0),
    "NG": (0.001, 10_000.0),
    "GC": (0.1, 100.0),
    "MGC": (0.1, 10.0),
    "SI": (0.005, 5000.0),
    "HG": (0.0005, 25_000.0),
    "ZB": (1 / 32, 1000.0),
    "ZN": (1 / 64, 1000.0),
    "ZF": (1 / 128, 1000.0),
    "6E": (0.00005, 125_000.0),
    "6J": (0.0000005, 12_500_000.0),
}


class Cycle(NamedTuple):
    """The months in which a product is active, and how long a contract can be held."""

    months: str
    leave_on: int | None = None  # this day of the month before, which precedes first notice or the last trade


CYCLES = dict.fromkeys(["ES", "MES", "NQ", "MNQ", "YM", "MYM", "RTY", "M2K", "6E", "6J"], Cycle("HMUZ"))
CYCLES |= dict.fromkeys(["ZB", "ZN", "ZF"], Cycle("HMUZ", 24))
CYCLES |= dict.fromkeys(["GC", "MGC"], Cycle("GJMQZ", 24))
CYCLES |= dict.fromkeys(["SI", "HG"], Cycle("HKNUZ", 24))
CYCLES |= dict.fromkeys(["CL", "MCL"], Cycle("FGHJKMNQUVXZ", 15)) | {"NG": Cycle("FGHJKMNQUVXZ", 20)}


def preset(symbol: str) -> Instrument:
    tick_size, point_value = PRESETS[symbol]
    return Instrument(
        tick_size=tick_size,
        point_value=point_value,
        fee=DEFAULT_FEE,
        exchange_timezone="America/Chicago",
        session_start=time(17),
    )
