"""Doing the calls of one step: each is looked up in the store, and the rest are run in batches."""

import inspect
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial
from threading import Event
from typing import Any, NamedTuple, get_type_hints

from tapelab.engine import artifacts, keys
from tapelab.engine.arguments import WORKSPACE, decode
from tapelab.engine.outputs import Writer, look_up
from tapelab.engine.step import Step
from tapelab.errors import CacheLostError, InputError
from tapelab.imports import resolve
from tapelab.progress import Progress, log
from tapelab.sources import SourceFile
from tapelab.store.files import Store
from tapelab.store.refs import Output

CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
BATCHES_A_CORE = 4
LARGEST_BATCH = 500
POLL_SECONDS = 0.2

Call = dict[str, Any]  # encoded arguments, by name or by position


class StoppedError(RuntimeError):
    """The work was given up, because the run has ended."""


class Outcome(NamedTuple):
    outputs: list[Output]  # one for each call
    done: int  # the calls that had to run; the others were reused


@dataclass(frozen=True)
class Batch:
    """Calls of one step, each by the folder of its result. It can be sent to another process."""

    step: Step
    code: str  # the digest that is in the folders' keys
    store_root: str
    calls: dict[str, Call]

    def split(self) -> list["Batch"]:
        """Handing work over costs more than a small partition does, so each batch takes many calls."""
        calls = list(self.calls.items())
        count = min(len(calls), max(CORES * BATCHES_A_CORE, len(calls) // LARGEST_BATCH))
        return [replace(self, calls=dict(calls[first::count])) for first in range(count)]

    def execute(self, stop: Event | None = None, progress: Progress | None = None) -> None:
        """The batches of one step share its `progress`, if they run in one process."""
        progress = progress or Progress(self.step.name, len(self.calls))
        function, store = resolve(f"{self.step.module}:{self.step.function}"), Store(self.store_root)
        require_same_code(self.step, self.code)
        hints, writer = get_type_hints(function), Writer(store)
        positions = {str(place): name for place, name in enumerate(inspect.signature(function).parameters)}
        loaded: dict[str, tuple[Any, Any, list[SourceFile]]] = {}  # an argument that calls share is read once
        try:
            for folder, call in self.calls.items():
                if stop and stop.is_set():
                    raise StoppedError
                if look_up(store, folder) is not None:
                    progress.advance()
                    continue
                arguments = {positions.get(name, name): value for name, value in call.items()}
                loaded = {name: one for name, one in loaded.items() if name in arguments and one[0] == arguments[name]}
                for name in arguments.keys() - loaded.keys():
                    files: list[SourceFile] = []
                    loaded[name] = arguments[name], decode(arguments[name], hints[name], store, files), files
                workspace = {name: store.workspace(folder) for name in arguments if arguments[name] == str(WORKSPACE)}
                values = {name: value for name, (_, value, _) in loaded.items()}
                output = writer.write(folder, hints["return"], function(**values | workspace))
                del values  # or two calls' partitions would be in memory at once
                for file in (file for _, _, files in loaded.values() for file in files):
                    file.require_unchanged()
                writer.finish(folder, output)
                progress.advance()
        finally:
            writer.commit()


class Executor:
    """A thread for each core, which all steps share, or else the Dask cluster at TAPELAB_DASK_ADDRESS."""

    def __init__(self, store: Store, verify: bool = False) -> None:
        self.store, self.verify, self.stop = store, verify, Event()
        self.on_work: Callable[[], object] = lambda: None  # called whenever a step is not wholly cached
        self._threads = ThreadPoolExecutor(CORES)

    def close(self, wait: bool = True) -> None:
        """Start no more partitions. Those in hand are finished and cached, whether or not this waits for them."""
        self.stop.set()
        self._threads.shutdown(wait, cancel_futures=True)

    def look_up(self, step: Step, calls: list[Call], device: str) -> tuple[list[str], dict[str, Output]]:
        """Each call's folder in the store, and the outputs that are there, by folder."""
        code = keys.code_digest(step.module, step.function)
        folders = [f"cache/{step.name}/{keys.key(code, device, call)}" for call in calls]
        stored = self.store.for_each(partial(look_up, self.store, verify=self.verify), folders)
        return folders, {folder: output for folder, output in zip(folders, stored, strict=True) if output is not None}

    def perform(self, step: Step, calls: list[Call]) -> Outcome:
        folders, outputs = self.look_up(step, calls, keys.device_kind() if step.gpu else "")
        misses = {folder: call for folder, call in zip(folders, calls, strict=True) if folder not in outputs}
        if misses:
            log.info("%s%s", step.name, f": {len(misses):,} to do, {len(outputs):,} cached" if calls[1:] else "")
            self.on_work()
            self._execute(Batch(step, keys.code_digest(step.module, step.function), self.store.root, misses))
            outputs |= zip(misses, self.store.for_each(self._committed, misses), strict=True)
        return Outcome([outputs[folder] for folder in folders], len(misses))

    def _execute(self, batch: Batch) -> None:
        if batch.step.gpu and str(WORKSPACE) in next(iter(batch.calls.values())).values():
            return batch.execute(self.stop)  # trainings take turns, on the thread where Ctrl-C stops them at once
        address, futures = os.environ.get("TAPELAB_DASK_ADDRESS"), list[Any]()
        with ExitStack() as connections:
            if address and len(batch.calls) > 1 and not batch.step.gpu:
                dask = connections.enter_context(resolve("distributed:Client")(address, set_as_default=False))
                futures += [dask.submit(one.execute, pure=False) for one in batch.split()]
            else:
                progress = Progress(batch.step.name, len(batch.calls))
                for one in batch.split():
                    futures.append(self._threads.submit(copy_context().run, partial(one.execute, self.stop, progress)))
            for future in artifacts.with_progress_bar(futures, batch.step.name):
                while not future.done():
                    if self.stop.is_set():
                        raise StoppedError
                    with suppress(TimeoutError):
                        future.exception(POLL_SECONDS)
                future.result()

    def _committed(self, folder: str) -> Output:
        for pause in (0, 0.1, 2):  # another run may be writing the same manifest
            time.sleep(pause)
            if (output := look_up(self.store, folder)) is not None:
                return output
        raise CacheLostError(f"{self.store.root} lacks the finished result {folder}. Do all workers share the store?")


def require_same_code(step: Step, code: str) -> None:
    if keys.code_digest(step.module, step.function) != code:
        raise InputError(f"a worker has other code or libraries for {step.name} than its run; install the same on all")
