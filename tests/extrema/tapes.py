"""Small inputs for the extrema tests."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl

from tapelab.extrema.instruments import preset
from tapelab.extrema.params import Simulation
from tapelab.extrema.simulate import contracts
from tapelab.extrema.ticks import build_day_ticks, join_contract_ticks
from tapelab.schemas.extrema import Ticks
from tapelab.schemas.inputs import FUTURES_PRICE_UNITS, FuturesEvents

ES = preset("ES")
OPEN = datetime(2024, 3, 4, 15, tzinfo=UTC)
# Short peaks give many levels from few ticks, and two rebound sizes keep training short.
SMALL = {"window": 60, "min_width": 10, "max_width": 50, "long_window": 30, "short_window": 5, "offsets": 1}
SMALL |= {
    "rebound_sizes": (5, 15),
    "shuffles": 2,
    "depths": (3,),
    "learning_rates": (0.3,),
    "elimination_iterations": 10,
}


def events(*rows):
    """From dicts with prices in points. Each comes a second after the last, unless it has a time."""
    blank = dict.fromkeys(FuturesEvents.dtypes()) | {"side": 0}
    return FuturesEvents.build(
        [
            blank
            | {"time": OPEN + timedelta(seconds=number), "size": 1 if "price" in row else None}
            | row
            | {name: round(row[name] * FUTURES_PRICE_UNITS) for name in ("price", "bid", "ask") if name in row}
            for number, row in enumerate(rows)
        ]
    )


def to_ticks(*pieces):
    days = {str(number): build_day_ticks(piece, "ESH4", ES).ticks for number, piece in enumerate(pieces)}
    return join_contract_ticks(days, "ESH4", date.min, date.max)


def ticks(prices, milliseconds=None, **fields):
    """From prices in steps, a second apart unless their times are given."""
    offsets = 1000 * np.arange(len(prices)) if milliseconds is None else np.array(milliseconds)
    start = np.datetime64(OPEN.replace(tzinfo=None), "ns") + offsets.astype("m8[ms]")
    frame = pl.DataFrame({"price": prices, "start": start, "end": start, **fields}, strict=False)
    frame = frame.with_columns(day=pl.col("start").dt.date())
    rest = {
        name: None if name in ("bid", "ask") or "size" in name else 0 for name in Ticks.dtypes() if name not in frame
    }
    return Ticks.build(frame.with_columns(**rest))


def simulated_events(**options):
    ((_, rows),) = contracts(Simulation(contracts=1, **options))
    return rows
