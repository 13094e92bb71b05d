"""What makes a study's method a Prefect flow."""

from collections.abc import Callable
from typing import TypeVar, get_type_hints

from prefect import Flow
from prefect.runtime import deployment

from tapelab.engine.artifacts import in_flow_run
from tapelab.engine.gpu_pool import GpuPool
from tapelab.engine.run import Run
from tapelab.errors import CacheLostError
from tapelab.own.options import with_code_opened
from tapelab.params import FlowParams
from tapelab.progress import log
from tapelab.results import Summary

P = TypeVar("P", bound=FlowParams)


def opened(params: P) -> P:
    """With the user's own code loaded. Whoever may fill in a form may not run a file, so a deployed run loads none."""
    return with_code_opened(params, installed_only=in_flow_run() and deployment.id is not None)


def study_flow(study: str, gpu: bool = False) -> Callable[[Callable[[Run, P], Summary]], Flow[[P], Summary]]:
    """The flow takes only the parameters. `flow.fn(params)` runs it, with the cache, and needs no Prefect server.

    With `gpu`, a deployed run sends its GPU steps to the `gpu` pool.
    """

    def decorate(method: Callable[[Run, P], Summary]) -> Flow[[P], Summary]:
        def attempt(run: Run, params: P) -> Summary:
            if gpu and in_flow_run() and deployment.id is not None:
                run.graph.gpu_pool = GpuPool(run.graph.executor)
            with run.going():
                return method(run, params)

        def run_method(params: P) -> Summary:
            params = opened(params)
            try:
                return attempt(Run(study, params), params)
            except CacheLostError as lost:
                log.warning("%s, so the run starts over and checks every cached file that it uses", lost)
                return attempt(Run(study, params, verify=True), params)

        run_method.__annotations__["params"] = get_type_hints(method)["params"]
        for name in ("__module__", "__name__", "__qualname__", "__doc__"):
            setattr(run_method, name, getattr(method, name))
        return Flow(run_method, name=study, persist_result=False)

    return decorate
