"""Replaying orders and working probe orders, against hftbacktest's first-in-first-out queue.

Both start from the same events in memory, run on one thread after a warm-up call. `agreement.py` compares
their fills in full.
The best of 5 calls counts, and of 2 on the simulated events. tapelab's time includes making the ticks. It needs
HFTBACKTEST_PYTHON, and for the real files TAPELAB_REAL_DATA: see docs/order-books.md.
"""

import os
import time
from collections.abc import Iterator

from benchmarks.orders import agreement, probes, samples
from benchmarks.orders.samples import Sample
from benchmarks.rows import Row, speed_up
from benchmarks.timing import best_of
from tests.extrema import exchange

PROBES = 5000


def rows(small: bool) -> Iterator[Row]:
    if not os.environ.get("HFTBACKTEST_PYTHON"):
        print("orders.speed is skipped: HFTBACKTEST_PYTHON does not name a Python that has hftbacktest.")
        return
    if os.environ.get("TAPELAB_REAL_DATA"):
        yield race(samples.arca(), 5, small)
        yield race(agreement.with_fills(samples.bitstamp()), 5, small)
    events = exchange.order_events(2_000_000 if small else 50_000_000, resting=4000, volatility=0.02)
    yield race(Sample("simulated", {"": events}, exchange.STEP), 2, small)


def race(sample: Sample, repeats: int, by_cpu: bool) -> Row:
    days = probes.complete(sample.days)
    placed = probes.random_probes(probes.ticks_of(days), sample.step, PROBES)
    started = time.process_time()
    seconds, filled_at = best_of(lambda: probes.ours(days, placed, sample.step), repeats, warm_up=False)
    seconds = (time.process_time() - started) / repeats if by_cpu else seconds
    (answers,) = probes.theirs([probes.Case(days, placed, sample.step)], repeats)
    assert (filled_at == answers.filled_at).mean() > 0.9
    assert not probes.earlier(answers.filled_at, filled_at).mean() > 0.01
    work = f"{sum(day.height for day in days.values()):,} order events and {PROBES:,} probes, {sample.name}"
    return speed_up(work, seconds, "hftbacktest", answers.seconds[int(by_cpu)], 2)
