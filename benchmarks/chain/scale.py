"""Time and memory of the graphs, the addresses seen and the slicing, as Ethereum-sized days are added.

Each span runs in its own process, on an empty cache, from the readers' daily partitions on. Imports and compiling are
not timed. The paper's span is projected at the longer span's time a day.
"""

import tempfile
import time
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

from benchmarks.chain.graphs import ethereum_like_day
from benchmarks.rows import Row, figure, share
from benchmarks.timing import in_own_process
from tapelab.chain.graph import describe_day
from tapelab.chain.params import Params
from tapelab.chain.simulate import FIRST_DAY
from tapelab.chain.spans import ChainDays
from tapelab.engine.promises import Promise, Stored
from tapelab.engine.run import Run
from tapelab.flows.chain.graphs import daily_graphs, time_slices
from tapelab.readers.transactions import numbered
from tapelab.schemas.inputs import Prices
from tapelab.store.files import Store
from tapelab.store.refs import Ref

PAPER_DAYS = 1_155


def graphs_and_slices(folder: str, transactions: dict[date, Ref]) -> float:
    """Seconds."""
    days = ChainDays([], list(transactions), [])
    describe_day(ethereum_like_day(1_000))
    with Run("chain", Params(prices=["unused"], out=Path(folder, "out"), store=folder)).going() as run:
        len(daily_graphs({}, ChainDays([], [], []))[0])
        started = time.perf_counter()
        stored = {day: Promise(Stored(run.store, ref)) for day, ref in transactions.items()}
        network, pairs = daily_graphs(stored, days)
        time_slices(pairs, network, run.empty(Prices), days, weighted=False)
    return time.perf_counter() - started


def rows(small: bool) -> Iterator[Row]:
    size, few, many = (2_000, 3, 6) if small else (1_000_000, 3, 30)
    with tempfile.TemporaryDirectory() as folder:
        store = Store(folder)
        days = [
            (FIRST_DAY + timedelta(day), store.put_table("input", numbered(ethereum_like_day(size, day))))
            for day in range(many + 1)
        ]
        _, few_megabytes, few_seconds = in_own_process(graphs_and_slices, folder, dict(days[:few]))
        store.remove("cache")
        _, megabytes, seconds = in_own_process(graphs_and_slices, folder, dict(days[:many]))
        _, _, new_day_seconds = in_own_process(graphs_and_slices, folder, dict(days))
    work = f"Graphs and slices of {many} days of {size:,} transactions"
    yield share(work, seconds, f"{few} days", few_seconds, "s", at_most=11)
    yield share("Their memory", megabytes, f"{few} days", few_megabytes, "MB", at_most=1.3)
    yield figure("One more day", new_day_seconds, "s")
    yield figure(f"The paper’s {PAPER_DAYS:,} such days, projected", PAPER_DAYS * seconds / many / 60, "min")
