"""Runs of other deployments, whose fate is their parent's.

Prefect's own `run_deployment` does not raise when a child fails, and waits for ever when no worker is there.
"""

import os
import time
from typing import Any

from prefect import get_client
from prefect.client.schemas.objects import WorkerStatus
from prefect.deployments import run_deployment
from prefect.states import Cancelled, Cancelling

POLL_SECONDS = 1.0
WORKER_WAIT_SECONDS = 120


class ChildError(RuntimeError):
    """A child run did not complete."""


class Child:
    def __init__(self, deployment: str, parameters: dict[str, Any], name: str | None = None) -> None:
        self.run: Any = run_deployment(deployment, parameters=parameters, flow_run_name=name, timeout=0)
        self._asked_at = self._served_at = time.monotonic()

    def has_completed(self) -> bool:
        """Raises if it ended in another way, or if no worker comes for it. It asks the server once a second."""
        if time.monotonic() - self._asked_at < POLL_SECONDS:
            return self.run.state.is_completed()
        with get_client(sync_client=True) as client:
            self.run, self._asked_at = client.read_flow_run(self.run.id), time.monotonic()
            state, pool = self.run.state, self.run.work_pool_name
            workers = client.read_workers_for_work_pool(pool) if pool and state.is_scheduled() else None
        if state.is_final() and not state.is_completed():
            raise ChildError(f"The run {self.run.name} ended as {state.name}: {state.message}")
        patience = float(os.environ.get("TAPELAB_WORKER_WAIT_SECONDS", WORKER_WAIT_SECONDS))
        if workers is None or any(worker.status == WorkerStatus.ONLINE for worker in workers):
            self._served_at = self._asked_at
        elif self._asked_at - self._served_at > patience:
            raise ChildError(
                f"No worker of the pool '{pool}' has been online for {patience:g} s. Start one with: "
                f"prefect worker start --pool {pool} --type process --install-policy never"
            )
        return state.is_completed()

    def cancel(self, running_too: bool = True) -> None:
        with get_client(sync_client=True) as client:
            state = client.read_flow_run(self.run.id).state
            if state and (state.is_scheduled() or (running_too and not state.is_final())):
                stop = Cancelled if state.is_scheduled() else Cancelling
                client.set_flow_run_state(self.run.id, stop(message="Its parent run ended."))
