"""A replay from a checkpoint against one of the whole contract."""

from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tapelab.extrema.checkpoints import resume_ticks, take_checkpoint
from tapelab.extrema.features import add_headroom, compute_features
from tapelab.extrema.fills import simulate_orders
from tapelab.extrema.levels import find_levels, follow_crossings
from tapelab.extrema.rules import FeatureRules, LevelRules
from tapelab.extrema.ticks import build_day_ticks
from tests.extrema.tapes import ES, events

RULES = SimpleNamespace(
    levels=LevelRules(window=40, min_width=6, max_width=30, rebound_sizes=(9,)),
    features=FeatureRules(offsets=2, long_window=90, short_window=5),
)


def days_of_a_wandering_market(seed):
    """Trends leave levels waiting for weeks. Some days are shorter than the windows. All open at the last price."""
    rng, price, days = np.random.default_rng(seed), 20_000, {}
    for number, day in enumerate(np.busday_offset("2024-03-04", np.arange(18))):
        up = 0.4 + 0.08 * np.sin(number / 2)
        steps = rng.choice([-3, -1, 0, 1, 3], rng.choice([4, 60, 500]), p=[0.03, 0.8 - up, 0.14, up, 0.03])
        prices, opens = price + np.append(0, steps).cumsum(), datetime.fromisoformat(f"{day}T15:00").replace(tzinfo=UTC)
        rows = [
            {"time": opens + timedelta(seconds=n), "price": p / 4, "size": rng.integers(1, 9)}
            for n, p in enumerate(prices)
        ]
        days[day.item()], price = build_day_ticks(events(*rows), "ESM4", ES).ticks, prices[-1]
    return days


def replay(days, strategy, checkpoint=None, bases=None):
    restart, waiting, _ = checkpoint or (None, None, None)
    pieces = {str(day): ticks for day, ticks in days.items() if restart is None or day >= restart.read_from}
    resumed = resume_ticks(pieces, "ESM4", RULES.levels.approach, restart, waiting, bases or {})
    ticks, number = resumed.ticks, resumed.numbers["number"]
    outcomes = levels = find_levels(ticks, "ESM4", RULES.levels, 0.25, resumed.since, resumed.waiting)
    features = compute_features(ticks, levels, RULES.features, book=False)
    if strategy == "crossing":
        outcomes = follow_crossings(ticks, levels, RULES.levels.stop)
        features = add_headroom(ticks, outcomes, features, RULES.levels.window)
    orders = simulate_orders(ticks, outcomes, ES, RULES.levels.stop, 2500, ["through"], strategy)
    rows = outcomes.select("peak", "day", "time", "outcome", "end_time").join(features, on="peak")
    rows = rows.join(orders.select("peak", "entry_time", "exit_time", "exit", "profit"), on="peak")
    rows = rows.with_columns(peak=number.gather(rows["peak"])).sort("time", "peak")
    rows = rows.filter(pl.col("day") >= (restart.whole_from if restart else date.min))
    return rows, take_checkpoint(resumed, levels, outcomes, orders, RULES, max(days)), len(ticks)


@pytest.mark.parametrize(("seed", "strategy"), [(0, "rebound"), (1, "crossing"), (2, "rebound")])
def test_each_day_from_the_last_checkpoint_ends_as_the_whole_contract_does(seed, strategy):
    days = days_of_a_wandering_market(seed)
    whole, _, all_ticks = replay(days, strategy)
    checkpoint, bases, rows, sizes = None, {}, whole.clear(), []
    for day in days:
        latest, following, size = replay({one: days[one] for one in days if one <= day}, strategy, checkpoint, bases)
        rows = pl.concat([rows.filter(pl.col("day") < checkpoint.restart.whole_from) if checkpoint else rows, latest])
        checkpoint, bases[str(day)] = following, following.bases
        sizes.append(size)
    assert len(whole) > 50
    assert_frame_equal(rows, whole)
    assert min(sizes[-4:]) < all_ticks / 2
