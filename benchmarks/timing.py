"""Measuring time and memory. Memory is read from /proc, so it needs Linux."""

import multiprocessing
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import psutil

T = TypeVar("T")
SECONDS_BETWEEN_SAMPLES = 0.5


def best_of(work: Callable[[], T], repeats: int = 3, warm_up: bool = True) -> tuple[float, T]:
    """The shortest wall time in seconds, and the result. A warm-up call, untimed, compiles and fills caches."""
    if warm_up:
        work()
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return min(seconds), result


def in_own_process(work: Callable[..., T], *arguments: Any) -> tuple[float, float, T]:
    """Seconds, peak memory in MB (imports and child processes included) and the result of a module-level function."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, work, *arguments).result()


def _measured(work: Callable[..., T], *arguments: Any) -> tuple[float, float, T]:
    together = [0.0]  # MB that this process and those below it hold, with shared pages counted once

    def sample() -> None:
        while True:
            time.sleep(SECONDS_BETWEEN_SAMPLES)
            if children := psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    together.append(sum(one.memory_full_info().pss for one in (psutil.Process(), *children)) / 2**20)

    threading.Thread(target=sample, daemon=True).start()
    seconds, result = best_of(lambda: work(*arguments), repeats=1, warm_up=False)
    # Unlike getrusage, this mark does not inherit the parent's.
    own_kb = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return seconds, max(int(own_kb) / 1024, *together), result
