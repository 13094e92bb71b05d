"""The history of keys and the slices, against plain sets."""

import tracemalloc
from collections import Counter
from datetime import date, timedelta
from itertools import cycle

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tapelab.chain.history import RANGE_KEYS, index_block, look_back
from tapelab.chain.network import tabulate_network
from tapelab.chain.overlap import PlainOverlap, WeightedOverlap
from tapelab.chain.slicing import Slice, cut
from tapelab.chain.spans import into_blocks
from tapelab.schemas.chain import Pairs

ORIGIN = date(2020, 1, 1)
# Each day's events; a day with none is missing from the input.
DAYS = st.lists(st.lists(st.integers(0, 12), max_size=6), min_size=2, max_size=12).filter(any)


def name(day):
    return str(ORIGIN + timedelta(day))


def key(event):
    """Spread as hashes are, with the least and the greatest key among them."""
    return event * (2**64 - 1) // 12


def as_pairs(days):
    counted = {name(day): sorted(Counter(map(key, events)).items()) for day, events in enumerate(days) if events}
    return {day: pl.DataFrame(rows, schema=Pairs.dtypes(), orient="row") for day, rows in counted.items()}


def recurrences(pairs, block_days):
    """The blocks are cut into 1, 4 and 2 ranges in turn, as if they were that large."""
    names, earlier, found = sorted(pairs), [], {}
    for first, size in zip(range(0, len(names), block_days), cycle((0, 3, 1)), strict=False):
        indexed = index_block({day: pairs[day] for day in names[first : first + block_days]}, size * RANGE_KEYS)
        block = dict(indexed.sightings)
        found |= {f"within {first}": indexed.recurrences(), f"before {first}": look_back(block, earlier)}
        earlier.append(block)
    return found


def plain(days, block_days=4):
    return PlainOverlap(pl.concat(recurrences(as_pairs(days), block_days).values()), ORIGIN, len(days))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(DAYS, st.integers(1, 5))
def test_both_overlaps_equal_those_of_plain_sets(days, block_days):
    unweighted, weighted = plain(days, block_days), WeightedOverlap(as_pairs(days), ORIGIN, largest_day=6)
    for first in range(len(days)):
        for middle in range(first + 1, len(days)):
            for end in [*range(middle + 1, len(days) + 1), middle + 1]:
                a, b = (Counter(e for day in span for e in day) for span in (days[first:middle], days[middle:end]))
                assert unweighted(first, middle, end) == (len(a & b) / len(a | b) if a and b else None)
                assert weighted(first, middle, end) == ((a & b).total() / (a | b).total() if a and b else None)


def test_a_stray_date_decades_before_the_rest_takes_no_memory():
    days = [[1], *[[]] * 20_000, [1, 2], [2]]
    found = pl.concat(recurrences(as_pairs(days), 4).values())
    tracemalloc.start()
    overlap = PlainOverlap(found, ORIGIN, len(days))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7
    assert overlap(0, 100, 20_002) == overlap(20_001, 20_002, 20_003) == 1 / 2


@settings(max_examples=40, deadline=None, derandomize=True)
@given(DAYS, st.integers(1, 5))
def test_addresses_are_counted_up_to_each_day_and_a_missing_day_is_null(days, block_days):
    properties = {name(day): {"nodes": len(set(events))} for day, events in enumerate(days) if events}
    table = tabulate_network(properties, recurrences(as_pairs(days), block_days))
    for row in table.iter_rows(named=True):
        day = (row["date"] - ORIGIN).days
        seen = set().union(*days[: day + 1])
        expected = (len(seen), len(set(days[day])) / len(seen)) if days[day] else (None, None)
        assert (row["addresses_seen"], row["active_ratio"]) == expected
    assert table["nodes"].count() == len(properties)
    assert (table["date"].diff().drop_nulls() == timedelta(1)).all()


def test_a_day_of_only_self_transfers_has_no_nodes_and_leaves_the_count():
    keys = {name(0): pl.DataFrame({"key": np.array([1, 2], np.uint64)}), name(1): Pairs.build([])}
    table = tabulate_network({name(0): {"nodes": 2}, name(1): {"nodes": 0}}, recurrences(keys, 1))
    assert table.select("nodes", "addresses_seen", "active_ratio").rows() == [(2, 2, 1.0), (0, 2, 0.0)]


def test_a_restart_worked_out_by_hand():
    """Days 0 to 3 cycle through events a, b; days 4 to 9 through c, d, e; day 10 is the last event's.

    From 0: width 1 scores 0, width 2 scores {a,b}:{a,b} = 1, widths 3 to 5 less.             -> [0, 2)
    From 2, against {a,b}: 1/2, 1, 2/3, 2/4, then 2/5 to the end. 2/5 < 0.95, so no restart. -> [2, 4)
    From 4, against {a,b}: 0 at every width; middle and last agree, so it starts afresh:
        width 1 scores 0, width 2 {c,d}:{e,c} = 1/3, width 3 {c,d,e}:{c,d,e} = 1.            -> [4, 7)
    From 7, against {c,d,e}: 1/3, 2/3, 1. The last is best, but the data ended and 2/3 ≠ 1.  -> [7, 10)
    """
    days = [[1], [2]] * 2 + [[3], [4], [5]] * 2
    assert list(cut(plain(days), last=10)) == [
        Slice(0, 2, 1, restart=False),
        Slice(2, 4, 1, restart=False),
        Slice(4, 7, 1, restart=True),
        Slice(7, 10, 1, restart=False),
    ]


def test_ties_go_to_the_longer_width():
    assert next(cut(plain([[1]] * 9), last=9)) == Slice(0, 4, 1, restart=False)


@pytest.mark.parametrize(("distant_peak", "chosen"), [(53, 53), (54, 2)])
def test_a_scan_stops_once_it_is_25_widths_past_its_best(distant_peak, chosen):
    scores = {2: 0.5, distant_peak: 0.9}
    assert next(cut(lambda first, middle, _: scores.get(middle - first, 0.1), last=400)).end_day == chosen


def test_a_scan_that_stops_early_on_a_plateau_restarts():
    def overlap(first, middle, end):
        return {1: 0.5}.get(end - middle, 0.48 if middle - first == 1 else 0.1)

    assert [one.restart for one in cut(overlap, last=100)][:2] == [False, True]


def test_blocks_are_few_and_a_thousand_days_added_one_by_one_are_each_indexed_a_few_times():
    days, indexed = [name(day) for day in range(1_000)], set()
    assert [len(block) for block in into_blocks(days[:13])] == [8, 4, 1]
    for count in range(len(days) + 1):
        blocks = into_blocks(days[:count])
        assert [day for block in blocks for day in block] == days[:count]
        assert len(blocks) < 10
        indexed |= set(map(tuple, blocks))
    assert sum(map(len, indexed)) < 6 * len(days)
