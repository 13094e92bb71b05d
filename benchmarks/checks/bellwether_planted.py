"""Does the study find informed trades that were planted, and keep quiet when none were?

python -m benchmarks.checks.bellwether_planted planted [--windows 20000] [--seeds 1]
python -m benchmarks.checks.bellwether_planted null [--windows 4000] [--seeds 20] [--jobs 1]

Both run the study's own steps in memory, with the quick preset's search. `--no-search` trains only the first
`sequence` network of that search.
"""

import argparse
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from tapelab.bellwether.accuracy import measure_accuracy, measure_deletion
from tapelab.bellwether.attributes import WINDOW_SIZES
from tapelab.bellwether.baselines import describe_model
from tapelab.bellwether.learning.architecture import PER_TRADE
from tapelab.bellwether.learning.settings import SearchSettings
from tapelab.bellwether.market import INFORMED_VENUE, simulate_day
from tapelab.bellwether.networks import search, train
from tapelab.bellwether.regression.ols import estimate
from tapelab.bellwether.regression.terms import venue_name
from tapelab.bellwether.sample import sample_day
from tapelab.bellwether.scoring import control_scores, score_trades
from tapelab.bellwether.spans import assign_splits, spans_in
from tapelab.bellwether.verdict import decide
from tapelab.statistics.bootstrap import Estimate

DAYS, SIZE = 20, WINDOW_SIZES[0]
LEAST_AUC = 0.85
FALSE_SIGNALS = 0.1  # the largest share of null seeds


class Planted(NamedTuple):
    verdict: str
    accuracy: float
    auc: float
    deletion: Estimate
    largest_term: str  # the full model's largest coefficient, the constant aside

    @property
    def found(self) -> bool:
        return (
            self.auc >= LEAST_AUC and bool(self.deletion.above_zero) and self.largest_term == venue_name(INFORMED_VENUE)
        )


class Study:
    """A simulated market, split, with a network trained on it and its held-out spans scored."""

    def __init__(self, seed: int, signal: float, windows: int, families: tuple) -> None:
        self.seed, rng = seed, np.random.default_rng(seed)
        self.tapes, self.informed, labels = {}, {}, {}
        for day in (date(2018, 1, 2) + timedelta(days) for days in range(DAYS)):
            name, simulated = f"SIM/{day}", simulate_day(rng, day, windows // DAYS, signal)
            self.tapes[name], labels[name], _ = sample_day(simulated.trades, simulated.quotes, min_trades=0)
            self.informed[name] = simulated.informed
        spans, fitting, _ = (by_size[str(SIZE)] for by_size in assign_splits(labels, [SIZE], test_from=None))
        with tempfile.TemporaryDirectory() as workspace:
            given = self.tapes, SIZE, "mean", fitting
            if families:
                self.model = search(*given, SearchSettings(families=families), seed, Path(workspace)).model
            else:
                self.model = train(*given, PER_TRADE, SearchSettings(), seed, Path(workspace)).model
        card = describe_model(labels, fitting, SIZE, "mean", quotes=True, etfs=[])
        self.spans = spans_in(spans, "held-out")
        self.scored = {
            name: score_trades(self.tapes[span.stock_day], span, card, self.model) for name, span in self.spans.items()
        }

    def judge(self) -> tuple[str, float]:
        """The verdict and the test accuracy."""
        accuracy, leads, days = measure_accuracy({name: one.calls for name, one in self.scored.items()}, self.seed)
        network = accuracy.filter(split="verdict", year="all", symbol="all", predictor="network").row(0, named=True)
        return decide(leads, network["windows"], test_days=days).result, network["accuracy"]


def planted(seed: int, windows: int, searched: bool = True) -> Planted:
    study = Study(seed, 1.0, windows, ("sequence",) if searched else ())
    influence, shifts, informed = [], {}, []
    for name, span in study.spans.items():
        tape, scores = study.tapes[span.stock_day], study.scored[name].influence
        shifts[name] = control_scores(tape, span, scores, study.model, [study.model], "gradient", seed).shifts
        influence.append(scores)
        informed.append(study.informed[span.stock_day][: scores.height])
    terms = estimate(influence, ["full"], ["all"]).filter(pl.col("group") != "constant")
    return Planted(
        *study.judge(),
        auc=roc_auc_score(np.concatenate(informed), pl.concat(day["influence"] for day in influence)),
        deletion=measure_deletion(shifts, seed),
        largest_term=terms.drop_nulls("coefficient").sort("coefficient")["term"][-1],
    )


def null(seed: int, windows: int, searched: bool = True) -> tuple[str, float]:
    return Study(seed, 0.0, windows, SearchSettings().families if searched else ()).judge()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=["planted", "null"])
    parser.add_argument("--windows", type=int)
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    parser.add_argument("--no-search", action="store_true")
    options = parser.parse_args()
    check, windows, count = {"planted": (planted, 20_000, 1), "null": (null, 4_000, 20)}[options.check]
    seeds = range(options.first_seed, options.first_seed + (options.seeds or count))
    one_seed = partial(check, windows=options.windows or windows, searched=not options.no_search)
    results = []
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        for seed, result in zip(seeds, pool.map(one_seed, seeds), strict=True):
            results.append(result)
            line = f"seed {seed}: {result[0]}, accuracy {result[1]:.1%}"
            if check is planted:
                line += f", AUC {result.auc:.3f}, deletion {result.deletion.text()}, largest term {result.largest_term}"
            print(line, flush=True)
    if check is planted:
        print(f"Found in {sum(result.found for result in results)} of {len(results)} seeds.")
        return int(not all(result.found for result in results))
    signals = sum(verdict == "signal" for verdict, _ in results)
    print(f"{signals} of {len(results)} seeds say signal.")
    return int(signals > FALSE_SIGNALS * len(results))


if __name__ == "__main__":
    raise SystemExit(main())
