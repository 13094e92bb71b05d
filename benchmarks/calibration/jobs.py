"""Running trials in processes, with a log from which a stopped calibration goes on."""

import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel

from benchmarks.calibration.trial import Trial
from tapelab.progress import log

Job = tuple[str, str, int]  # a study, a world and a seed


class Entry(BaseModel):
    """A line of the log."""

    job: Job
    seconds: float
    trial: Trial


def run_job(job: Job) -> Entry:
    study, world, seed = job
    log.setLevel("ERROR")
    started = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        trial = import_module(f"benchmarks.calibration.{study}").trial(world, seed, Path(folder))
    return Entry(job=job, seconds=time.process_time() - started, trial=trial)


def run_jobs(jobs: list[Job], processes: int, log_file: Path) -> dict[Job, Trial]:
    lines = log_file.read_text().splitlines() if log_file.exists() else []
    trials = {entry.job: entry.trial for entry in map(Entry.model_validate_json, lines)}
    # Each process keeps to one thread, since threads that spin while they wait slow every other process down.
    os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "1")
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        for entry in pool.map(run_job, [job for job in jobs if job not in trials]):
            trials[entry.job] = entry.trial
            with log_file.open("a") as file:
                print(entry.model_dump_json(), file=file)
            found = ", ".join(name for name, finding in entry.trial.findings.items() if finding.found)
            print(*entry.job, f"({entry.seconds:.0f} s):", found or "nothing", flush=True)
    return trials
