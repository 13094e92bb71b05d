"""Timing side by side, and the rows that the benchmarks print. Run one as `python -m benchmarks.NAME`."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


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
    """Seconds, peak memory in MB (imports included; Linux only) and the result of a module-level function."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, work, *arguments).result()


def show(task: str, ours: float, peer: str, theirs: float, target: float) -> None:
    """One row of the table in docs/benchmarks.md, from seconds."""
    missed = "" if theirs / ours >= target else " (missed)"
    print(
        f"| {task} | {ours:.3g} s | {peer} | {theirs:.3g} s | {theirs / ours:.1f}× | {target:g}×{missed} |", flush=True
    )


def _measured(work: Callable[..., T], *arguments: Any) -> tuple[float, float, T]:
    seconds, result = best_of(lambda: work(*arguments), repeats=1, warm_up=False)
    # Unlike getrusage, this mark does not inherit the parent's.
    peak_kb = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return seconds, int(peak_kb) / 1024, result
