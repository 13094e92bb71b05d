"""Peak memory of the whole extrema study against the number of contracts, a step at a time.

python -m benchmarks.extrema.memory [--ticks 1000000] [--contracts 2 6]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.timing import in_own_process
from tapelab.extrema.params import Params, Simulation
from tapelab.extrema.simulate import INSTRUMENT, as_tbbo, contracts
from tapelab.progress import log

DAYS = 20


def write_contracts(folder: Path, count: int, ticks: int) -> list[str]:
    """A folder of daily Parquet files for each contract."""
    simulation = Simulation(contracts=count, days=DAYS, ticks_per_day=ticks // DAYS, reversal=0.88)
    for number, (contract, events) in enumerate(contracts(simulation)):
        (folder / f"{number:03}").mkdir()
        for day, rows in enumerate(events.iter_slices(events.height // DAYS)):
            as_tbbo(rows, contract, number).write_parquet(folder / f"{number:03}/{contract}-{day:02}.parquet")
    return [str(path) for path in sorted(folder.iterdir())]


def run_study(ticks: list[str], folder: Path) -> int:
    from tapelab.flows.extrema import study

    log.setLevel("WARNING")
    params = Params(
        ticks=ticks, instrument=INSTRUMENT, rebound_sizes=(15,), out=folder / "run", store=str(folder / "store")
    )
    return study.fn(params).counts["ticks"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ticks", type=int, default=1_000_000)
    parser.add_argument("--contracts", type=int, nargs="+", default=[2, 6])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as inputs:
        folders = write_contracts(Path(inputs), max(options.contracts), options.ticks)
        for count in options.contracts:
            with tempfile.TemporaryDirectory() as scratch:
                seconds, megabytes, ticks = in_own_process(run_study, folders[:count], Path(scratch))
            print(f"extrema: {count} contracts, {ticks:,} ticks: {megabytes:,.0f} MB, {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
