"""A run's graph. Each node starts when the nodes that it takes results from are done.

Within a Prefect flow run a node is one task run, which takes those nodes' task runs as its inputs.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from typing import Any

from tapelab.engine import arguments
from tapelab.engine.artifacts import in_flow_run
from tapelab.engine.batches import Call, Executor, Outcome, StoppedError
from tapelab.engine.promises import Promise, reference
from tapelab.engine.step import Step, current_graph
from tapelab.retries import retrying
from tapelab.store.files import Store


class Node:
    """Consecutive calls of one step, or one piece of a run's own work, which has no `step` and is never cached."""

    def __init__(self, graph: "Graph", name: str, work: Callable[[list[Call]], Outcome], step: Step | None) -> None:
        self.graph, self.store, self.work, self.step = graph, graph.store, work, step
        self.name = step.name if step else name
        self.title = name.replace("_", " ").capitalize() + (f": {graph.label}" if graph.label else "")
        self.calls: list[Call] = []
        self.inputs: dict[Node, None] = {}  # an ordered set
        self.outcome: Future[Outcome] = Future()
        self.seconds = 0.0
        self.state: Any = None  # Prefect's, once the task run has completed

    def outputs(self) -> list[Any]:
        if self is self.graph.open_node:
            self.graph.start_open_node()
        return self.outcome.result().outputs

    def run(self) -> None:
        try:
            for node in self.inputs:
                node.outputs()
            if self.graph.executor.stop.is_set():
                raise StoppedError
            self.outcome.set_result(self._as_task() if in_flow_run() else self._perform())
        except BaseException as error:
            self.graph.executor.stop.set()
            self.outcome.set_exception(error)

    def _perform(self) -> Outcome:
        started = time.monotonic()
        outcome = retrying(lambda: self.work([arguments.encode(call, reference) for call in self.calls]))
        self.calls, self.seconds = [], time.monotonic() - started
        return outcome

    def _as_task(self) -> Outcome:
        from prefect import Task
        from prefect.states import Completed

        def perform(inputs: list[Node]) -> Any:
            outcomes.append(outcome := self._perform())
            counts = f"{outcome.done:,} done, {len(outcome.outputs) - outcome.done:,} reused" if self.step else None
            return Completed(name="Completed" if outcome.done else "Cached", message=counts, data=self)

        outcomes: list[Outcome] = []
        gpu, title = self.step and self.step.gpu, self.title + f" × {len(self.calls):,}" * (len(self.calls) > 1)
        task = Task(
            perform, name=self.name, task_run_name=lambda: title, tags=["gpu" if gpu else "cpu"], persist_result=False
        )
        workers = list(self.graph.gpu_pool.children.values()) if gpu and self.graph.gpu_pool else []
        self.state = task([node.state for node in self.inputs] + workers, return_state=True)
        self.state.result()  # raises what the work raised
        return outcomes[0]


class Graph:
    def __init__(self, store: Store, verify: bool = False) -> None:
        self.store, self.executor = store, Executor(store, verify)
        self.gpu_pool: Any = None  # a deployed run's `GpuPool`
        self.nodes: list[Node] = []
        self.open_node: Node | None = None  # it has not started, so further calls of its step can join it
        self.label = ""

    @contextmanager
    def running(self) -> Iterator[None]:
        """Steps that are called meanwhile join this graph. The first of them to fail gives the run its error.

        Ctrl-C and a cancellation do not wait for the partitions in hand.
        """
        token = current_graph.set(self)
        try:
            yield
            self.wait()
        except Exception as error:
            self._stop(wait_for_partitions=True)
            errors = (node.outcome.exception() for node in self.nodes)
            raise next((one for one in errors if one and not isinstance(one, StoppedError)), error)  # noqa: B904
        finally:
            current_graph.reset(token)
            self._stop(wait_for_partitions=False)

    def call(self, step: Step, values: dict[str, Any]) -> Promise:
        call, inputs = _snapshot(values)
        if self.open_node is None or self.open_node.step != step or self.open_node in inputs:
            performer = self.gpu_pool if step.gpu and self.gpu_pool else self.executor
            self._open(Node(self, step.function, partial(performer.perform, step), step))
        return self._join(call, inputs)

    def do(self, name: str, work: Callable[..., Any], **values: Any) -> Any:
        """Add a node for the run's own work. It is given references, and what it returns is promised as it is."""
        self._open(Node(self, name, lambda calls: Outcome([work(**calls[0])], 1), None))
        promise = self._join(*_snapshot(values))
        self.start_open_node()
        return promise

    def start_open_node(self) -> None:
        node, self.open_node = self.open_node, None
        if node is None:
            return
        if node.step and node.step.gpu and not self.gpu_pool:
            self.wait()  # PyTorch's threads spin while they wait, so it is many times slower beside other work
            self.nodes.append(node)
            node.run()
            node.outputs()
        else:
            self.nodes.append(node)
            threading.Thread(target=copy_context().run, args=[node.run], name=node.title).start()

    def wait(self) -> None:
        self.start_open_node()
        for node in self.nodes:
            node.outputs()

    def _open(self, node: Node) -> None:
        self.start_open_node()
        self.open_node = node

    def _join(self, call: Call, inputs: dict[Node, None]) -> Promise:
        assert self.open_node is not None
        self.open_node.calls.append(call)
        self.open_node.inputs |= inputs
        return Promise(self.open_node, len(self.open_node.calls) - 1)

    def _stop(self, wait_for_partitions: bool) -> None:
        self.executor.stop.set()
        wait([node.outcome for node in self.nodes])
        self.executor.close(wait_for_partitions)


@contextmanager
def labelled(label: str) -> Iterator[None]:
    """Tell apart the uses of one step: its nodes are shown as "Read file: trades"."""
    graph = current_graph.get()
    graph.start_open_node()
    outer, graph.label = graph.label, label
    yield
    graph.start_open_node()
    graph.label = outer


def _snapshot(values: dict[str, Any]) -> tuple[Call, dict[Node, None]]:
    """A copy of a call's arguments that later changes cannot reach, and the nodes whose results are among them."""
    inputs: dict[Node, None] = {}

    def note(promise: Promise) -> Promise:
        if isinstance(promise._producer, Node):
            inputs[promise._producer] = None
        return promise

    return arguments.encode(values, note), inputs
