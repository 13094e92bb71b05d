"""The extrema study in one simulated world: it trains on one contract and is tested on the next."""

from pathlib import Path
from typing import Any

from benchmarks.calibration.trial import Trial
from tapelab.extrema.params import Params, Simulation
from tapelab.extrema.simulate import INSTRUMENT, as_tbbo, contracts
from tapelab.flows import extrema as flow
from tapelab.flows import extrema_stages as stages
from tapelab.tasks.run import Run

DAYS, OTHER_DAYS = {"level-flow": 15, "signed-flow": 80}, 40  # of each contract


def trial(world: str, seed: int, folder: Path) -> Trial:
    size = {"contracts": 2, "days": DAYS.get(world, OTHER_DAYS)}
    return run_to_verdict(Simulation.model_validate({"world": world, "seed": seed, **size}), folder)


def run_to_verdict(simulation: Simulation, folder: Path, **options: Any) -> Trial:
    """The study's own steps, less those that decide nothing: the saved model, SHAP, other baselines and the report."""
    for number, (contract, events) in enumerate(contracts(simulation), 1):
        as_tbbo(events, contract, number).write_parquet(folder / f"{contract}.tbbo.parquet", compression="lz4")
    places = {"ticks": [str(folder / "*.parquet")], "out": folder / "out", "store": str(folder / "store")}
    params = Params(**places, instrument=INSTRUMENT, seed=simulation.seed, **options)
    study = flow.prepare(Run("extrema", params), params)
    tests = stages.predict(study, stages.train(study, [split.training for split in study.plan.splits]))
    traded = stages.trade(study, tests)
    drift, placebos = stages.measure_drift(study, tests, traded), stages.trade_placebos(study, tests)
    findings = stages.conclude(study, tests, traded, drift, placebos).findings
    rebound = findings["rebound"]
    return Trial(findings=findings, measures={} if rebound.effect is None else {"dollars a day": rebound.effect})
