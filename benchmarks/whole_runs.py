"""Each study on its default simulation, from start to report, through each way of starting it.

python -m benchmarks.whole_runs [STUDY ...]

Every first run has an empty store, and the unchanged run follows it. Numba's kernels are compiled beforehand.
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.timing import best_of, in_own_process
from tapelab.flows.catalogue import STUDIES


def in_python(name: str, fields: dict[str, Any]) -> None:
    STUDIES[name].flow("study").fn(STUDIES[name].params(**fields))


def command(*words: str, server: str = "") -> float:
    environment = os.environ | {"PREFECT_API_URL": server}
    run = partial(subprocess.run, [sys.executable, "-m", *words], env=environment, capture_output=True, check=True)
    return best_of(run, repeats=1, warm_up=False)[0]


def time_study(name: str, folder: Path) -> list[str]:
    inputs = STUDIES[name].simulate(STUDIES[name].simulation(), folder / "input")

    def fields(way: str) -> dict[str, Any]:
        return inputs | {"store": str(folder / f"{way}-store"), "out": str(folder / way)}

    in_own_process(in_python, name, fields("warm-up"))
    config = folder / "config.toml"
    config.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in fields("command").items()))
    ways = [
        lambda: in_own_process(in_python, name, fields("python"))[0],
        partial(command, "tapelab", "run", name, "--config", str(config)),
    ]
    if server := os.environ.get("PREFECT_API_URL"):
        deployed = ["--params", json.dumps(fields("deployed")), "--watch"]
        ways.append(partial(command, "prefect", "deployment", "run", f"{name}/study", *deployed, server=server))
    return [f"{way():.0f} s, then {way():.1f} s" for way in ways]


if __name__ == "__main__":
    print(f"--help: {command('tapelab', 'run', 'bellwether', '--help'):.2f} s")
    for study in sys.argv[1:] or STUDIES:
        with tempfile.TemporaryDirectory() as scratch:
            print(f"| {study} | {' | '.join(time_study(study, Path(scratch)))} |", flush=True)
