"""Where a step's work runs: as Prefect tasks inside a flow run, and as plain calls outside one."""

import os
import sys
from typing import TYPE_CHECKING, Any, NamedTuple

from tapelab.progress import track
from tapelab.store.files import Store

if TYPE_CHECKING:
    from prefect import Task

    from tapelab.tasks.step import Step

CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
BATCHES_A_CORE = 4
LARGEST_BATCH = 500


class Call(NamedTuple):
    folder: str  # of the result, within the store; its name is the key
    arguments: dict[str, Any]


class Batch:
    """Calls of one step. Not a dataclass, which Prefect would search for futures, value by value."""

    def __init__(self, step: "Step", store: Store, calls: list[Call]) -> None:
        self.step, self.store_root, self.calls = step, store.root, calls

    def execute(self) -> None:
        store = Store(self.store_root)
        for call in track(self.calls, self.step.name):
            self.step.execute(store, call)


def whole(step: "Step", store: Store, call: Call, stored: bool) -> None:
    batch = Batch(step, store, [call])
    if not _in_flow_run():
        return batch.execute()
    key = call.folder.rpartition("/")[2]
    _task(step, cache_key_fn=lambda *_: key, refresh_cache=not stored, persist_result=True, result_serializer="json")(
        batch
    )


def fan_out(step: "Step", store: Store, calls: list[Call]) -> None:
    """A task costs far more than a small partition's work, so each takes a batch. GPU work goes one at a time."""
    if not _in_flow_run():
        return Batch(step, store, calls).execute()
    count = 1 if step.gpu else min(len(calls), max(CORES * BATCHES_A_CORE, len(calls) // LARGEST_BATCH))
    task = _task(step, persist_result=False)
    futures = [task.submit(Batch(step, store, calls[first::count])) for first in range(count)]
    for future in track(futures, f"{step.name}, batches"):
        future.result()


def _task(step: "Step", **options: Any) -> "Task[[Batch], None]":
    from prefect import Task

    return Task(_execute, name=step.name, tags=["gpu" if step.gpu else "cpu"], **options)


def _execute(batch: Batch) -> None:
    batch.execute()


def _in_flow_run() -> bool:
    context = sys.modules.get("prefect.context")
    return context is not None and context.FlowRunContext.get() is not None
