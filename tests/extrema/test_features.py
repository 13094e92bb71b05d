import numpy as np
import pytest
from polars.testing import assert_frame_equal

from tapelab.extrema.features import compute_features
from tapelab.extrema.levels import find_levels
from tapelab.extrema.rules import FeatureRules, LevelRules
from tests.extrema.peers import looped_features
from tests.extrema.tapes import simulated_events, ticks, to_ticks

RULES = LevelRules(window=9, min_width=8, max_width=8, rebound_sizes=(5,))
WINDOWS = FeatureRules(offsets=4, long_window=4, short_window=2)
TABLE_1 = FeatureRules(oriented=False)
# A peak at 13 with bases at ticks 0 and 8. It is approached at tick 11, whose own trades must not count.
PRICES = [10, 11, 12, 11, 12, 13, 12, 11, 10, 9, 10, 11]
FIELDS = {
    "bid_volume": [1, 2, 3, 4, 5, 0, 7, 8, 9, 10, 11, 999],
    "ask_volume": [2, 2, 2, 2, 2, 6, 1, 2, 2, 4, 2, 999],
    "bid_trades": [1, 1, 1, 2, 2, 0, 3, 3, 3, 4, 5, 999],
    "ask_trades": [1, 1, 1, 1, 1, 3, 1, 1, 1, 2, 1, 999],
    "bid_max_size": [10, 10, 20, 10, 30, 50, 40, 10, 10, 30, 30, 999],
    "ask_max_size": [10, 10, 10, 10, 10, 25, 10, 10, 10, 10, 10, 999],
}
# By offset: tick 5; ticks 2, 4 and 6; ticks 1, 3 and 7; ticks 0 and 8; no tick.
BY_OFFSET = {
    "PL0": [6, 20, 20, 14, 0],
    "PL1": [0, 15, 14, 10, 0],
    "PL2": [6, 5, 6, 4, 0],
    "PL3": [0, 6, 6, 4, 0],
    "PL4": [3, 3, 3, 2, 0],
    "PL5": [50, 90, 30, 20, 0],
    "PL6": [25, 30, 30, 20, 0],
    "PL7": [1, 3, 3, 2, 0],
    "PL8": [0, 3, 14 / 6, 2.5, None],
    "PL9": [0, 2, 2, 2, None],
    "PL10": [2, 3, 1, 1, None],
    "PL11": [6, 20 / 3, 20 / 3, 7, None],
}
WHOLE = {"PL12": 21, "PL13": 39, "PL14": 11, "PL15": 16, "PL16": 60, "PL18": 8, "PL19": 3}
SHIFTS = {"MS0": 38 / 10, "MS1": 15 / 5, "MS2": 38 / 10 - 21 / 6, "MS3": 15 / 5 - 9 / 3, "MS4": 80 / 40 - 60 / 20}


def features_of(kind, book=True, fields=FIELDS):
    series = ticks(kind * np.array(PRICES), **fields)
    return compute_features(series, find_levels(series, "", RULES, 1).filter(peak=5), WINDOWS, book)


@pytest.mark.parametrize("kind", [1, -1])
def test_every_feature_of_a_level_worked_out_by_hand(kind):
    expected = {f"{name}_{offset}": value for name, values in BY_OFFSET.items() for offset, value in enumerate(values)}
    expected |= WHOLE | {"PL17": kind, "PL20": -3 * kind} | SHIFTS
    assert features_of(kind).select("^(PL|MS).*$").row(0, named=True) == pytest.approx(expected)


def test_oriented_volume_worked_out_by_hand():
    expected = dict(enumerate([6 / 6, -10 / 20, -8 / 20, -6 / 14, None]))
    expected |= {"peak": -18 / 60, "long": -28 / 48, "short": -15 / 27, "shift": 15 / 27 - 28 / 48}
    assert features_of(1).select("^oriented_volume.*$").row(0, named=True) == pytest.approx(
        {f"oriented_volume_{span}": value for span, value in expected.items()}, abs=1e-6
    )


def test_a_trough_with_buyers_and_sellers_swapped_has_its_peaks_oriented_features():
    swapped = {{"bid": "ask", "ask": "bid"}[name[:3]] + name[3:]: values for name, values in FIELDS.items()}
    peak, trough = (one.select("^oriented.*$") for one in (features_of(1), features_of(-1, fields=swapped)))
    assert peak.width == 3 * 9
    assert_frame_equal(peak, trough)


def test_without_a_book_its_features_are_left_out():
    missing = set(features_of(1).columns) - set(features_of(1, book=False).columns)
    assert {name.rsplit("_", 1)[0] for name in missing} == {"PL5", "PL6", "PL10", "MS4", "oriented_max_size"}
    assert len(missing) == 3 * 5 + 1 + 9


def test_features_equal_a_plain_loop():
    series = to_ticks(simulated_events(days=1, ticks_per_day=8000))
    levels = find_levels(series, "", LevelRules(), 0.25)
    actual = compute_features(series, levels, TABLE_1, book=True).drop("contract")
    assert actual.width == 1 + 12 * 11 + 9 + 5
    assert actual.height > 20
    assert_frame_equal(actual, looped_features(series, levels, TABLE_1), check_dtypes=False, check_column_order=False)
