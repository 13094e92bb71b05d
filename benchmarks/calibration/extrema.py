"""The extrema study in one simulated world: it trains on one contract and is tested on the next."""

from pathlib import Path
from typing import Any

from benchmarks.calibration.trial import Trial
from tapelab.engine.arguments import load
from tapelab.engine.run import Run
from tapelab.extrema.params import Params, Simulation
from tapelab.extrema.simulate import INSTRUMENT, as_tbbo, contracts
from tapelab.flows.extrema import market, strategy
from tapelab.statistics.findings import Verdict
from tapelab.tasks import extrema as steps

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
    with Run("extrema", params).going() as run:
        days, _ = market.read_days(run, params, params.product(), params.start)
        calendar, fronts = market.front_contracts(params, days)
        sides = {"rebound": fronts} | ({"crossing": market.for_crossing(fronts)} if params.crossing else {})
        earnings = {
            name: strategy.control(params, strategy.train_and_trade(params, calendar, side, to_save=False)).earnings
            for name, side in sides.items()
        }
        findings = load(steps.judge_study(earnings, fronts.terms, params.prefer, params.seed), Verdict).findings
    effects = {f"{name}, dollars a day": one.effect for name, one in findings.items() if one.effect is not None}
    return Trial(findings=findings, measures=effects)
