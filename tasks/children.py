"""Runs of other deployments, whose fate is their parent's.

Prefect's own `run_deployment` does not raise when a child fails, and waits for ever when no worker is there.
"""

import os
import time
from collections.abc import Iterable
from typing import Any
from uuid import UUID

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun, WorkerStatus
from prefect.deployments import run_deployment
from prefect.states import Cancelled, Cancelling

POLL_SECONDS = 1.0
WORKER_WAIT_SECONDS = 120


class ChildError(RuntimeError):
    """A child run did not complete."""


def run_children(runs: Iterable[tuple[str, dict[str, Any]]], name: str | None = None) -> None:
    """Run each deployment with its parameters, side by side. However this ends, no child is left running or waiting."""
    waiting: list[UUID] = []
    with get_client(sync_client=True) as client:
        try:
            for deployment, given in runs:
                started: Any = run_deployment(deployment, parameters=given, flow_run_name=name, timeout=0)
                waiting.append(started.id)
            _wait(client, waiting)
        finally:
            for child in map(client.read_flow_run, waiting):
                if child.state and not child.state.is_final():
                    stop = Cancelled if child.state.is_scheduled() else Cancelling
                    client.set_flow_run_state(child.id, stop(message="Its parent run ended."))


def _wait(client: SyncPrefectClient, waiting: list[UUID]) -> None:
    patience = float(os.environ.get("TAPELAB_WORKER_WAIT_SECONDS", WORKER_WAIT_SECONDS))
    last_served = time.monotonic()
    while waiting:
        time.sleep(POLL_SECONDS)
        children = [client.read_flow_run(child) for child in waiting]
        for child in children:
            if child.state and child.state.is_completed():
                waiting.remove(child.id)
            elif child.state and child.state.is_final():
                raise ChildError(f"The run {child.name} ended as {child.state.name}: {child.state.message}")
        unserved = [child.work_pool_name for child in children if _lacks_worker(client, child)]
        if not unserved:
            last_served = time.monotonic()
        elif time.monotonic() - last_served > patience:
            raise ChildError(
                f"No worker of the pool '{unserved[0]}' has been online for {patience:g} s. Start one with: "
                f"prefect worker start --pool {unserved[0]} --type process --install-policy never"
            )


def _lacks_worker(client: SyncPrefectClient, child: FlowRun) -> bool:
    if not (child.state and child.state.is_scheduled() and child.work_pool_name):
        return False
    return all(
        worker.status != WorkerStatus.ONLINE for worker in client.read_workers_for_work_pool(child.work_pool_name)
    )
