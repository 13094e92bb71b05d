"""Simulated futures, written as a vendor's files.

In the default world, `level-flow`, price is a random walk that never depends on the signal. The signal is the sellers'
share of the volume at the level's own price, between the peak's bases: it is higher where the level goes on to
rebound. Table 1 measures that as `PL8_0`. The other worlds' prices come from `markets.py`.
"""

from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit

from tapelab.extrema.instruments import GLOBEX, preset
from tapelab.extrema.levels import find_levels
from tapelab.extrema.markets import hurried, simulate_trades
from tapelab.extrema.params import Simulation
from tapelab.extrema.rolls import MONTH_CODES
from tapelab.extrema.rules import LevelRules
from tapelab.markets.calendars import Calendar
from tapelab.progress import track
from tapelab.schemas.extrema import Ticks
from tapelab.schemas.inputs import FUTURES_PRICE_UNITS, FuturesEvents

Ints = NDArray[np.int64]
Times = NDArray[np.datetime64]
PLANTED_FEATURE = "PL8_0"
INSTRUMENT = "ES"
TICK_SIZE = preset(INSTRUMENT).tick_size
STEP = round(TICK_SIZE * FUTURES_PRICE_UNITS)
FIRST_PRICE = 20_000  # steps
OPENS, LASTS = np.timedelta64(14 * 60 + 30, "m"), np.timedelta64(390, "m")  # UTC
TILT = 2.0  # of the sellers' log odds at full signal, where the noise has a standard deviation of 1


def simulate(params: Simulation, folder: Path) -> dict[str, Any]:
    """A file a day, as Databento exports its `tbbo` schema: each trade with the best bid and offer before it."""
    for number, (contract, events) in enumerate(track(contracts(params), "contracts", params.contracts), 1):
        for (day,), rows in events.group_by(pl.col("time").dt.date(), maintain_order=True):
            path = folder / f"glbx-mdp3-{day:%Y%m%d}.tbbo.csv"
            as_tbbo(rows, contract, number).write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%S%.9fZ")
    return {"ticks": [str(folder / "*.tbbo.csv")], "instrument": INSTRUMENT}


def contracts(params: Simulation) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each contract's name and `FuturesEvents`. Each day's prices depend only on the seed and the days before."""
    price, count = FIRST_PRICE, params.contracts * params.days
    last = params.first_day + timedelta(days=3 * count // 2 + 7)  # far enough for the weekends and holidays
    trading_days = np.array(Calendar(GLOBEX.calendar).trading_days(params.first_day, last)[:count], "M8[D]")
    for number, days in enumerate(np.split(trading_days, params.contracts)):
        trade = _level_flow if params.world == "level-flow" else _around_fair_price
        events = trade(params, np.random.default_rng([params.seed, number]), days, price)
        yield _name(params.first_day, number), events
        price = events["price"][-1] // STEP


def random_walk(rng: np.random.Generator, ticks: int, reversal: float = 0.5, first: int = FIRST_PRICE) -> Ints:
    """Prices in steps, each one step from the last."""
    return first + np.cumsum(np.cumprod(np.where(rng.random(ticks) < reversal, -1, 1)))


def _name(first_day: date, number: int) -> str:
    year, month = divmod(first_day.year * 12 + first_day.month + number, 12)
    return f"SIM{MONTH_CODES[month]}{year % 100:02}"


def _rebounding(start: Times, price: Ints) -> NDArray[np.float64]:
    """1 on the ticks that form a level which later rebounds by the largest size, else 0."""
    ticks = pl.DataFrame({"start": start, "price": price}).with_columns(day=pl.col("start").dt.date())
    largest = LevelRules(rebound_sizes=LevelRules().rebound_sizes[-1:])
    marked = np.zeros(len(price))
    rebounds = find_levels(Ticks.typed(ticks), "", largest, TICK_SIZE).filter(outcome="rebound")
    for peak, left, right in rebounds.select("peak", pl.col("left", "right").cast(pl.Int64)).iter_rows():
        marked[left:right][price[left:right] == price[peak]] = 1
    return marked


def _level_flow(params: Simulation, rng: np.random.Generator, days: Times, first_price: int) -> pl.DataFrame:
    """Two trades a tick: the one that moved the price, then one the other way once the book has followed."""
    walk, clock, flow = rng.spawn(3)
    noise, volumes, book = flow.spawn(3)
    price = random_walk(walk, params.days * params.ticks_per_day, params.reversal, first_price)
    start = _times(days, np.sort(clock.random((params.days, params.ticks_per_day))))
    tilt = params.signal * TILT * _rebounding(start, price)
    volume = 2 + volumes.poisson(38, len(price))
    sold = 1 + np.rint((volume - 2) * expit(noise.standard_normal(len(price)) + tilt)).astype(np.int64)
    moved = np.where(np.diff(price, prepend=price[0]) >= 0, 1, -1)
    side = np.column_stack([moved, -moved]).ravel()
    size = np.where(side > 0, np.repeat(volume - sold, 2), np.repeat(sold, 2))
    return _events(book, np.repeat(start, 2), np.repeat(price, 2) - (side > 0), side, size)


def _around_fair_price(params: Simulation, rng: np.random.Generator, days: Times, first_price: int) -> pl.DataFrame:
    market, clock, volumes, book = rng.spawn(4)
    moments = np.sort(clock.random((params.days, 2 * params.ticks_per_day)))
    trades = simulate_trades(params.world, market, moments, first_price, params.signal)
    times = _times(days, hurried(moments, trades) if params.world == "hurried-flow" else moments)
    return _events(book, times, trades.bid, trades.side, volumes.geometric(1 / 8, len(times)))


def _times(days: Times, moments: NDArray[np.float64]) -> Times:
    """`moments` has a row a day, of shares of the session."""
    return (days[:, None] + OPENS + moments * LASTS.astype("m8[ns]")).ravel()


def _events(book: np.random.Generator, time: Times, bid: Ints, side: Ints, size: Ints) -> pl.DataFrame:
    """Trades at the bid, which is in steps, or at the ask one step above. The book's sizes are noise."""
    shown = book.integers(1, 80, (len(side), 2))
    return FuturesEvents.build(
        {
            "time": time,
            "sequence": np.arange(1, len(side) + 1),
            "price": (bid + (side > 0)) * STEP,
            "size": size,
            "side": side,
            "bid": bid * STEP,
            "ask": (bid + 1) * STEP,
            "bid_size": shown[:, 0],
            "ask_size": shown[:, 1],
        }
    )


def as_tbbo(events: pl.DataFrame, contract: str, number: int) -> pl.DataFrame:
    return events.select(
        ts_recv="time",
        ts_event="time",
        rtype=1,
        publisher_id=1,
        instrument_id=number,
        action=pl.lit("T"),
        side=pl.when(pl.col("side") > 0).then(pl.lit("B")).otherwise(pl.lit("A")),
        depth=0,
        price=pl.col("price") / FUTURES_PRICE_UNITS,
        size=pl.col("size").cast(pl.Int64),
        flags=0,
        ts_in_delta=0,
        sequence="sequence",
        bid_px_00=pl.col("bid") / FUTURES_PRICE_UNITS,
        ask_px_00=pl.col("ask") / FUTURES_PRICE_UNITS,
        bid_sz_00=pl.col("bid_size").cast(pl.Int64),
        ask_sz_00=pl.col("ask_size").cast(pl.Int64),
        bid_ct_00=1,
        ask_ct_00=1,
        symbol=pl.lit(contract),
    )
