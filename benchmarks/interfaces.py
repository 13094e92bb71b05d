"""A study's run from start to report, through each way of starting it. Imports and start-up are timed too."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import subjects
from benchmarks.timing import best_of, in_own_process
from tests.operations.processes import PYTHON, free_port, running, until

Fields = dict[str, Any]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class Watched(NamedTuple):
    seconds: float
    megabytes: float  # with the embedded server
    between_steps: float  # seconds of starting, Prefect, keys, look-ups and the run folder
    validating: float  # seconds, summed over the threads


def in_python(study: str, fields: Fields) -> Cost:
    return Cost(*in_own_process(subjects.flow, study, fields)[:2])


def by_command(study: str, fields: Fields, server: str = "") -> float:
    """With no `server`, the command starts its embedded one."""
    return command("tapelab", *_words(study, fields), server=server)


def watched_command(study: str, fields: Fields) -> Watched:
    seconds, megabytes, (at_work, validating) = in_own_process(subjects.command, _words(study, fields))
    return Watched(seconds, megabytes, seconds - at_work, validating)


def _words(study: str, fields: Fields) -> list[str]:
    config = Path(fields["out"]).with_suffix(".toml")
    config.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items()))
    return ["run", study, "--config", str(config)]


def deployed(study: str, fields: Fields, server: str) -> float:
    words = ["deployment", "run", f"{study}/study", "--params", json.dumps(fields), "--watch"]
    return command("prefect", *words, server=server)


def command(*words: str, server: str = "", status: int = 0) -> float:
    def run() -> None:
        environment = os.environ | {"PREFECT_API_URL": server}
        done = subprocess.run([*PYTHON, *words], env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr

    return best_of(run, repeats=1, warm_up=False)[0]


@contextmanager
def served(home: Path) -> Iterator[str]:
    """The API of a `tapelab serve` whose workers are waiting for runs."""
    home.mkdir()
    port, log = free_port(), home / "serve.log"
    with running([*PYTHON, "tapelab", "serve", "--port", str(port)], log, {"TAPELAB_HOME": str(home)}):
        logs = [home / f"prefect/{pool}-worker.log" for pool in ("cpu", "gpu")]
        until(lambda: all(one.exists() and "started!" in one.read_text() for one in logs))
        yield f"http://127.0.0.1:{port}/api"
