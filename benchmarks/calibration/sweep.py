"""How often a sweep of 20 own features in the chain study says `signal`.

    python -m benchmarks.calibration.sweep [--seeds 20] [--first-seed 5000] [--world wicks]

Each seed is a market of prices and social series whose wicks foretell the next return. Twenty columns of noise make a
sweep with nothing to find. In a second sweep, a feature that sees the wicks takes the place of the first of them.
Any other `--world` has only the first sweep. In `echo` the base model has skill, so noise passes more of the checks.
The exit status is 1 if a target is missed.
"""

import argparse

from benchmarks.calibration.chain import DAYS, Study, noise, wicks
from tapelab.chain.params import Simulation
from tapelab.statistics.findings import is_found
from tapelab.statistics.multiplicity import Findings, across_runs

VARIANTS = 20
MOST_FALSE, LEAST_FOUND = 0.1, 0.8  # as shares of the sweeps
FALSE, FOUND = "nothing to find: the sweep says signal", "one real variant: the sweep finds it"


def signals(runs: dict[str, Findings]) -> set[str]:
    """The runs with a main finding that holds among them all."""
    adjusted = across_runs(runs)
    return {run for run in runs for name, p in adjusted[run].items() if runs[run][name].main and is_found(p)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=5000)
    parser.add_argument("--world", default="wicks")
    options = parser.parse_args()
    rows = []
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        study = Study(Simulation(world=options.world, seed=seed, days=DAYS), graphs=False)
        runs: dict[str, Findings] = {
            str(n): study.verdict(noise(VARIANTS * seed + n)).findings for n in range(VARIANTS)
        }
        row = {
            "nothing to find: some run says signal alone": any(run["own"].found for run in runs.values()),
            FALSE: bool(signals(runs)),
        }
        if options.world == "wicks":
            real = study.verdict(wicks).findings
            holding = signals(runs | {"0": real})
            row |= {"one real variant: it says signal alone": bool(real["own"].found), FOUND: "0" in holding}
            row |= {"one real variant: the sweep finds another": bool(holding - {"0"})}
        rows.append(row)
        print(seed, *map(int, row.values()), flush=True)
    counts = {name: sum(row[name] for row in rows) for name in rows[0]}
    for name, count in counts.items():
        print(f"| {name} | {count} of {len(rows)} |")
    return int(counts[FALSE] > MOST_FALSE * len(rows) or counts.get(FOUND, len(rows)) < LEAST_FOUND * len(rows))


if __name__ == "__main__":
    raise SystemExit(main())
