"""Run the chain study on simulated files cut off at earlier days, and check that no earlier row differs.

python -m benchmarks.checks.chain_look_ahead [--days 300]
"""

import argparse
import tempfile
from datetime import timedelta
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

from tapelab.chain.params import Params, Simulation
from tapelab.chain.simulate import FIRST_DAY, simulate
from tapelab.flows.chain import study
from tapelab.results import scan_table

TABLES = ("network_daily", "indicators", "predictions", "walk_forward", "table_1")
DAY_OF = {
    "transactions": pl.from_epoch(pl.col("block_timestamp").cast(pl.Int64)).dt.date(),
    "prices": pl.col("date").str.to_date(),
    "social": pl.col("date").str.to_date(),
}


def tables_after(days: int, given: dict, training_days: int, folder: Path) -> dict[str, pl.DataFrame]:
    """Each run has a store of its own, so that no row is equal merely because it was cached."""
    folder.mkdir()
    files = {kind: folder / f"{kind}.csv" for kind in DAY_OF}
    for kind, day in DAY_OF.items():
        pl.scan_csv(given[kind], infer_schema=False).filter(day < FIRST_DAY + timedelta(days)).sink_csv(files[kind])
    options = {"test_from": FIRST_DAY + timedelta(training_days), "store": str(folder / "store")}
    study.fn(Params(**files, **options, out=folder / "run"))
    return {name: scan_table(folder / "run", name).collect() for name in TABLES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=300)
    days = parser.parse_args().days
    with tempfile.TemporaryDirectory() as folder:
        given = simulate(Simulation(days=days), Path(folder, "simulated"))
        early, late = (tables_after(one, given, days // 2, Path(folder, str(one))) for one in (3 * days // 4, days))
    for name in TABLES:
        assert_frame_equal(early[name], late[name][: len(early[name])], check_exact=True)
        print(f"| chain: {name} | its {len(early[name])} rows are unchanged by {days - 3 * days // 4} later days |")


if __name__ == "__main__":
    main()
