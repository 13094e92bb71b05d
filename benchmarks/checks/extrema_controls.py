"""Does the extrema study find a planted signal, and nothing on random walks? Not a timing.

    python -m benchmarks.checks.extrema_controls [--seeds 20]

Each seed simulates two contracts, trains on the first under the quick preset and tests on the second.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tapelab.extrema.params import Params, Simulation
from tapelab.extrema.report.contributions import ranking
from tapelab.extrema.simulate import PLANTED_FEATURE, simulate
from tapelab.extrema.strategies import EVERY, MODEL, daily_profit
from tapelab.extrema.walk import TOUCHED
from tapelab.flows import extrema as flow
from tapelab.flows import extrema_stages as stages
from tapelab.progress import log
from tapelab.tasks.run import Run


class Trial(NamedTuple):
    verdict: str
    first_feature: str
    model_profit: float
    every_approach_profit: float
    rebound_rates: dict[int, float]


def trial(simulation: Simulation, **options: Any) -> Trial:
    """The study's own steps, from the files to the verdict."""
    with tempfile.TemporaryDirectory() as folder:
        params = Params(
            **simulate(simulation, Path(folder)),
            **options,
            seed=simulation.seed,
            out=Path(folder, "out"),
            store=str(Path(folder, "store")),
        )
        run = Run("extrema", params)
        study = flow.prepare(run, params)
        tests = stages.predict(study, stages.train(study, [split.training for split in study.plan.splits]))
        traded = stages.trade(study, tests)
        baselines = stages.trade_baselines(study, tests, stages.shuffle_labels(study, tests))
        profits, levels, shap = (
            pl.concat(map(run.load, parts))
            for parts in (
                [*traded.each("profits").values(), *baselines.values()],
                study.contracts.levels.values(),
                stages.explain(study, tests).values(),
            )
        )
        rates = levels.filter(TOUCHED).group_by("rebound_size").agg((pl.col("outcome") == "rebound").mean())
        return Trial(
            stages.conclude(study, tests, traded, baselines).result,
            ranking(shap)[0],
            *(float(daily_profit(profits, name, study.terms.fills)["profit"].sum()) for name in (MODEL, EVERY)),
            dict(sorted(rates.rows())),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--signals", type=float, nargs="+", default=[0, 1])
    options = parser.parse_args()
    log.setLevel("WARNING")
    for signal in options.signals:
        trials = []
        for seed in range(options.seeds):
            trials.append(trial(Simulation(signal=signal, seed=seed, contracts=2)))
            print(f"signal {signal:g}, seed {seed}:", *trials[-1][:2], f"${trials[-1].model_profit:+,.0f}", flush=True)
        _summarise(signal, trials)


def _summarise(signal: float, trials: list[Trial]) -> None:
    print(f"\nSignal {signal:g}, {len(trials)} seeds")
    print(f"  say signal: {sum(one.verdict == 'signal' for one in trials)}")
    print(f"  SHAP ranks {PLANTED_FEATURE} first: {sum(one.first_feature == PLANTED_FEATURE for one in trials)}")
    for name in ("model_profit", "every_approach_profit"):
        profit = np.array([getattr(one, name) for one in trials])
        print(f"  {name.replace('_', ' ')}: mean ${profit.mean():+,.0f}, a loss in {(profit < 0).sum()}")
    for size in trials[0].rebound_rates:
        rates = np.array([one.rebound_rates[size] for one in trials])
        error = f" ± {rates.std(ddof=1) / np.sqrt(len(rates)):.2%}" if len(rates) > 1 else ""
        print(f"  rebound rate at {size}: {rates.mean():.2%}{error}, against {3 / (3 + size):.2%}", flush=True)


if __name__ == "__main__":
    main()
