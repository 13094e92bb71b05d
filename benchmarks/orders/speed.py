"""Replaying orders and working probe orders, against hftbacktest's first-in-first-out queue.

Both start from the same events in memory, run on one thread after a warm-up call. `agreement.py` compares
their fills in full.
The best of 3 calls counts. tapelab's time includes making the ticks. It needs
HFTBACKTEST_PYTHON, and for the real files TAPELAB_REAL_DATA: see docs/order-books.md.
"""

import os
import time
from collections.abc import Iterator
from functools import partial

from benchmarks.orders import agreement, probes, samples
from benchmarks.orders.probes import Case
from benchmarks.orders.samples import Sample
from benchmarks.rows import Row, speed_up
from benchmarks.timing import best_of
from tests.extrema import exchange

PROBES, REPEATS = 5000, 3


def rows(small: bool) -> Iterator[Row]:
    if not os.environ.get("HFTBACKTEST_PYTHON"):
        print("orders.speed is skipped: HFTBACKTEST_PYTHON does not name a Python that has hftbacktest.")
        return
    raced = [samples.arca(), agreement.with_fills(samples.bitstamp())] if os.environ.get("TAPELAB_REAL_DATA") else []
    events = exchange.order_events(2_000_000 if small else 50_000_000, resting=4000, volatility=0.02)
    raced.append(Sample("simulated", {"": events}, exchange.STEP))
    cases = []
    for _, days, step in raced:
        days = probes.complete(days)
        cases.append(Case(days, probes.random_probes(probes.ticks_of(days), step, PROBES), step))
    for sample, case, answers in zip(raced, cases, probes.theirs(cases, REPEATS), strict=True):
        seconds, filled_at = best_of(partial(probes.ours, *case), REPEATS)
        assert (filled_at == answers.filled_at).mean() > 0.9
        assert probes.earlier(answers.filled_at, filled_at).mean() < 0.01
        work = f"{sum(day.height for day in case.days.values()):,} order events and {PROBES:,} probes, {sample.name}"
        if small:  # by CPU time, so that it can be tried on a busy machine
            started = time.process_time()
            probes.ours(*case)
            seconds = time.process_time() - started
        yield speed_up(work, seconds, "hftbacktest", answers.seconds[int(small)], 2)
