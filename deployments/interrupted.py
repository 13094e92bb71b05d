"""The runs that were at work when `tapelab serve` stopped, which go on when it starts again."""

import os
from datetime import datetime

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, WorkPoolFilter
from prefect.client.schemas.objects import FlowRun, State
from prefect.client.schemas.sorting import FlowRunSort
from prefect.states import Cancelled, Scheduled

from tapelab.deployments.definitions import TAG
from tapelab.deployments.register import POOLS
from tapelab.progress import log


def requeue(since: datetime) -> None:
    """Settle the runs that lost their worker. Call it while the server is up and the workers of `serve` are not.

    A run that crashed or failed after `since` did so because its worker or its child was stopped. It keeps its day and
    its folder, and finds its finished steps in the cache.
    """
    ours = {"tags": {"all_": [TAG]}}
    unfinished = FlowRunFilter.model_validate(
        ours | {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
    )
    ended = {"state": {"type": {"any_": ["CRASHED", "FAILED"]}}}
    pools = WorkPoolFilter.model_validate({"name": {"any_": list(POOLS)}})
    with get_client(sync_client=True) as client:
        runs = [
            run for run in client.read_flow_runs(flow_run_filter=unfinished, work_pool_filter=pools) if _is_dead(run)
        ]
        latest = client.read_flow_runs(
            flow_run_filter=FlowRunFilter.model_validate(ours | ended),
            work_pool_filter=pools,
            sort=FlowRunSort.START_TIME_DESC,
        )
        runs += [run for run in latest if run.state and run.state.timestamp >= since]
        for run in runs:
            client.set_flow_run_state(run.id, state := _next_state(run), force=True)
            if state.is_scheduled():
                log.info("the run %s was interrupted, and goes on once the workers are up", run.name)
            children = {"parent_flow_run_id": {"any_": [run.id]}, "state": {"type": {"any_": ["SCHEDULED"]}}}
            for child in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(children)):
                client.set_flow_run_state(child.id, _next_state(child), force=True)


def _next_state(run: FlowRun) -> State:
    if run.parent_task_run_id:
        return Cancelled(message="`tapelab serve` stopped. The parent run starts another child when it goes on.")
    if run.state and run.state.is_cancelling():
        return Cancelled(message="`tapelab serve` stopped while it was being cancelled.")
    return Scheduled(name="Interrupted", message="`tapelab serve` stopped. The run goes on when it starts again.")


def _is_dead(run: FlowRun) -> bool:
    """The server is on loopback, so a run of a worker that was started by hand is a process of this machine."""
    try:
        os.kill(int(str(run.infrastructure_pid).rpartition(":")[2]), 0)
    except (ValueError, OSError):
        return True
    return False
