"""`tapelab worker`: Prefect's process worker, which also keeps the store told of what only Prefect's server knows."""

import sys
import threading
import time
from datetime import UTC, datetime

from prefect import get_client
from prefect.cli import app
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import WorkPoolUpdate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort

from tapelab.deployments import status, tracking
from tapelab.deployments.definitions import update
from tapelab.deployments.register import every_page, our_deployments
from tapelab.engine.gpu_pool import missing_gpu
from tapelab.errors import InputError
from tapelab.progress import log
from tapelab.sources import SECRET_IN_URL
from tapelab.store.files import Store


def work(pool: str, limit: int | None, with_healthcheck: bool) -> None:
    """Until Ctrl-C or SIGTERM."""
    notice = missing_gpu() if pool == "gpu" else ""
    with get_client(sync_client=True) as client:
        if pool not in [one.name for one in client.read_work_pools()]:
            raise InputError(f"the server has no pool '{pool}'; run `tapelab deploy` first")
        if pool == "gpu":
            client.update_work_pool(pool, WorkPoolUpdate(description=notice or "Its latest worker found a GPU."))
    if notice:
        log.warning("%s", notice)
    threading.Thread(target=_keep_reporting, args=[pool, notice], daemon=True).start()
    sys.argv = ["prefect", "worker", "start", "--pool", pool, "--type", "process", "--install-policy", "never"]
    sys.argv += ["--limit", str(limit)] * bool(limit) + ["--with-healthcheck"] * with_healthcheck
    app()


def _keep_reporting(pool: str, notice: str) -> None:
    with get_client(sync_client=True) as client:
        while True:
            try:
                desk = _look_after_deployments(client) if pool == "cpu" else {}
                status.write(Store(), status.WorkerStatus(pool=pool, seen=datetime.now(UTC), notice=notice, **desk))
            except Exception as error:  # the server or the store may come back
                log.warning("the overview could not be told of this worker and its schedules: %s", error)
            time.sleep(status.SECONDS_BETWEEN_REPORTS)


def _look_after_deployments(client: SyncPrefectClient) -> dict:
    """Complete the deployments that were duplicated in the UI, name the runs to come, and list both."""
    deployments = {registered.id: (registered, deployment) for registered, deployment in our_deployments(client)}
    forms, runs = [], []
    for registered, deployment in deployments.values():
        if not registered.entrypoint:
            update(client, registered, deployment)
        now = tracking.Trigger("", datetime.now(UTC), scheduled=False)
        subject = deployment.subject(registered.parameters, now)
        shown = registered.parameters if subject.study and not SECRET_IN_URL.search(str(registered.parameters)) else {}
        forms.append(status.DeploymentStatus(id=registered.id, name=registered.name, subject=subject, parameters=shown))
    unfinished = {"deployment_id": {"any_": list(deployments)}, "state": {"type": {"any_": status.UNFINISHED}}}
    for run in every_page(
        client.read_flow_runs,
        flow_run_filter=FlowRunFilter.model_validate(unfinished),
        sort=FlowRunSort.EXPECTED_START_TIME_ASC,
    ):
        assert run.deployment_id is not None
        trigger = tracking.trigger_of(run)
        subject = deployments[run.deployment_id][1].subject(run.parameters, trigger)
        if run.state and run.state.is_scheduled() and run.name != subject.title and subject.may_rename(run.name):
            client.set_flow_run_name(run.id, subject.title)
        runs.append(status.RunStatus(id=run.id, subject=subject, due=trigger.time, state=str(run.state_name)))
    return {"deployments": forms, "runs": runs}
