"""Every benchmark by name."""

import pkgutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import table, whole_runs
from benchmarks.rows import Row

HERE = Path(__file__).parent
STUDIES = [path.parent.name for path in sorted(HERE.glob("*/cases.py"))]
# Found by their text: importing one would load its libraries, and their thread pools, into every other's process.
KERNELS = [f"{path.parent.name}.{path.stem}" for path in sorted(HERE.glob("*/*.py")) if "def rows(" in path.read_text()]


def kernel(name: str, small: bool) -> Iterator[Row]:
    return pkgutil.resolve_name(f"benchmarks.{name}:rows")(small)


BENCHMARKS: dict[str, Callable[[bool], Iterator[Row]]] = {
    **{f"{study}.plain": partial(whole_runs.against_plain, study) for study in STUDIES},
    **{f"{study}.runs": partial(whole_runs.ordinary, study) for study in STUDIES},
    **{f"{study}.awkward": partial(whole_runs.awkward, study) for study in STUDIES},
    **{f"{study}.prefect_awkward": partial(whole_runs.awkward_under_prefect, study) for study in STUDIES},
    "bellwether.paper_sample": whole_runs.paper_sample,
    "start_up": whole_runs.start_up,
    **{name: partial(kernel, name) for name in KERNELS},
}


def measure(name: str, machine: str, small: bool) -> list[Row]:
    rows = []
    for row in BENCHMARKS[name](small):
        print(table.line(name, machine, row), flush=True)
        rows.append(row)
    return rows
