from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
import torch

from tapelab.bellwether import shuffling
from tapelab.bellwether.attributes import INPUTS, VENUES
from tapelab.bellwether.market import simulate_day
from tapelab.bellwether.reliance import measure_reliance
from tapelab.bellwether.sample import sample_day
from tapelab.bellwether.shuffling import SHUFFLES, shuffle_traits, shuffled_places
from tapelab.bellwether.traits import TRAITS
from tapelab.schemas.bellwether_learning import Shuffles, Spans

DAY = "SIM/2018-01-02"


def column(windows, name):
    return windows.values[..., INPUTS.index(name)]


def on_venue(windows, letter):
    return windows.venue == list(VENUES).index(letter)


@pytest.fixture
def shuffle(monkeypatch):
    """Shuffles a simulated day, with a function from windows to logits in place of the network."""

    def shuffle(world, logits, windows=300, size=289):
        class Formula:
            card = type("Card", (), {"window_size": size})

            def predict(self, inputs):
                return logits(inputs).float().sigmoid()

        monkeypatch.setattr(shuffling, "Scorer", lambda model, network: Formula())
        day = simulate_day(np.random.default_rng(0), date(2018, 1, 2), windows, 1.0, size, world=world)
        spans = Spans.build([{"stock_day": DAY, "split": "test", "first": 0, "windows": windows}])
        return Shuffles.validate(shuffle_traits({DAY: sample_day(day.trades, day.quotes, 1).tape}, spans, b"", 0))

    return shuffle


def changed_traits(shuffles):
    shift = pl.max_horizontal((pl.col("shuffled").list.get(n) - pl.col("probability")).abs() for n in range(SHUFFLES))
    return set(shuffles.filter(shift > 1e-5)["trait"])


@pytest.mark.parametrize("seed", range(4))
def test_a_shuffle_permutes_each_group_evenly_and_leaves_the_last_trade(seed):
    rng = np.random.default_rng(seed)
    groups = np.tile(rng.integers(3, size=16) << 32, (3000, 1))
    places = shuffled_places(groups, rng)
    assert (np.sort(places) == np.arange(16)).all()
    assert (np.take_along_axis(groups, places, 1) == groups).all()
    assert (places[:, -1] == 15).all()
    alike = np.flatnonzero(groups[0, :-1] == groups[0, 0])
    assert np.bincount(places[:, 0])[alike] / 3000 == pytest.approx(1 / len(alike), abs=0.03)


def test_a_network_that_follows_the_informed_venue_relies_on_the_venue_alone(shuffle):
    shuffles = shuffle("venue", lambda windows: 0.04 * (column(windows, "side") * on_venue(windows, "V")).sum(1))
    reliance = measure_reliance(shuffles, 0)
    assert {trait: reliance[trait].check.passed for trait in TRAITS} == {trait: trait == "venue" for trait in TRAITS}
    assert reliance["venue"].rise.above_zero


def test_following_a_venue_that_knows_nothing_is_not_reliance(shuffle):
    shuffles = shuffle("bounce", lambda windows: 0.1 * (column(windows, "side") * on_venue(windows, "V")).sum(1))
    assert changed_traits(shuffles) == {"venue"}
    assert measure_reliance(shuffles, 0)["venue"].check.passed is False


BROKEN_TIES = {
    "odd lots are small": lambda one: column(one, "odd_lot").bool() != (column(one, "log_size") < np.log(100.5)),
    "FINRA has no quote": lambda one: on_venue(one, "D") != (column(one, "log_bid_size") == 0),
    "FINRA prints at the midpoint": lambda one: (
        on_venue(one, "D") == (column(one, "national_bid_offset") * column(one, "national_ask_offset") == 0)
    ),
}


@pytest.mark.parametrize("tie", BROKEN_TIES)
def test_no_shuffle_breaks_a_tie_between_inputs(shuffle, tie):
    world = "midpoint-venue" if "midpoint" in tie else "bounce"
    shuffles = shuffle(world, lambda windows: BROKEN_TIES[tie](windows).sum(1) / 100, windows=10)
    assert shuffles["moved"].all()
    assert (shuffles["probability"] == 0.5).all()
    assert not changed_traits(shuffles)


def test_a_trait_that_never_varies_is_untested(shuffle):
    shuffles = shuffle("bounce", lambda windows: torch.zeros(len(windows.venue)), windows=10)
    reliance = measure_reliance(shuffles.with_columns(moved=pl.col("trait") != "venue"), 0)
    assert (reliance["venue"].check.p, reliance["size"].check.p) == (None, 1)


def test_a_large_sample_is_shuffled_in_part(monkeypatch):
    monkeypatch.setattr(shuffling, "MOST_TRADES", 16 * 25)
    seen = []
    monkeypatch.setattr(
        shuffling, "Scorer", lambda model, network: type("Scorer", (), {"card": type("Card", (), {"window_size": 16})})
    )
    monkeypatch.setattr(shuffling, "_shuffle_span", lambda tape, span, scorer, rng: seen.append(span) or [])
    spans = Spans.build([{"stock_day": str(day), "split": "test", "first": 0, "windows": 10} for day in range(100)])
    shuffle_traits(dict.fromkeys(spans["stock_day"]), spans, b"", 0)
    assert len(seen) == 3


@pytest.mark.parametrize("real_spread", [1, 3], ids=["exchangeable", "runs of one side"])
def test_forecasts_that_know_nothing_pass_about_one_time_in_twenty_at_most(real_spread, monkeypatch):
    monkeypatch.setattr("tapelab.bellwether.reliance.DRAWS", 39)
    rng, passes, runs, windows = np.random.default_rng(real_spread), 0, 200, 100
    for _ in range(runs):
        rise = 0.5 + 0.002 * rng.standard_normal((windows, 1 + SHUFFLES)) * [real_spread, *[1] * SHUFFLES]
        table = {"trait": "venue", "end": datetime(2018, 1, 2, 15), "up": rng.integers(2, size=windows), "moved": True}
        shuffles = Shuffles.build(table | {"probability": rise[:, 0], "shuffled": rise[:, 1:].tolist()})
        passes += measure_reliance(shuffles, int(rng.integers(1000)))["venue"].check.passed
    assert 2 <= passes <= 0.085 * runs
