"""The extrema study beside the usual tools, on one simulated contract, with equal results checked.

    python -m benchmarks.extrema.speed [levels] [backtest] [search] [--ticks 2500000] [--scipy-ticks 250000]

Both sides run on one thread, ours after a warm-up call. Sliding SciPy costs the same at every tick, so by default it
is timed on the first tenth and scaled; --scipy-ticks 2500000 runs it all.
"""

import argparse
from datetime import date

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from benchmarks.extrema import peers
from benchmarks.timing import best_of, show
from tapelab.extrema import backtest, search
from tapelab.extrema.boosting import varying
from tapelab.extrema.features import KEY, level_features
from tapelab.extrema.fills import one_position, work_orders
from tapelab.extrema.instruments import preset
from tapelab.extrema.levels import find_levels
from tapelab.extrema.params import Simulation
from tapelab.extrema.rules import SEARCHES, FeatureRules, LevelRules, Search
from tapelab.extrema.simulate import contracts
from tapelab.extrema.ticks import contract_ticks, day_ticks
from tapelab.extrema.training import labelled
from tapelab.extrema.walk import training_set
from tapelab.splits import forward_folds

ES, RULES, CAPITAL = preset("ES"), LevelRules(), 1e6
DAYS = 50
ELIMINATION_STEP = 10  # RFECV drops a fixed number of features in a round, so both sides do
# The paper's 108 candidates, with a fiftieth of their trees, after the quick preset's elimination.
PAPER_SHAPED = SEARCHES["quick"].model_copy(update={"depths": (5, 6, 10), "iterations": (2, 10, 20), "l2": (1, 4, 7)})


def simulated_ticks(count: int, reversal: float = 0.88, seed: int = 0) -> pl.DataFrame:
    simulation = Simulation(contracts=1, days=DAYS, ticks_per_day=count // DAYS, reversal=reversal, seed=seed)
    ((contract, events),) = contracts(simulation)
    return contract_ticks({contract: day_ticks(events, contract, ES).ticks}, contract, date.min, date.max)


def levels_and_features(ticks: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    levels = find_levels(ticks, "", RULES, ES.tick_size)
    return levels, level_features(ticks, levels, FeatureRules(), book=True)


def time_levels(ticks: pl.DataFrame, scipy_ticks: int) -> None:
    def sliding() -> tuple[pl.DataFrame, pl.DataFrame]:
        levels = peers.sliding_levels(sample["price"].to_numpy(), RULES)
        return levels, peers.looped_features(sample, levels, FeatureRules())

    sample = ticks.head(scipy_ticks)
    ours, _ = best_of(lambda: levels_and_features(ticks))
    theirs, expected = best_of(sliding, repeats=1, warm_up=False)
    for found, wanted in zip(levels_and_features(sample), expected, strict=True):
        assert_frame_equal(found.select(wanted.columns), wanted, check_dtypes=False)
    scaled = f", scaled from {sample.height:,} ticks" if sample.height < ticks.height else ""
    task = f"extrema: levels and features, {ticks.height:,} ticks"
    show(task, ours, f"sliding SciPy{scaled}", theirs * ticks.height / sample.height, 100)


def time_backtest(ticks: pl.DataFrame) -> None:
    def compiled() -> dict[str, float | None]:
        trades = one_position(work_orders(ticks, approaches, ES, RULES.stop, 0, ["touch"]))
        return backtest.as_numbers(backtest.statistics(prices, trades, ES, CAPITAL))

    approaches = find_levels(ticks, "", RULES, ES.tick_size).filter(rebound_size=15).drop_nulls("approached")
    # Mostly winners, as a good model would pick: a rising curve has the most drawdowns to measure.
    approaches = approaches.filter((pl.col("outcome") == "rebound") | (pl.col("peak") % 4 == 0))
    prices = ticks.select(time="start", price=pl.col("price") * ES.tick_size)
    ours, found = best_of(compiled)
    theirs, expected = best_of(lambda: peers.plain_backtest(prices, approaches, ES, RULES.stop, CAPITAL), 1, False)
    assert_frame_equal(
        pl.DataFrame(found), pl.DataFrame(backtest.as_numbers(expected)).select(list(found)), rel_tol=1e-4
    )
    show(f"extrema: backtest, {found['# Trades']:,.0f} trades", ours, "backtesting.py over all ticks", theirs, 20)


def time_search(ticks: pl.DataFrame, name: str, sizes: Search) -> None:
    levels, features = levels_and_features(ticks)
    orders = work_orders(ticks, levels, ES, RULES.stop, 50, ["queue"])
    training = training_set({"": levels}, {"": features}, {"": orders}, "queue", None)
    rows, x, y = labelled(*training, 15, features.drop(KEY).columns)
    x = x[:, varying(x)]
    folds = forward_folds(rows["time"].to_numpy(), rows["known"].to_numpy(), folds=sizes.folds)
    counts = [*range(x.shape[1], sizes.fewest_features, -ELIMINATION_STEP), sizes.fewest_features]

    eliminating, kept = best_of(lambda: search.eliminate(x, y, folds, counts, sizes, 0), repeats=1)
    rfecv, selector = best_of(lambda: peers.rfecv(x, y, folds, ELIMINATION_STEP, sizes, 0), 1, False)
    # A randomised ranker draws other numbers when sparse columns are ignored than when they are removed.
    assert sizes.elimination_random or np.array_equal(kept.columns, selector.get_support(indices=True))
    gridding, trials = best_of(lambda: search.grid(x[:, kept.columns], y, folds, sizes, 0), 1, False)
    grid_cv, searched = best_of(lambda: peers.grid_search(x[:, kept.columns], y, folds, sizes, 0), 1, False)
    assert np.allclose(
        sorted(trial.precision for trial in trials.values()), sorted(searched.cv_results_["mean_test_score"])
    )
    print(f"{name}: elimination {rfecv / eliminating:.1f}×, grid {grid_cv / gridding:.1f}× ({len(kept.columns)} kept)")
    task = f"extrema: elimination and grid, {len(y):,} touches, {len(trials)} candidates: {name}"
    show(task, eliminating + gridding, "RFECV and GridSearchCV", rfecv + grid_cv, 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["levels", "backtest", "search"])
    parser.add_argument("--ticks", type=int, default=2_500_000)
    parser.add_argument("--scipy-ticks", type=int, default=250_000)
    options = parser.parse_args()
    ticks = simulated_ticks(options.ticks)
    if "levels" in options.parts:
        time_levels(ticks, options.scipy_ticks)
    if "backtest" in options.parts:
        time_backtest(ticks)
    if "search" in options.parts:
        time_search(ticks, "quick", SEARCHES["quick"])
        time_search(ticks, "the paper's shape", PAPER_SHAPED)
        time_search(
            ticks,
            "the paper's shape and randomised ranker",
            PAPER_SHAPED.model_copy(update={"elimination_random": True}),
        )


if __name__ == "__main__":
    main()
