"""Each world holds what it says, and the study says what is true of it."""

from typing import get_args

import numpy as np
import polars as pl
import pytest
from scipy.stats import kurtosis

from benchmarks.calibration.extrema import run_to_verdict
from tapelab.extrema.fills import filled, simulate_orders
from tapelab.extrema.levels import find_levels
from tapelab.extrema.markets import DRIFT, simulate_trades
from tapelab.extrema.params import Simulation
from tapelab.extrema.rules import LevelRules
from tapelab.extrema.walk import TOUCHED
from tapelab.extrema.worlds import WORLDS, WorldName
from tests.extrema.tapes import ES, simulated_events, ticks, to_ticks

TRADES_A_DAY = 20_000


def trades_of(world, days, signal=1.0):
    moments = np.tile(np.linspace(0, 1, TRADES_A_DAY, endpoint=False), (days, 1))
    return simulate_trades(world, np.random.default_rng(0), moments, 20_000, signal)


def rebound_at(world, days, signal=1.0):
    """The settled touches, each with the hidden pressure against its level at the approach."""
    bid, side, pressure = trades_of(world, days, signal)
    changes = np.flatnonzero(np.diff(bid + (side > 0), prepend=0))
    touches = find_levels(ticks((bid + (side > 0))[changes]), "", LevelRules(), 1).filter(TOUCHED)
    defence = -touches["kind"] * pressure[changes[touches["approached"]]]
    return touches.with_columns(
        defence=defence, pressure=-pl.col("kind") * defence, rebound=pl.col("outcome") == "rebound"
    )


def explained(touches, by):
    """The most of the outcome's variance that `by` explains, over the rebound sizes."""
    return touches.group_by("rebound_size").agg(share=pl.corr(by, pl.col("rebound").cast(float)) ** 2)["share"].max()


def test_the_parameter_names_every_world():
    assert set(get_args(WorldName)) == set(WORLDS)


def test_the_bounce_world_is_a_martingale_with_bounce_fat_tails_and_clustered_volatility():
    bid, side, pressure = trades_of("bounce", 40)
    changes, moves = np.diff(bid + (side > 0)), np.diff(bid[::100])
    assert np.corrcoef(changes[1:], changes[:-1])[0, 1] < -0.3
    assert abs(np.corrcoef(moves[1:], moves[:-1])[0, 1]) < 0.05
    assert abs(np.corrcoef(moves, pressure[:-100:100])[0, 1]) < 0.05
    assert np.corrcoef(abs(moves[1:]), abs(moves[:-1]))[0, 1] > 0.1
    assert kurtosis(moves) > 1


def test_each_drift_runs_when_its_world_says():
    def by_half_day(world):
        halves = trades_of(world, 12).bid.reshape(12, 2, -1)
        return (halves[..., -1] - halves[..., 0]) / (DRIFT * TRADES_A_DAY / 2)

    np.testing.assert_allclose(by_half_day("drift"), 1, atol=0.6)
    np.testing.assert_allclose(by_half_day("clock") * [1, -1], 1, atol=0.6)
    trends = np.sign(by_half_day("trend-days"))
    assert set(map(tuple, trends)) == {(1, 1), (-1, -1)}


def test_crashes_undo_the_creep():
    daily = np.diff(trades_of("crashes", 200).bid[::TRADES_A_DAY])
    assert np.median(daily) > 50
    assert abs(daily.mean()) < 2.5 * daily.std() / np.sqrt(len(daily))


def test_signed_flow_explains_at_most_15_percent_and_only_when_oriented():
    touches = rebound_at("signed-flow", 150)
    assert 0.1 < explained(touches, "defence") <= 0.15
    assert explained(touches, "pressure") < 0.005
    assert explained(rebound_at("signed-flow", 40, signal=0), "defence") < 0.005


def test_no_rebound_pays_among_breakouts_even_where_the_flow_defends_the_level():
    series = to_ticks(simulated_events(world="breakouts", days=30))
    orders = filled(simulate_orders(series, find_levels(series, "", LevelRules(), 0.25), ES, 3, 50, ["queue"]))
    buying = series.select((pl.col("ask_volume") - pl.col("bid_volume")).rolling_sum(50).shift()).to_series()
    defended = orders.filter(orders["direction"] * buying.gather(orders["sent"]) > 0)
    assert defended.group_by("rebound_size").agg(pl.mean("profit"))["profit"].max() < 0
    assert orders["profit"].mean() < defended["profit"].mean()


@pytest.mark.parametrize(
    ("world", "days", "checks", "crossing"),
    [
        ("signed-flow", 80, [True, True, True], None),  # which is true as well, but not what the world tests
        ("trend-days", 40, [True, True, False], False),  # only the drift tells this one from a real finding
        ("drift", 40, [True, False, False], False),
        ("bounce", 10, [False, False, False], False),
    ],
)
def test_the_study_finds_what_is_planted_and_nothing_else(world, days, checks, crossing, tmp_path):
    simulation = Simulation(world=world, seed=1, contracts=2, days=days)
    trial = run_to_verdict(simulation, tmp_path, crossing=crossing is not None)
    rebound = trial.findings["rebound"]
    assert rebound.found is ("rebound" in WORLDS[world].planted)
    assert crossing is None or trial.findings["crossing"].found is crossing
    assert [check.passed for check in rebound.checks] == checks
