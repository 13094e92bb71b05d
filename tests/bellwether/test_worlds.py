"""Each simulated world holds what it says, by plain statistics and no model."""

from datetime import date
from functools import cache
from typing import get_args

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import kurtosis

from tapelab.bellwether.labels import label_windows
from tapelab.bellwether.market import simulate_day
from tapelab.bellwether.params import Simulation, WorldName
from tapelab.bellwether.sample import sample_day
from tapelab.bellwether.sides import midpoints
from tapelab.bellwether.simulate import simulate, simulate_in_memory
from tapelab.bellwether.traits import SWEEP, TRAITS, level_names, trait_levels
from tapelab.bellwether.worlds import DESIGNS, WORLDS
from tapelab.readers.frames import read, read_frames

WINDOWS, SIZE = 6_000, 289
CHANCE = 4 / np.sqrt(WINDOWS)  # four standard errors of a correlation
INFORMED = [name for name, design in DESIGNS.items() if design.informed]
HIDDEN = [name for name in INFORMED if DESIGNS[name].informed.hidden]


@cache
def market(world, signal=1.0):
    """Arrays of windows × trades, and each window's label and next move."""
    trades, quotes, informed = simulate_day(np.random.default_rng(0), date(2018, 1, 2), WINDOWS, signal, world=world)
    tape = sample_day(trades, quotes, 1).tape
    labels = label_windows(tape, [289])
    middle = midpoints(tape)
    columns = {"side": tape["side"], "shares": tape["size"].cast(pl.Int32), "informed": informed} | trait_levels(tape)
    columns["conditions"] = columns["conditions"] & SWEEP  # an odd lot is a size
    columns["at_midpoint"] = tape["price"].to_numpy() == middle
    columns["outside"] = ((tape["price"] > tape["national_ask"]) | (tape["price"] < tape["national_bid"])).to_numpy()
    middle = pl.Series(middle, nan_to_null=True).forward_fill().to_numpy().reshape(-1, SIZE)
    by_window = {name: np.asarray(values).reshape(-1, SIZE)[:-1] for name, values in columns.items()}
    return by_window | {"up": labels["up"][:-1].to_numpy(), "move": middle[1:].mean(axis=1) - middle[:-1, -1]}


def correlation(one, other):
    return np.corrcoef(np.ravel(one), np.ravel(other))[0, 1]


def foretelling(world):
    """The levels whose net flow goes with the midpoint's next move."""
    flows = {
        (trait, level_names()[trait][level]): (world["side"] * (world[trait] == level)).sum(axis=1)
        for trait in TRAITS
        for level in np.unique(world[trait])
    }
    return {level for level, flow in flows.items() if correlation(flow, world["move"]) > CHANCE}


def test_every_world_has_a_name_a_design_and_a_truth():
    assert list(WORLDS) == list(DESIGNS) == list(get_args(WorldName))
    assert [name for name, world in WORLDS.items() if world.planted] == INFORMED


@pytest.mark.parametrize("name", ["bounce", "long-memory", "clock-drift", "midpoint-venue"])
def test_no_kind_of_trade_foretells_the_midpoint_in_a_world_with_nothing_to_find(name):
    assert not foretelling(market(name))
    assert not market(name)["informed"].any()


@pytest.mark.parametrize("name", HIDDEN)
def test_only_the_named_level_foretells_the_move_and_the_totals_do_not(name):
    world, trait = market(name), WORLDS[name].planted[0]
    assert foretelling(world) == {(trait, WORLDS[name].winner)}
    for total in (world["side"].sum(axis=1), np.sign((world["side"] * world["shares"]).sum(axis=1))):
        assert abs(correlation(total, world["move"])) < CHANCE


@pytest.mark.parametrize("name", HIDDEN)
def test_the_informed_explain_about_a_seventh_of_the_variance_and_their_trait_tells_them_apart(name):
    world = market(name)
    view = np.sign((world["side"] * world["informed"]).sum(axis=1))
    for forecast in ("up", "move"):
        assert correlation(view, world[forecast]) == pytest.approx(np.sqrt(0.135), abs=CHANCE)
    levels = world[WORLDS[name].planted[0]]
    marked = np.isin(levels, levels[world["informed"]])
    assert world["informed"].mean() == pytest.approx(0.08, abs=0.003)
    assert 1 - marked[~world["informed"]].mean() / 2 > 0.98  # the AUC of the mark alone


@pytest.mark.parametrize("name", ["strong-venue", "size"])
def test_no_signal_plants_nothing(name):
    assert not foretelling(market(name, signal=0))
    assert not market(name, signal=0)["informed"].any()


def test_the_default_world_foretells_most_of_the_move_on_one_venue():
    world = market(Simulation().world)
    assert {level for trait, level in foretelling(world) if trait == "venue"} == {"Cboe EDGX"}
    assert world["informed"].mean() == pytest.approx(0.7 / 12, abs=0.002)


def test_volatility_clusters_and_moves_have_fat_tails():
    move = market("bounce")["move"]
    assert abs(correlation(move[1:], move[:-1])) < CHANCE < correlation(np.abs(move[1:]), np.abs(move[:-1]))
    assert kurtosis(move) > 1


def test_each_world_with_nothing_to_find_has_its_trap():
    sides = {name: market(name)["side"].ravel() for name in ("bounce", "long-memory")}
    assert abs(correlation(sides["bounce"][100:], sides["bounce"][:-100])) < 0.003
    assert correlation(sides["long-memory"][100:], sides["long-memory"][:-100]) > 0.01
    assert market("bounce")["outside"].mean() == 0 < 0.4 < market("late-quotes")["outside"].mean()
    morning, afternoon = np.split(market("clock-drift")["up"], 2)
    assert morning.mean() > 0.6 > 0.4 > afternoon.mean()
    printed = market("midpoint-venue")
    assert [level_names()["venue"][level] for level in np.unique(printed["venue"][printed["at_midpoint"]])] == ["FINRA"]


def test_the_files_hold_the_same_market_as_memory_and_the_truth_joins_to_them(tmp_path):
    params = Simulation(world="sweeps", symbols=2, days=2, windows=3)
    files = simulate(params, tmp_path)
    trades, quotes = (read_frames(kind, files[kind]).parts for kind in ("trades", "quotes"))
    for name, day in simulate_in_memory(params):
        assert_frame_equal(trades.pop(name), day.trades)
        assert_frame_equal(quotes[name], day.quotes)
    assert not trades
    joined = read("trades", files["trades"]).join(pl.read_parquet(tmp_path / "truth"), ["symbol", "time", "trade_id"])
    assert joined.height == 2 * 2 * 4 * SIZE
    assert set(joined.filter("informed")["conditions"]) == {"@F", "@FI"}
    assert (joined["conditions"].str.contains("I") == (joined["size"] < 100)).all()
