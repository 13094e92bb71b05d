"""The chain study in one world, by its own functions and in memory, from the transactions to the verdict."""

from collections.abc import Callable
from datetime import timedelta
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.calibration.trial import Trial
from tapelab.chain.contest import choose_learner
from tapelab.chain.evidence import Evidence, weigh_family
from tapelab.chain.features import ADDED_BY
from tapelab.chain.forecaster import Forecaster, fit_winner
from tapelab.chain.graph import describe_day
from tapelab.chain.history import index_block, look_back
from tapelab.chain.indicators import Split, join_indicators, split_train_and_test
from tapelab.chain.market import simulate_market, simulate_transfers
from tapelab.chain.network import tabulate_network
from tapelab.chain.own import add_own_columns, make_own_days
from tapelab.chain.params import Params, Simulation
from tapelab.chain.placebo import run_placebo
from tapelab.chain.predictions import predict_with
from tapelab.chain.scores import pair
from tapelab.chain.simulate import FIRST_DAY
from tapelab.chain.spans import Span, placebo_shifts
from tapelab.chain.target import PAPER_TARGET, Target
from tapelab.chain.verdict import OwnTrial, judge_study
from tapelab.own.code import Code
from tapelab.schemas.chain import NetworkDaily, Placebos
from tapelab.statistics.findings import Verdict
from tapelab.statistics.worlds import World

DAYS = 700
DEFAULTS = Params.model_construct()
SEARCH, SEEDS = DEFAULTS.sizes().search, DEFAULTS.model_seeds()

Function = Callable[[pl.DataFrame], pl.DataFrame]


def wicks(days: pl.DataFrame) -> pl.DataFrame:
    lower = (pl.min_horizontal("open", "close") / pl.col("low")).log()
    upper = (pl.col("high") / pl.max_horizontal("open", "close")).log()
    return days.select(lower_wick=lower / (lower + upper))


def noise(seed: int, wandering: bool = False) -> Function:
    def draw(days: pl.DataFrame) -> pl.DataFrame:
        steps = np.random.default_rng([seed, 1]).normal(size=(len(days), 6 if wandering else 1))
        return pl.DataFrame(steps.cumsum(axis=0) if wandering else steps)

    return draw


def known_already(days: pl.DataFrame) -> pl.DataFrame:
    return days.select(mutual=pl.col("reciprocity") + pl.col("clustering"), today=pl.col("close").pct_change())


def busy(days: pl.DataFrame) -> pl.DataFrame:
    return days.select(busy=pl.col("links").log())


class Idea(NamedTuple):
    world: str  # the simulator's
    truth: World
    function: Callable[[int], Function] | None = None  # by seed
    target: Target = PAPER_TARGET


_IDEAS = {
    "own-signal": Idea("wicks", World("A feature sees the wicks.", ("own",)), lambda _: wicks),
    "own-noise": Idea("wicks", World("A column of noise."), noise),
    "own-walks": Idea("trends", World("Six random walks."), lambda seed: noise(seed, wandering=True)),
    "own-copy": Idea(
        "weak-cohesion", World("The features repeat what the study knows.", (), ("direction",)), lambda _: known_already
    ),
    "own-busy": Idea(
        "skewed-volatility",
        World("The feature foretells only volatility, which the graph does too.", (), ("volatility",)),
        lambda _: busy,
    ),
    "long-horizon": Idea(
        "trends",
        World("Moves of five days, and six random walks."),
        lambda seed: noise(seed, wandering=True),
        Target(band=0.02, horizon=5),
    ),
}
IDEAS = {name: idea.truth for name, idea in _IDEAS.items()}


def trial(world: str, seed: int, folder: Path) -> Trial:
    idea = _IDEAS.get(world, Idea(world, World("")))
    study = Study(Simulation.model_validate({"world": idea.world, "seed": seed, "days": DAYS}), idea.target)
    return Trial(findings=study.verdict(idea.function and idea.function(seed)).findings)


def simulated_indicators(params: Simulation) -> pl.DataFrame:
    return Study(params).indicators


class Study:
    """Under the default settings. Variants that differ in their own features share the base and full models."""

    def __init__(self, params: Simulation, target: Target = PAPER_TARGET, graphs: bool = True) -> None:
        rng = np.random.default_rng(params.seed)
        dates = pl.date_range(FIRST_DAY, FIRST_DAY + timedelta(params.days - 1), eager=True)
        market, network = simulate_market(dates, params.signal, rng, params.world), NetworkDaily.build([])
        if graphs:
            days = {
                str(day): describe_day(simulate_transfers(number, params.transactions_per_day, market, rng))
                for number, day in enumerate(dates)
            }
            addresses = {name: day.addresses for name, day in days.items()}
            seen = look_back(dict(index_block(addresses, keys=sum(map(len, addresses.values()))).sightings), earlier=[])
            network = tabulate_network({name: day.properties for name, day in days.items()}, {"all": seen})
        social = market.social.unpivot(index="date", variable_name="series").with_columns(
            export=pl.lit("social"), days=1
        )
        self.prices, self.names = market.prices, ["base", "full"] if graphs else ["base"]
        self.indicators = join_indicators(market.prices, social, network, Span(), Span(), target)
        self.split = split_train_and_test(self.indicators, DEFAULTS.test_from)
        self.graph_placebos = cache(lambda: _placebos(self.split, self.forecasts["base"], "full"))

    @cached_property
    def models(self) -> dict[str, Forecaster]:
        return {name: _fit(self.split, name) for name in self.names}

    @cached_property
    def forecasts(self) -> dict[str, pl.DataFrame]:
        return {name: predict_with(model, self.split.test, name).predictions for name, model in self.models.items()}

    def verdict(self, function: Function | None = None) -> Verdict:
        """A family's placebos are skipped if each of its findings has already failed another check."""
        forecasts, placebos, own = self.forecasts, Placebos.build([]), None
        evidence = _weigh(self.split, forecasts["base"], self.models["full"], "full") if "full" in self.names else None
        if function is not None:
            columns = make_own_days(self.indicators, self.prices, None, Code.of(function), check=False)
            split = split_train_and_test(add_own_columns(self.indicators, columns), DEFAULTS.test_from)
            without = forecasts[self.names[-1]]
            own = OwnTrial(*split, _weigh(split, without, _fit(split, "own"), "own"), placebos)
        findings = judge_study(*self.split, pair(forecasts), evidence, placebos, own).verdict.findings
        open_yet = {
            name for name, one in findings.items() if one.checks and False not in [c.passed for c in one.checks]
        }
        if open_yet & {"direction", "volatility"}:
            placebos = self.graph_placebos()
        if own and open_yet & {"own", "own_volatility"}:
            own = own._replace(placebos=_placebos(split, without, "own"))
        return judge_study(*self.split, pair(forecasts), evidence, placebos, own).verdict


def _fit(days: Split, model: str) -> Forecaster:
    return fit_winner(days.train, model, choose_learner(days.train, model, SEARCH.folds, SEEDS[0]), SEARCH, SEEDS)


def _weigh(days: Split, without: pl.DataFrame, fitted: Forecaster, model: str) -> Evidence:
    return weigh_family(*days, without, fitted, ADDED_BY[model], SEEDS[0])


def _placebos(days: Split, without: pl.DataFrame, model: str) -> pl.DataFrame:
    shifts = placebo_shifts(len(days.train) + len(days.test), DEFAULTS.sizes().placebos)
    return pl.concat(run_placebo(*days, without, shift, SEARCH, SEEDS, model) for shift in shifts)
