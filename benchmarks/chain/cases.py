"""Inputs for whole runs: ethereum-etl's CSV files of about a million rows, daily candles and social counts."""

from datetime import UTC, datetime, time, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.case import Case
from tapelab.chain.market import hex_names
from tapelab.chain.params import Simulation
from tapelab.chain.simulate import FIRST_DAY, simulate

HUB_LINKS = 500_000


def simulated(folder: Path, days: int, transactions_per_day: int) -> dict[str, Any]:
    given = simulate(Simulation(days=days, transactions_per_day=transactions_per_day), folder)
    return {
        "transactions": [str(folder / "transactions")],
        "prices": [str(given["prices"])],
        "social": [str(given["social"])],
    }


def with_hub(folder: Path) -> dict[str, Any]:
    """An airdrop: on day 100 one address pays 500,000 others, a tenth of which pass it on to a neighbour."""
    fields = simulated(folder, days=200, transactions_per_day=5_000)
    hub = 2**40  # beyond the simulator's own numbers
    paid = hub + 1 + np.arange(HUB_LINKS)
    sender, receiver = np.append(np.full(HUB_LINKS, hub), paid[::10]), np.append(paid, paid[1::10])
    noon = datetime.combine(FIRST_DAY + timedelta(100), time(12), UTC)
    pl.select(
        hash=hex_names(np.arange(len(sender)), 32),
        from_address=hex_names(sender, 20),
        to_address=hex_names(receiver, 20),
        value=10**18,
        block_timestamp=int(noon.timestamp()),
    ).write_csv(folder / "transactions/airdrop.csv")
    return fields


def _case(days: int, transactions_per_day: int) -> Case:
    write = partial(simulated, days=days, transactions_per_day=transactions_per_day)
    return Case(f"{days:,} days of {transactions_per_day:,} transactions", write)


CASES = {
    "tiny": _case(60, 100),
    "usual": _case(200, 5_000),
    "tenfold": _case(2_000, 5_000),
    "large": _case(120, 250_000),
    "hub": Case(f"the usual days, one with a hub of {HUB_LINKS:,} links", with_hub),
}
