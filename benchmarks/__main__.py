"""python -m benchmarks [NAME ...]"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import cyclopts

from benchmarks import table
from benchmarks.catalogue import BENCHMARKS, measure


def main(*names: str, small: bool = False) -> None:
    """Run the benchmarks, and write their rows into the table in docs/benchmarks.md.

    Parameters
    ----------
    names
        Benchmarks as the table names them, or the start of a name, such as `chain`. Default: all.
    small
        Only check that they work, on small inputs, and write nothing.
    """
    if unknown := [name for name in names if not any(one.startswith(name) for one in BENCHMARKS)]:
        raise SystemExit(f"No benchmark starts with {unknown[0]}. There are: {', '.join(BENCHMARKS)}")
    machine = table.this_machine()
    for name in BENCHMARKS:
        if name.startswith(names or ""):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as own_process:
                rows = own_process.submit(measure, name, machine[0], small).result()
            if not small:
                table.PAGE.write_text(table.updated(table.PAGE.read_text(), name, machine, rows, list(BENCHMARKS)))


cyclopts.run(main)
