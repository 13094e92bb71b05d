"""The extrema study in one simulated world: it trains on one contract and is tested on the next."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.calibration.trial import Trial
from tapelab.engine.arguments import load
from tapelab.engine.run import Run
from tapelab.extrema.params import Params, Simulation
from tapelab.extrema.rolls import Calendar
from tapelab.extrema.simulate import INSTRUMENT, as_tbbo, contracts
from tapelab.flows.extrema import market, own, strategy
from tapelab.statistics.findings import Verdict
from tapelab.statistics.worlds import World
from tapelab.tasks import extrema as steps

DAYS, OTHER_DAYS = {"level-flow": 15, "signed-flow": 80}, 40  # of each contract
IDEAS = {
    "own-signal": World("hurried-flow, with a feature that reads the clock.", ("own",)),
    "own-noise": World("hurried-flow, with a column of noise."),
}
DAYS_OF_IDEAS = 15


def hurry(ticks: pl.DataFrame) -> pl.DataFrame:
    """How much sooner price has lately ticked up than down."""
    wait = (pl.col("start") - pl.col("end").shift()).dt.total_microseconds().log1p()
    return ticks.select(hurry=pl.rolling_cov(-wait, pl.col("price").diff().sign(), window_size=200))


def noise(ticks: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame({"noise": np.random.default_rng(ticks["start"].to_physical()[0]).normal(size=ticks.height)})


def trial(world: str, seed: int, folder: Path) -> Trial:
    if world in IDEAS:
        simulation = Simulation(world="hurried-flow", seed=seed, contracts=2, days=DAYS_OF_IDEAS)
        return run_to_own_finding(simulation, folder, features=hurry if world == "own-signal" else noise)
    size = {"contracts": 2, "days": DAYS.get(world, OTHER_DAYS)}
    return run_to_verdict(Simulation.model_validate({"world": world, "seed": seed, **size}), folder)


def run_to_verdict(simulation: Simulation, folder: Path, **options: Any) -> Trial:
    """The study's own steps, less those that decide nothing: the saved model, SHAP, other baselines and the report."""
    params = _simulated(simulation, folder, **options)
    with Run("extrema", params).going() as run:
        calendar, sides, _ = _prepare(run, params)
        earnings = {
            name: strategy.control(params, strategy.train_and_trade(params, calendar, side, to_save=False)).earnings
            for name, side in sides.items()
        }
        findings = load(
            steps.judge_study(earnings, sides["rebound"].terms, params.prefer, params.seed), Verdict
        ).findings
    effects = {f"{name}, dollars a day": one.effect for name, one in findings.items() if one.effect is not None}
    return Trial(findings=findings, measures=effects)


def run_to_own_finding(simulation: Simulation, folder: Path, **options: Any) -> Trial:
    """Only the steps that decide `own`, which rests on none of the searches."""
    params = _simulated(simulation, folder, **options)
    with Run("extrema", params).going() as run:
        calendar, sides, columns = _prepare(run, params)
        planned = {
            name: (side, steps.plan_splits(side.levels, calendar, params.min_examples, params.test_from))
            for name, side in sides.items()
        }
        findings = load(own.judge(params, Verdict(findings={}), columns, planned).verdict, Verdict).findings
    return Trial(findings=findings, measures={"log loss saved a touch": findings["own"].effect or 0})


def _simulated(simulation: Simulation, folder: Path, **options: Any) -> Params:
    for number, (contract, events) in enumerate(contracts(simulation), 1):
        as_tbbo(events, contract, number).write_parquet(folder / f"{contract}.tbbo.parquet", compression="lz4")
    places = {"ticks": [str(folder / "*.parquet")], "out": folder / "out", "store": str(folder / "store")}
    return Params(**places, instrument=INSTRUMENT, seed=simulation.seed, **options)


def _prepare(run: Run, params: Params) -> tuple[Calendar, dict[str, market.Contracts], list[str]]:
    """The calendar, each strategy's contracts, and the names of any own columns."""
    days, _ = market.read_days(run, params, params.product(), params.start)
    calendar, fronts = market.front_contracts(params, days)
    fronts, columns = own.add_features(params, fronts)
    return (
        calendar,
        {"rebound": fronts} | ({"crossing": market.for_crossing(fronts)} if params.crossing else {}),
        columns,
    )
