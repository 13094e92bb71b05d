"""The extrema study's kernels beside the usual tools, on one simulated contract, with the results checked.

Both sides run on one thread, and ours after a warm-up call that compiles it. Sliding SciPy costs the same at every
tick, so it is timed on a twentieth of them and scaled. The searches have the same candidates and folds on both sides.
"""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from benchmarks.rows import Row, speed_up
from benchmarks.timing import best_of
from tapelab.extrema import backtest, search
from tapelab.extrema.boosting import Labels, Matrix, varying
from tapelab.extrema.features import KEY, compute_features
from tapelab.extrema.fills import one_position, simulate_orders
from tapelab.extrema.instruments import preset
from tapelab.extrema.levels import find_levels
from tapelab.extrema.params import Simulation
from tapelab.extrema.rules import SEARCHES, FeatureRules, LevelRules, Search
from tapelab.extrema.simulate import PLANTED_FEATURE, contracts
from tapelab.extrema.ticks import build_day_ticks, join_contract_ticks
from tapelab.extrema.training import labelled
from tapelab.extrema.walk import gather_training_set
from tapelab.schemas.extrema import Ticks
from tapelab.schemas.table import DataFrame
from tapelab.statistics.splits import Fold, forward_folds
from tests.extrema import peers

ES, RULES, CAPITAL = preset("ES"), LevelRules(), 1e6
TABLE_1 = FeatureRules(oriented=False)  # the features that the plain loop has
DAYS = 50
QUICK = SEARCHES["quick"]
PAPERS_GRID = QUICK.model_copy(update={"depths": (5, 6, 10), "iterations": (2, 10, 20), "l2": (1, 4, 7)})
PAPERS_RANKER = SEARCHES["paper"].model_copy(update={"elimination_iterations": 20, "fewest_features": 3})


class Touches(NamedTuple):
    x: Matrix
    y: Labels
    folds: list[Fold]
    planted: int  # the column that has the signal


def rows(small: bool) -> Iterator[Row]:
    simulation = Simulation(contracts=1, days=DAYS, ticks_per_day=2000 if small else 50_000, reversal=0.88)
    ((contract, events),) = contracts(simulation)
    ticks = join_contract_ticks({contract: build_day_ticks(events, contract, ES).ticks}, contract, date.min, date.max)
    yield time_levels(ticks)
    yield time_backtest(ticks)
    touches, step = touches_of(ticks), 70 if small else 10
    yield time_search(touches, step, QUICK, "the quick preset's")
    if not small:
        yield time_search(touches, step, PAPERS_GRID, "the paper's 108 candidates with a fiftieth of their trees")
        ours, theirs, _ = time_elimination(touches, 40, PAPERS_RANKER)
        yield speed_up("Elimination alone, by the paper's randomised ranker with 20 trees", ours, "RFECV", theirs, 3)


def levels_and_features(ticks: DataFrame[Ticks]) -> tuple[pl.DataFrame, pl.DataFrame]:
    levels = find_levels(ticks, "", RULES, ES.tick_size)
    return levels, compute_features(ticks, levels, TABLE_1, book=True)


def time_levels(ticks: DataFrame[Ticks]) -> Row:
    def sliding() -> tuple[pl.DataFrame, pl.DataFrame]:
        levels = peers.sliding_levels(sample["price"].to_numpy(), RULES)
        return levels, peers.looped_features(sample, levels, TABLE_1)

    sample = ticks.head(ticks.height // 20)
    ours, _ = best_of(lambda: levels_and_features(ticks))
    theirs, expected = best_of(sliding, repeats=1, warm_up=False)
    for actual, wanted in zip(levels_and_features(sample), expected, strict=True):
        assert_frame_equal(actual.select(wanted.columns), wanted, check_dtypes=False)
    scaled = theirs * ticks.height / sample.height
    return speed_up(f"Levels and features, {ticks.height:,} ticks", ours, "sliding SciPy, scaled", scaled, 100)


def time_backtest(ticks: DataFrame[Ticks]) -> Row:
    def compiled() -> dict[str, float | None]:
        trades = one_position(simulate_orders(ticks, approaches, ES, RULES.stop, 0, ["touch"]))
        return backtest.as_numbers(backtest.statistics(prices, trades, ES, CAPITAL))

    approaches = find_levels(ticks, "", RULES, ES.tick_size).filter(rebound_size=15).drop_nulls("approached")
    # Mostly winners, as a good model would pick: a rising curve has the most drawdowns to measure.
    approaches = approaches.filter((pl.col("outcome") == "rebound") | (pl.col("peak") % 4 == 0))
    prices = ticks.select(time="start", price=pl.col("price") * ES.tick_size)
    ours, actual = best_of(compiled)
    theirs, expected = best_of(lambda: peers.plain_backtest(prices, approaches, ES, RULES.stop, CAPITAL), 1, False)
    assert_frame_equal(
        pl.DataFrame(actual), pl.DataFrame(backtest.as_numbers(expected)).select(list(actual)), rel_tol=1e-4
    )
    work = f"Backtest with statistics, {actual['# Trades']:,.0f} trades"
    return speed_up(work, ours, "backtesting.py over all ticks", theirs, 20)


def touches_of(ticks: DataFrame[Ticks]) -> Touches:
    levels, features = levels_and_features(ticks)
    orders = simulate_orders(ticks, levels, ES, RULES.stop, 50, ["queue"])
    names = np.array(features.drop(KEY).columns)
    examples, x, y = labelled(
        *gather_training_set({"": levels}, {"": features}, {"": orders}, "queue", None), 15, names.tolist()
    )
    folds = forward_folds(examples["time"].to_numpy(), examples["known"].to_numpy(), folds=QUICK.folds)
    return Touches(x[:, varying(x)], y, folds, list(names[varying(x)]).index(PLANTED_FEATURE))


def time_elimination(touches: Touches, step: int, sizes: Search) -> tuple[float, float, search.Columns]:
    """RFECV drops a fixed `step` of features in a round, so both sides do."""
    x, y, folds, planted = touches
    counts = [*range(x.shape[1], sizes.fewest_features, -step), sizes.fewest_features]
    ours, kept = best_of(lambda: search.eliminate(x, y, folds, counts, sizes, 0), 1, False)
    theirs, selector = best_of(lambda: peers.rfecv(x, y, folds, step, sizes, 0), 1, False)
    if sizes.elimination_random:  # it draws other numbers when sparse columns are ignored than when they are removed
        assert planted in set(kept.columns) & set(selector.get_support(indices=True))
        assert np.allclose(list(kept.precision.values())[::-1], selector.cv_results_["mean_test_score"], atol=0.05)
    else:
        assert np.array_equal(kept.columns, selector.get_support(indices=True))
    return ours, theirs, kept.columns


def time_search(touches: Touches, step: int, sizes: Search, name: str) -> Row:
    eliminating, rfecv, columns = time_elimination(touches, step, sizes)
    x, y, folds = touches.x[:, columns], touches.y, touches.folds
    gridding, trials = best_of(lambda: search.grid(x, y, folds, sizes, 0), 1, False)
    grid_cv, searched = best_of(lambda: peers.grid_search(x, y, folds, sizes, 0), 1, False)
    expected = sorted(searched.cv_results_["mean_test_score"])
    assert np.allclose(sorted(trial.precision for trial in trials.values()), expected)
    work = f"Elimination and grid on {len(y):,} touches: {name}"
    return speed_up(work, eliminating + gridding, "RFECV and GridSearchCV", rfecv + grid_cv, 3)
