"""Where a step's work runs: as Prefect tasks inside a flow run, and as plain calls outside one."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from copy import copy
from dataclasses import asdict
from math import ceil
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic_core import to_json

from tapelab.progress import track
from tapelab.store.files import Store
from tapelab.tasks import arguments

if TYPE_CHECKING:
    from prefect import Task

    from tapelab.tasks.step import Step

CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
BATCHES_A_CORE = 4
LARGEST_BATCH = 500
LARGEST_GPU_BATCH = 20_000  # minutes of work, against the seconds that a child run takes to start
RETRY_SECONDS = [5.0, 30.0]
GPU_DEPLOYMENT = "gpu-steps/run"


class Call(NamedTuple):
    folder: str  # of the result, within the store; its name is the key
    arguments: Mapping[str, Any]


class Batch:
    """Calls of one step. Not a dataclass, which Prefect would search for futures, value by value."""

    def __init__(self, step: "Step", store: Store, calls: list[Call], shared: Mapping[str, Any]) -> None:
        self.step, self.store_root, self.calls, self.shared = step, store.root, calls, shared
        self.abandoned = False

    def execute(self) -> None:
        if self.calls:
            self.step.execute(Store(self.store_root), self._while_wanted(), self.shared)

    def split(self) -> list["Batch"]:
        """A task costs far more than a small partition's work, so each takes many calls."""
        count = min(len(self.calls), max(CORES * BATCHES_A_CORE, len(self.calls) // LARGEST_BATCH))
        batches = [copy(self) for _ in range(count)]
        for first, batch in enumerate(batches):
            batch.calls = self.calls[first::count]
        return batches

    def execute_here(self) -> None:
        """On this process's threads. A lone call or a training stays on this one, where Ctrl-C stops it at once."""
        if len(self.calls) < 2 or (self.step.gpu and not self.step.threads):
            return self.execute()
        batches = self.split()
        with ThreadPoolExecutor(CORES) as threads, _abandoning(batches):
            _wait(self.step, [threads.submit(copy_context().run, batch.execute) for batch in batches], len(batches))

    def execute_on_gpu_pool(self) -> None:
        """A task's tag routes nothing in Prefect, so the work goes to a deployment on that pool, through the store."""
        from tapelab.tasks.children import run_children

        def child(calls: list[Call]) -> tuple[str, dict[str, Any]]:
            work = to_json(arguments.encode([self.step.signature, calls, self.shared]))
            stored = Store(self.store_root).put("cache/batches", ".json", work)
            return GPU_DEPLOYMENT, {"store": self.store_root, "work": asdict(stored)}

        count = ceil(len(self.calls) / LARGEST_GPU_BATCH)
        run_children((child(self.calls[first::count]) for first in range(count)), name=self.step.name)

    def _while_wanted(self) -> Iterator[Call]:
        for call in track(self.calls, self.step.name):
            if self.abandoned:
                raise RuntimeError("stopped, because the run has ended")
            yield call


def whole(step: "Step", store: Store, call: Call, stored: bool) -> None:
    batch = Batch(step, store, [] if stored else [call], {})
    if not in_flow_run():
        return batch.execute()
    key = call.folder.rpartition("/")[2]
    cache = {"cache_key_fn": lambda *_: key, "refresh_cache": not stored, "result_serializer": "json"}
    task_of(step, persist_result=True, **cache)(batch, step.gpu and not stored and _deployed())


def fan_out(step: "Step", store: Store, calls: list[Call], shared: Mapping[str, Any]) -> None:
    batch = Batch(step, store, calls, shared)
    if not in_flow_run():
        batch.execute_here()
    elif step.gpu:
        task_of(step, persist_result=False)(batch, _deployed())
    else:
        _as_tasks(step, batch.split())


def _as_tasks(step: "Step", batches: list[Batch]) -> None:
    from tapelab.tasks.artifacts import with_progress_bar

    task = task_of(step, persist_result=False)
    with _abandoning(batches):
        _wait(step, with_progress_bar([task.submit(batch) for batch in batches], step.name), len(batches))


def _wait(step: "Step", futures: Iterable[Any], count: int) -> None:
    for future in track(futures, f"{step.name}, batches", count):
        future.result()


@contextmanager
def _abandoning(batches: list[Batch]) -> Iterator[None]:
    """After a failure or Ctrl-C the threads are waited for, so their batches are told to stop."""
    try:
        yield
    finally:
        for batch in batches:
            batch.abandoned = True


def task_of(step: "Step", **options: Any) -> "Task[..., None]":
    from prefect import Task

    return Task(
        _execute,
        name=step.name,
        tags=["gpu" if step.gpu else "cpu"],
        retries=len(RETRY_SECONDS),
        retry_delay_seconds=RETRY_SECONDS,
        retry_condition_fn=_may_pass,
        **options,
    )


def in_flow_run() -> bool:
    context = sys.modules.get("prefect.context")
    return context is not None and context.FlowRunContext.get() is not None


def _execute(batch: Batch, on_gpu_pool: bool = False) -> None:
    if on_gpu_pool:
        return batch.execute_on_gpu_pool()
    return batch.execute_here() if batch.step.gpu else batch.execute()


def _may_pass(task: Any, task_run: Any, state: Any) -> bool:
    """A lost connection may come back. Bad input, a bug or a full disk would only fail again."""
    return isinstance(state.data, ConnectionError | TimeoutError)


def _deployed() -> bool:
    from prefect.runtime import deployment

    return deployment.id is not None
