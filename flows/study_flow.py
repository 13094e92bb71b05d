"""What makes a study's method a Prefect flow."""

from collections.abc import Callable
from typing import Any, TypeVar, get_type_hints

from prefect import Flow
from prefect.task_runners import ThreadPoolTaskRunner

from tapelab.params import FlowParams
from tapelab.results import Summary
from tapelab.tasks.dispatch import CORES
from tapelab.tasks.run import Run

P = TypeVar("P", bound=FlowParams)


def study_flow(study: str) -> Callable[[Callable[[Run, P], Summary]], Flow[[P], Summary]]:
    """The flow takes only the parameters. `flow.fn(params)` runs it, with the cache, and needs no Prefect server."""

    def decorate(method: Callable[[Run, P], Summary]) -> Flow[[P], Summary]:
        def run_method(params: P) -> Summary:
            return method(Run(study, params), params)

        run_method.__annotations__["params"] = get_type_hints(method)["params"]
        for name in ("__module__", "__name__", "__qualname__", "__doc__"):
            setattr(run_method, name, getattr(method, name))
        threads: Any = ThreadPoolTaskRunner(max_workers=CORES)
        return Flow(run_method, name=study, task_runner=threads, persist_result=False)

    return decorate
