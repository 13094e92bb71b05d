"""Memory and time of the chain study's graph steps, slicing included, as Ethereum-sized days are added.

OMP_NUM_THREADS=1 POLARS_MAX_THREADS=1 python -m benchmarks.chain.scale [--transactions 1000000] [--days 30]

The steps run with the store, from the readers' daily partitions on; reading the files is not timed.
"""

import argparse
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

from benchmarks.chain.graphs import PAPER_DAYS, ethereum_like_day
from benchmarks.timing import in_own_process
from tapelab.chain.blocks import into_blocks
from tapelab.chain.graph import describe_day
from tapelab.chain.params import Params
from tapelab.chain.spans import ChainDays
from tapelab.flows.chain import daily_graphs, time_slices
from tapelab.schemas.inputs import Prices
from tapelab.store.files import Store
from tapelab.store.refs import Ref
from tapelab.tasks import chain as steps
from tapelab.tasks.run import Run


def new_run(folder: str) -> Run:
    return Run("chain", Params(prices=["unused"], out=Path(folder, "out"), store=folder))


def graphs_and_slices(folder: str, transactions: dict[date, Ref]) -> float:
    """Seconds, after the imports and compiling."""
    run, days = new_run(folder), ChainDays([], list(transactions), [])
    describe_day(ethereum_like_day(1_000))
    prices = run.store.put_table("cache/input", Prices.build([]))
    daily_graphs(run, {}, ChainDays([], [], []))
    started = time.perf_counter()
    network, pairs = daily_graphs(run, transactions, days)
    time_slices(run, pairs, network, prices, days, weighted=False)
    return time.perf_counter() - started


def look_up_at_full_length(folder: str, transactions: dict[date, Ref], output: str) -> tuple[int, float]:
    """The blocks in the paper's span, and the seconds for one more, with copies of a real block as its history."""
    run, first_only = new_run(folder), output == "addresses"
    graphs = steps.describe_day.map(run, {str(day): {"transactions": ref} for day, ref in transactions.items()})
    keys = {day: outputs[output] for day, outputs in graphs.items()}
    sizes = [ref.rows or 0 for ref in keys.values()]
    blocks = len(into_blocks({f"{day:04}": sizes[day % len(sizes)] for day in range(PAPER_DAYS)}))
    block = {day: keys[day] for day in into_blocks(dict(zip(keys, sizes, strict=True)))[0]}
    sightings = steps.trace(run, days=block, earlier={}, first_only=first_only)["sightings"]
    started = time.perf_counter()
    steps.trace(run, days=block, earlier=dict.fromkeys(map(str, range(blocks)), sightings), first_only=first_only)
    return blocks, time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--transactions", type=int, default=1_000_000)
    parser.add_argument("--days", type=int, default=30)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        store, dates = Store(folder), [date(2018, 1, 1) + timedelta(day) for day in range(options.days + 1)]
        refs = [
            store.put_table("cache/input", ethereum_like_day(options.transactions, day)) for day in range(len(dates))
        ]
        seconds, done = [], 0
        for count in (3, options.days, options.days + 1):
            _, peak, taken = in_own_process(graphs_and_slices, folder, dict(zip(dates[:count], refs, strict=False)))
            print(f"| chain: {count} days, {count - done} of them new | {taken:.1f} s | {peak:,.0f} MB |", flush=True)
            seconds.append(taken / (count - done))
            done = count
        total = PAPER_DAYS * seconds[1]
        for output in ("addresses", "pairs"):
            blocks, taken = look_up_at_full_length(folder, dict(zip(dates, refs, strict=True)), output)
            print(f"| chain: look up a new day’s {output} in {PAPER_DAYS:,} days of history | {taken:.1f} s | |")
            total += blocks * taken / 2
        print(f"| chain: {PAPER_DAYS:,} days from nothing, projected | {total / 60:.0f} min | |")


if __name__ == "__main__":
    main()
