"""One CatBoost training to a process.

Each fit sets and then clears one pointer for the whole process, which every fit calls at every tree. So fits on two
threads crash now and then (catboost/libs/helpers/interrupt.cpp, in 1.2.10).
"""

import multiprocessing
import threading
from collections.abc import Callable
from functools import cache, partial, wraps
from typing import ParamSpec, TypeVar

import loky

P = ParamSpec("P")
T = TypeVar("T")

IDLE_SECONDS = 10  # after which a further process ends

_turn, _starting = threading.Lock(), threading.Lock()


def one_to_a_process(work: Callable[P, T]) -> Callable[P, T]:
    """While a thread trains here, the others train in further processes. In a Dask worker, a daemon, they wait."""

    @wraps(work)
    def placed(*arguments: P.args, **options: P.kwargs) -> T:
        if not _turn.acquire(blocking=multiprocessing.current_process().daemon):
            return _elsewhere(partial(placed, *arguments, **options))
        try:
            return work(*arguments, **options)
        finally:
            _turn.release()

    return placed


def _elsewhere(work: Callable[[], T]) -> T:
    with _starting:
        processes = _processes()
    try:
        return processes.submit(work).result()
    except loky.BrokenProcessPool:  # one was killed; the next run in this process gets new ones
        _processes.cache_clear()
        raise


@cache
def _processes() -> loky.ProcessPoolExecutor:
    """One pool for all threads. loky's reusable executor would give each thread a pool of its own."""
    return loky.ProcessPoolExecutor(max(loky.cpu_count() - 1, 1), timeout=IDLE_SECONDS)
