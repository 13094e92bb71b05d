"""A deployed run's GPU steps, which go to a child run on the `gpu` pool, since a task's tag routes nothing.

The child stays for the run's next step, so it imports PyTorch and opens the device once. It takes requests from a
folder in the store, and gives the GPU up when none has come for a while.
"""

import os
import socket
import threading
import time
import uuid
from contextlib import closing
from contextvars import copy_context
from dataclasses import astuple
from math import ceil

from prefect.runtime import flow_run
from prefect.utilities.engine import link_state_to_flow_run_result

from tapelab.engine import keys
from tapelab.engine.batches import Call, Executor, Outcome, StoppedError, require_same_code
from tapelab.engine.children import Child
from tapelab.engine.step import Step
from tapelab.errors import CacheLostError
from tapelab.progress import log
from tapelab.retries import retrying
from tapelab.store.files import Store
from tapelab.store.refs import from_json, to_json

DEPLOYMENT = "gpu-steps/run"
MOST_CALLS_A_WORKER = 20_000  # minutes of work, against the seconds that a child run takes to start
IDLE_SECONDS = 60.0
POLL_SECONDS = 0.1
NOTICE = "no-gpu"


class GpuPool:
    """The parent's side. Each of its children has a numbered folder of requests."""

    def __init__(self, executor: Executor) -> None:
        self._executor, self._store, self._folder = executor, executor.store, f"cache/gpu-pool/{uuid.uuid4().hex}"
        self.children: dict[int, Child] = {}
        self._title = f"{flow_run.name}: GPU steps"
        self._turn, self._starting, self._flow_context = threading.Lock(), threading.Lock(), copy_context()

    def __enter__(self) -> None:
        """The child starts with the run's first work, so that it is ready when the files have been read."""
        self._executor.on_work = lambda: self._start(0, again=False)

    def __exit__(self, failure: object, *_: object) -> None:
        """However the run ends, no child is left waiting or at work."""
        for number, child in self.children.items():
            child.cancel(running_too=failure is not None)
            self._store.write(f"{self._folder}/{number}/closed", b"")

    def perform(self, step: Step, calls: list[Call]) -> Outcome:
        # Only a worker knows its device. But what a GPU made is always good, and `serve` has both pools on one machine.
        device = keys.device_kind() if os.environ.get("TAPELAB_ONE_MACHINE") else "cuda"
        folders, stored = self._executor.look_up(step, calls, device)
        if stored.keys() == set(folders):
            return Outcome([stored[folder] for folder in folders], 0)
        workers, name = ceil(len(calls) / MOST_CALLS_A_WORKER), uuid.uuid4().hex
        about = [astuple(step), keys.code_digest(step.module, step.function), self._executor.verify, workers == 1]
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
        ended = number in self.children and self.children[number].has_completed()
        if sealed := self._store.unseal(f"{self._folder}/{number}/{name}.reply"):
            if isinstance(reply := from_json(sealed), str):
                raise CacheLostError(reply)
            self._pass_on_notice(number)
            return {number: Outcome(*reply)}
        self._start(number, again=ended)
        return {}

    def _pass_on_notice(self, number: int) -> None:
        """A child that has no GPU says so in its parent's log, which is the one that users read."""
        for name in self._store.names(f"{self._folder}/{number}", NOTICE):
            log.warning("%s", self._store.read_path(name).decode())
            self._store.remove(name)

    def _start(self, number: int, again: bool) -> None:
        with self._starting:
            if again or number not in self.children:
                self._store.write(f"{self._folder}/{number}/open", b"")
                parameters = {"store": self._store.root, "requests": f"{self._folder}/{number}"}
                self.children[number] = child = self._flow_context.run(Child, DEPLOYMENT, parameters, self._title)
                link_state_to_flow_run_result(child.run.state, child)  # a task that is given it gets an edge from it


def missing_gpu() -> str:
    """What to tell the user if this machine has no GPU that PyTorch can use. Otherwise it is empty."""
    if keys.device_kind() == "cuda":
        return ""
    return (
        f"The gpu worker on {socket.gethostname()} finds no usable GPU, so networks train on its CPU, many times "
        "slower. PyTorch needs an NVIDIA GPU and driver 580 or later; nvidia-smi shows both."
    )


def serve(store: Store, folder: str) -> str:
    """The child's side: answer the requests in `folder` until the parent closes it or falls silent, and say how.

    A child that shares a step with others does not stay, since they may be waiting for its worker.
    """
    if not store.names(folder, "open"):
        raise RuntimeError(f"This worker does not see the study's store at {store.root}. All workers must share it.")
    if notice := missing_gpu():
        store.write(f"{folder}/{NOTICE}", notice.encode())
    busy_at, stay = time.monotonic(), True
    with store.in_use(), closing(Executor(store)) as executor:
        while stay and not store.names(folder, "closed") and time.monotonic() - busy_at < IDLE_SECONDS:
            time.sleep(POLL_SECONDS)
            for name in store.names(folder, "*.request"):
                if request := store.unseal(name):
                    fields, code, executor.verify, stay, calls = from_json(request)
                    require_same_code(step := Step(*fields), code)
                    reply: Outcome | str
                    try:
                        reply = retrying(executor.perform, step, calls)
                    except CacheLostError as lost:
                        reply = str(lost)
                    store.seal(name.replace(".request", ".reply"), to_json(reply))
                    store.remove(name)
                    busy_at = time.monotonic()
    return notice or "Its steps ran on the GPU."
