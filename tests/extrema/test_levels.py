import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tapelab.extrema.levels import find_levels
from tapelab.extrema.rules import LevelRules
from tapelab.extrema.simulate import random_walk
from tapelab.extrema.walk import TOUCHED
from tapelab.readers.frames import read_frames
from tests.extrema.peers import sliding_levels
from tests.extrema.plain import LEVEL_COLUMNS
from tests.extrema.tapes import ticks, to_ticks

TINY = LevelRules(window=7, min_width=6, max_width=6, rebound_sizes=(5,))
HILL = [0, 1, 2, 3, 2, 1, 0]  # a peak at 3, which qualifies and is armed at tick 6


def assert_same_as_scipy(series, rules):
    expected = sliding_levels(series["price"].to_numpy(), rules)
    assert expected.height > 10
    assert_frame_equal(
        find_levels(series, "", rules, 1).select(LEVEL_COLUMNS), expected, check_dtypes=False, rel_tol=1e-12
    )


@pytest.mark.parametrize("seed", range(12))
def test_levels_equal_sliding_scipy_on_random_series_with_gaps(seed):
    rng = np.random.default_rng(seed)
    window = int(rng.integers(10, 120))
    narrowest = int(rng.integers(1, window // 2))
    rules = LevelRules(
        window=window,
        min_width=narrowest,
        max_width=narrowest + int(rng.integers(2, window)),
        approach=int(rng.integers(1, 4)),
        stop=int(rng.integers(1, 5)),
        rebound_sizes=(4, 9),
    )
    steps = np.diff(random_walk(rng, 2000, rng.uniform(0.3, 0.9))) * rng.geometric(rng.uniform(0.5, 1), 1999)
    assert_same_as_scipy(ticks(steps.cumsum()), rules)


def test_levels_equal_sliding_scipy_on_real_es(real_data):
    parts = read_frames("ticks", real_data / "futures/es-trades.zip", timezone="America/Chicago").parts
    assert_same_as_scipy(to_ticks(*parts.values()), LevelRules())


@pytest.mark.parametrize(
    ("later", "life"),
    [
        ([-1, -2], (None, None, None, "live")),
        ([1, 2, 3, 2], (7, 9, None, "live")),
        ([1, 2, 3, 4, 5, 2, -1, -2], (7, 9, 14, "rebound")),
        ([1, 2, 3, 4, 5, 6], (7, 9, 12, "crossing")),
        ([1, 2, 1, 0, -1, -2], (7, None, 12, "unfilled")),
        ([9], (7, 7, 7, "crossing")),
    ],
)
def test_the_life_of_a_level(later, life):
    for kind in (1, -1):
        levels = find_levels(ticks(kind * np.array(HILL + later)), "", TINY, 0.25).filter(peak=3)
        assert levels.select("kind", "price", "qualified").row(0) == (kind, kind * 0.75, 6)
        assert levels.select("approached", "touched", "ended", "outcome").row(0) == life


def test_a_level_passed_before_it_is_armed_ends():
    rules = TINY.model_copy(update={"approach": 3})
    level = find_levels(ticks([*HILL, 2, 4]), "", rules, 1).filter(peak=3)
    assert level.select("approached", "ended", "outcome").row(0) == (None, 8, "passed")


def test_a_live_level_keeps_out_another_at_its_price():
    assert find_levels(ticks(HILL + HILL[1:]), "", TINY, 1).filter(kind=1)["peak"].to_list() == [3]


@pytest.mark.parametrize("count", [1, 2, 499])
def test_too_few_ticks_give_no_levels(count):
    assert find_levels(ticks(random_walk(np.random.default_rng(0), count)), "", LevelRules(), 1).is_empty()


def test_a_random_walk_rebounds_as_often_as_the_gamblers_ruin_says():
    levels = find_levels(ticks(random_walk(np.random.default_rng(0), 2_000_000)), "", LevelRules(), 1).filter(TOUCHED)
    rates = levels.group_by("rebound_size").agg((pl.col("outcome") == "rebound").mean(), pl.len())
    assert rates.height == 6
    for size, rate, touches in rates.iter_rows():
        expected = 3 / (3 + size)
        assert rate == pytest.approx(expected, abs=4 * np.sqrt(expected * (1 - expected) / touches))
