"""Small versions of benchmarks/checks/bellwether_planted.py: fewer windows, and one network in place of the search."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from benchmarks.checks.bellwether_planted import null, planted
from tapelab.bellwether.market import INFORMED_VENUE, simulate_day
from tapelab.bellwether.sample import sample_day
from tapelab.bellwether.windows import cut_windows


@pytest.mark.parametrize("signal", [0, 1])
def test_the_market_has_bounce_and_only_the_planted_venue_foretells_more(signal):
    trades, quotes, informed = simulate_day(np.random.default_rng(0), date(2018, 1, 2), 2000, signal)
    tape, labels, _ = sample_day(trades, quotes, 1)
    windows = cut_windows(tape, 289, label="midpoint")
    sides = windows.select("window", "up", side=(pl.col("national_bid_offset") < 0) * 2 - 1, venue=trades["venue"])
    flow = sides.group_by("venue", "window").agg(pl.mean("side", "up")).drop_nulls()
    foretelling = flow.group_by("venue").agg(pl.corr("side", "up")).filter(pl.col("side").abs() > 0.08)
    assert foretelling["venue"].to_list() == [INFORMED_VENUE] * signal
    assert informed.mean() == pytest.approx(0.7 * signal / 12, abs=0.002)
    assert ((labels["midpoint_gap"] > 0) == labels["up"]).mean() == pytest.approx(0.61, abs=0.03)


def test_planted_trades_are_found():
    result = planted(seed=0, windows=8000, searched=False)
    assert result.verdict == "signal"
    assert result.found, result


def test_bounce_alone_is_no_signal():
    assert [null(seed, windows=1800, searched=False)[0] for seed in range(2)] == 2 * ["no-signal"]
