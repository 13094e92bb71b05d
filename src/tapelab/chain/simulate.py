"""Write a made-up chain and its market as files: ethereum-etl's transactions, daily candles and social counts."""

from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tapelab.chain.market import hex_names, simulate_market, simulate_transfers
from tapelab.chain.params import Simulation
from tapelab.progress import track

FIRST_DAY = date(2018, 1, 1)
ROWS_PER_FILE = 1_000_000
SECONDS_PER_DAY = 86_400


def simulate(params: Simulation, folder: Path) -> dict[str, Any]:
    rng = np.random.default_rng(params.seed)
    dates = pl.date_range(FIRST_DAY, FIRST_DAY + timedelta(params.days - 1), eager=True)
    market = simulate_market(dates, params.signal, rng, params.world)
    (folder / "transactions").mkdir(parents=True, exist_ok=True)
    market.prices.write_csv(folder / "prices.csv")
    market.social.write_csv(folder / "social.csv")
    usual = params.transactions_per_day
    days_per_file = max(ROWS_PER_FILE // usual, 1)
    files = []
    for first in track(range(0, params.days, days_per_file), "files of transactions"):
        days = [
            _stamp(simulate_transfers(day, usual, market, rng), dates[day], rng)
            for day in range(first, min(first + days_per_file, params.days))
        ]
        files.append(folder / "transactions" / f"{dates[first]}.csv")
        pl.concat(days).write_csv(files[-1])
    return {"transactions": files, "prices": folder / "prices.csv", "social": folder / "social.csv"}


def _stamp(transfers: pl.DataFrame, day: date, rng: np.random.Generator) -> pl.DataFrame:
    size, number = len(transfers), (day - date(1970, 1, 1)).days
    return transfers.select(
        hash=hex_names((number << 32) + np.arange(size), 32),
        from_address="sender",
        to_address="receiver",
        value=pl.Series(rng.integers(0, 10**18, size)),
        block_timestamp=pl.Series(number * SECONDS_PER_DAY + np.sort(rng.integers(0, SECONDS_PER_DAY, size))),
    )
