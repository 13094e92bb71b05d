"""A deployed run's GPU steps, which go to a child run on the `gpu` pool, since a task's tag routes nothing.

The child stays for the run's next step, so it imports PyTorch and opens the device once. It takes requests from a
folder in the store, and gives the GPU up when none has come for a while.
"""

import threading
import time
import uuid
from dataclasses import astuple
from math import ceil

from prefect.utilities.engine import link_state_to_flow_run_result

from tapelab.engine import keys
from tapelab.engine.batches import Call, Executor, Outcome, StoppedError, require_same_code, retrying
from tapelab.engine.children import Child
from tapelab.engine.step import Step
from tapelab.errors import CacheLostError
from tapelab.store.files import Store
from tapelab.store.refs import from_json, to_json

DEPLOYMENT = "gpu-steps/run"
MOST_CALLS_A_WORKER = 20_000  # minutes of work, against the seconds that a child run takes to start
IDLE_SECONDS = 60.0
POLL_SECONDS = 0.1


class GpuPool:
    """The parent's side. Each of its children has a numbered folder of requests."""

    def __init__(self, executor: Executor) -> None:
        self._executor, self._store, self._folder = executor, executor.store, f"cache/gpu-pool/{uuid.uuid4().hex}"
        self.children: dict[int, Child] = {}
        self._turn = threading.Lock()

    def __enter__(self) -> None:
        self._start(0)

    def __exit__(self, failure: object, *_: object) -> None:
        """However the run ends, no child is left waiting or at work."""
        for number, child in self.children.items():
            child.cancel(running_too=failure is not None)
            self._store.write(f"{self._folder}/{number}/closed", b"")

    def _start(self, number: int) -> None:
        self._store.write(f"{self._folder}/{number}/open", b"")
        parameters = {"store": self._store.root, "requests": f"{self._folder}/{number}"}
        self.children[number] = child = Child(DEPLOYMENT, parameters, name="GPU worker")
        link_state_to_flow_run_result(child.run.state, child)  # a task that is given the child gets an edge from it

    def perform(self, step: Step, calls: list[Call]) -> Outcome:
        about = [astuple(step), keys.code_digest(step.module, step.function), self._executor.verify]
        workers, name = ceil(len(calls) / MOST_CALLS_A_WORKER), uuid.uuid4().hex
        with self._turn:
            for number in range(workers):
                self._store.seal(f"{self._folder}/{number}/{name}.request", to_json([*about, calls[number::workers]]))
            replies: dict[int, Outcome] = {}
            while len(replies) < workers:
                for number in set(range(workers)) - set(replies):
                    replies |= self._reply(number, name)
                if self._executor.stop.wait(POLL_SECONDS * (len(replies) < workers)):
                    raise StoppedError
        outputs = [replies[place % workers].outputs[place // workers] for place in range(len(calls))]
        return Outcome(outputs, sum(reply.done for reply in replies.values()))

    def _reply(self, number: int, name: str) -> dict[int, Outcome]:
        if sealed := self._store.unseal(f"{self._folder}/{number}/{name}.reply"):
            if isinstance(reply := from_json(sealed), str):
                raise CacheLostError(reply)
            return {number: Outcome(*reply)}
        if number not in self.children or self.children[number].has_completed():
            self._start(number)
        return {}


def serve(store: Store, folder: str) -> None:
    """The child's side: answer the requests in `folder` until the parent closes it or falls silent."""
    if not store.names(folder, "open"):
        raise RuntimeError(f"This worker does not see the study's store at {store.root}. All workers must share it.")
    executor, busy_at = Executor(store), time.monotonic()
    with store.in_use():
        while not store.names(folder, "closed") and time.monotonic() - busy_at < IDLE_SECONDS:
            time.sleep(POLL_SECONDS)
            for name in store.names(folder, "*.request"):
                if request := store.unseal(name):
                    fields, code, executor.verify, calls = from_json(request)
                    require_same_code(step := Step(*fields), code)
                    try:
                        reply = retrying(executor.perform, step, calls)
                    except CacheLostError as lost:
                        reply = str(lost)
                    store.seal(name.replace(".request", ".reply"), to_json(reply))
                    store.remove(name)
                    busy_at = time.monotonic()
