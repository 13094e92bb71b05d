"""How often the chain study says `signal` on simulated markets, with nothing planted and with a planted signal.

python -m benchmarks.checks.chain_verdicts [--seeds 20] [--signals 0 1]

Each seed runs the study's own functions under the quick preset, in memory, from the transactions to the verdict.
"""

import argparse
from datetime import date, timedelta

import numpy as np
import polars as pl

from tapelab.chain.boosting import grow_seeds
from tapelab.chain.graph import describe_day
from tapelab.chain.history import index_block, look_back
from tapelab.chain.indicators import join_indicators, split
from tapelab.chain.judgement import judge_study
from tapelab.chain.market import simulate_market, simulate_transfers
from tapelab.chain.network import network_daily
from tapelab.chain.params import Simulation
from tapelab.chain.placebo import placebo
from tapelab.chain.predictions import predict_with
from tapelab.chain.scores import pair
from tapelab.chain.search import PRESETS, Preset
from tapelab.chain.spans import Span, placebo_shifts
from tapelab.chain.tuning import tune
from tapelab.schemas.chain import Placebos
from tapelab.verdict import Verdict


def simulated_indicators(params: Simulation) -> pl.DataFrame:
    rng = np.random.default_rng(params.seed)
    dates = pl.date_range(date(2018, 1, 1), date(2018, 1, 1) + timedelta(params.days - 1), eager=True)
    market = simulate_market(dates, params.signal, rng)
    days = {
        str(day): describe_day(simulate_transfers(number, params.transactions_per_day, market, rng))
        for number, day in enumerate(dates)
    }
    addresses = {name: day.addresses for name, day in days.items()}
    seen = look_back(dict(index_block(addresses, keys=sum(map(len, addresses.values()))).sightings), earlier=[])
    network = network_daily({name: day.properties for name, day in days.items()}, {"all": seen})
    social = market.social.unpivot(index="date", variable_name="series").with_columns(export=pl.lit("social"), days=1)
    return join_indicators(market.prices, social, network, Span(), Span())


def verdict_of(params: Simulation, preset: Preset = PRESETS["quick"]) -> Verdict:
    """The placebos are skipped once another check has failed, since they can then not change the result."""
    train, test = split(simulated_indicators(params), None)
    seeds = list(range(preset.seeds))
    choices = {model: tune(train, model, preset.search, seeds[0]).choice for model in ("base", "full")}
    predictions = pair(
        {model: predict_with(grow_seeds(train, one, seeds), test, model).predictions for model, one in choices.items()}
    )
    verdict = judge_study(train, test, predictions, Placebos.build([]), seed=0).verdict
    if verdict.result == "no-signal":
        return verdict
    shifts = placebo_shifts(len(train) + len(test), preset.placebos)
    placebos = pl.concat(placebo(train, test, shift, preset.search, seeds) for shift in shifts)
    return judge_study(train, test, predictions, placebos, seed=0).verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--signals", type=float, nargs="+", default=[0, 1])
    options = parser.parse_args()
    for signal in options.signals:
        found = 0
        for seed in range(options.seeds):
            verdict = verdict_of(Simulation(signal=signal, seed=seed))
            found += verdict.result == "signal"
            print(
                f"  seed {seed}: {verdict.result}; checks passed {[one.passed for one in verdict.checks]}", flush=True
            )
        print(f"| chain, planted signal {signal:g} | `signal` in {found} of {options.seeds} seeds |", flush=True)


if __name__ == "__main__":
    main()
