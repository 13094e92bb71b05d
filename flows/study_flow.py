"""What makes a study's method a Prefect flow."""

import os
from collections.abc import Callable
from typing import Any, TypeVar, get_type_hints

from prefect import Flow
from prefect.task_runners import ThreadPoolTaskRunner

from tapelab.params import FlowParams
from tapelab.results import Summary
from tapelab.tasks.artifacts import publish
from tapelab.tasks.dispatch import CORES, in_flow_run
from tapelab.tasks.run import Run

P = TypeVar("P", bound=FlowParams)


def task_runner() -> Any:
    """Threads, or the Dask cluster at TAPELAB_DASK_ADDRESS, for the steps that fan out over partitions."""
    if address := os.environ.get("TAPELAB_DASK_ADDRESS"):
        from prefect_dask import DaskTaskRunner

        return DaskTaskRunner(address=address)
    return ThreadPoolTaskRunner(max_workers=CORES)


def study_flow(study: str) -> Callable[[Callable[[Run, P], Summary]], Flow[[P], Summary]]:
    """The flow takes only the parameters. `flow.fn(params)` runs it, with the cache, and needs no Prefect server."""

    def decorate(method: Callable[[Run, P], Summary]) -> Flow[[P], Summary]:
        def run_method(params: P) -> Summary:
            run = Run(study, params)
            summary = method(run, params)
            if in_flow_run():
                publish(run, summary)
            return summary

        run_method.__annotations__["params"] = get_type_hints(method)["params"]
        for name in ("__module__", "__name__", "__qualname__", "__doc__"):
            setattr(run_method, name, getattr(method, name))
        return Flow(run_method, name=study, task_runner=task_runner(), persist_result=False)

    return decorate
