"""The chain study in one world, by its own functions and in memory, from the transactions to the verdict."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.calibration.trial import Trial
from tapelab.chain.contest import choose_learner
from tapelab.chain.evidence import weigh_graph
from tapelab.chain.forecaster import fit_winner
from tapelab.chain.graph import describe_day
from tapelab.chain.history import index_block, look_back
from tapelab.chain.indicators import join_indicators, split_train_and_test
from tapelab.chain.market import simulate_market, simulate_transfers
from tapelab.chain.network import tabulate_network
from tapelab.chain.params import Params, Simulation
from tapelab.chain.placebo import run_placebo
from tapelab.chain.predictions import predict_with
from tapelab.chain.scores import pair
from tapelab.chain.simulate import FIRST_DAY
from tapelab.chain.spans import Span, placebo_shifts
from tapelab.chain.verdict import judge_study
from tapelab.schemas.chain import Placebos
from tapelab.statistics.findings import Verdict

DAYS = 700


def trial(world: str, seed: int, folder: Path) -> Trial:
    simulation = Simulation.model_validate({"world": world, "seed": seed, "days": DAYS})
    return Trial(findings=verdict_of(simulated_indicators(simulation)).findings)


def simulated_indicators(params: Simulation) -> pl.DataFrame:
    rng = np.random.default_rng(params.seed)
    dates = pl.date_range(FIRST_DAY, FIRST_DAY + timedelta(params.days - 1), eager=True)
    market = simulate_market(dates, params.signal, rng, params.world)
    days = {
        str(day): describe_day(simulate_transfers(number, params.transactions_per_day, market, rng))
        for number, day in enumerate(dates)
    }
    addresses = {name: day.addresses for name, day in days.items()}
    seen = look_back(dict(index_block(addresses, keys=sum(map(len, addresses.values()))).sightings), earlier=[])
    network = tabulate_network({name: day.properties for name, day in days.items()}, {"all": seen})
    social = market.social.unpivot(index="date", variable_name="series").with_columns(export=pl.lit("social"), days=1)
    return join_indicators(market.prices, social, network, Span(), Span())


def verdict_of(indicators: pl.DataFrame) -> Verdict:
    """Under the default settings. The placebos are skipped if each finding has already failed another check."""
    defaults = Params.model_construct()
    search, seeds = defaults.sizes().search, defaults.model_seeds()
    train, test = split_train_and_test(indicators, defaults.test_from)
    models = {
        name: fit_winner(train, name, choose_learner(train, name, search.folds, seeds[0]), search, seeds)
        for name in ("base", "full")
    }
    forecasts = {name: predict_with(model, test, name).predictions for name, model in models.items()}
    evidence = weigh_graph(train, test, forecasts["base"], models["full"], seeds[0])
    verdict = judge_study(train, test, pair(forecasts), evidence, Placebos.build([])).verdict
    if all(finding.found is False for finding in verdict.findings.values()):
        return verdict
    shifts = placebo_shifts(len(train) + len(test), defaults.sizes().placebos)
    placebos = pl.concat(run_placebo(train, test, forecasts["base"], shift, search, seeds) for shift in shifts)
    return judge_study(train, test, pair(forecasts), evidence, placebos).verdict
