"""One CatBoost training to a process.

Each fit sets and then clears one pointer for the whole process, which every fit calls at every tree. So fits on two
threads crash now and then (catboost/libs/helpers/interrupt.cpp, in 1.2.10).
"""

import multiprocessing
import threading
from collections.abc import Callable
from functools import partial, wraps
from typing import ParamSpec, TypeVar

import loky

P = ParamSpec("P")
T = TypeVar("T")

_turn = threading.Lock()


def one_to_a_process(work: Callable[P, T]) -> Callable[P, T]:
    """While a thread trains here, the others train in further processes. In a Dask worker, a daemon, they wait."""

    @wraps(work)
    def placed(*arguments: P.args, **options: P.kwargs) -> T:
        if not _turn.acquire(blocking=multiprocessing.current_process().daemon):
            elsewhere = loky.get_reusable_executor(max(loky.cpu_count() - 1, 1))
            return elsewhere.submit(partial(placed, *arguments, **options)).result()
        try:
            return work(*arguments, **options)
        finally:
            _turn.release()

    return placed
