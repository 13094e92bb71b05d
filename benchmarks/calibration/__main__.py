"""How often each study finds what is planted in a simulated world, and how often it finds what is not there.

    python -m benchmarks.calibration [STUDY ...] [--worlds NAME ...] [--seeds 20] [--first-seed 1000] [--log FILE]

With `--log`, each finished run is added to the file, and runs that it already holds are not repeated.
The exit status is 1 if a target is missed.
"""

import argparse
import os
import tempfile
from importlib import import_module
from pathlib import Path
from statistics import median

from benchmarks.calibration.jobs import run_jobs
from benchmarks.calibration.trial import Trial
from tapelab.flows.catalogue import STUDIES
from tapelab.statistics.worlds import World

# The targets, as shares of runs.
MOST_FALSE_POOLED = 0.05  # over a study's worlds with nothing to find
MOST_FALSE_IN_A_WORLD = 0.15
LEAST_FOUND = 0.8
MOST_WRONG_BESIDE_PLANTED = 0.1


def worlds_of(study: str) -> dict[str, World]:
    """The simulator's, and the `IDEAS` of the study's module here: worlds with an own feature, real or noise."""
    ideas = getattr(import_module(f"benchmarks.calibration.{study}"), "IDEAS", {})
    return import_module(f"tapelab.{study}.worlds").WORLDS | ideas


def show_rates(study: str, by_world: dict[str, list[Trial]]) -> bool:
    """Print a study's table, and say whether it meets every target."""
    print(f"\n| {study} world | Planted | Found | False findings | Least and median |\n|---|---|---|---|---|")
    met, null_runs, null_false = True, 0, 0
    for name, trials in by_world.items():
        world, runs = worlds_of(study)[name], len(trials)
        false = sum(bool(trial.false_findings(world)) for trial in trials)
        found = sum(trial.found_planted(world) for trial in trials)
        if world.planted:
            met &= found >= LEAST_FOUND * runs and false <= MOST_WRONG_BESIDE_PLANTED * runs
        else:
            met &= false <= MOST_FALSE_IN_A_WORLD * runs
            null_runs, null_false = null_runs + runs, null_false + false
        measures = {key: [one.measures[key] for one in trials if key in one.measures] for key in trials[0].measures}
        shown = "; ".join(f"{key} {min(values):.3g}, {median(values):.3g}" for key, values in measures.items())
        planted = f"{', '.join(world.planted)} | {found} of {runs}" if world.planted else "nothing | –"
        print(f"| `{name}` | {planted} | {false} of {runs} | {shown} |")
    print(f"\nWith nothing to find, {null_false} of {null_runs} runs of {study} found something.")
    return met and null_false <= MOST_FALSE_POOLED * null_runs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("studies", nargs="*", default=list(STUDIES))
    parser.add_argument("--worlds", nargs="+")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes")
    parser.add_argument("--log", type=Path)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    worlds = {
        study: [name for name in worlds_of(study) if name in (options.worlds or [name])] for study in options.studies
    }
    with tempfile.TemporaryDirectory() as folder:
        jobs = [(study, world, seed) for seed in seeds for study in worlds for world in worlds[study]]
        trials = run_jobs(jobs, options.jobs, options.log or Path(folder, "log"))
    met = [
        show_rates(study, {world: [trials[study, world, seed] for seed in seeds] for world in worlds[study]})
        for study in worlds
    ]
    return int(not all(met))


if __name__ == "__main__":
    raise SystemExit(main())
