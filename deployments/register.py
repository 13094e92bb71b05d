"""Pools, deployments and automations on a Prefect server. Doing it again keeps what users have set."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from itertools import count
from typing import Any, TypeVar

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.objects import StateType
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.sorting import DeploymentSort
from prefect.events.actions import ChangeFlowRunState, SendNotification
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.workers.process import ProcessWorker

from tapelab.deployments import entrypoints
from tapelab.deployments.definitions import HEARTBEAT_SECONDS, TAG, create, update
from tapelab.deployments.deployment import Deployment
from tapelab.errors import InputError

T = TypeVar("T")
POOLS = ("cpu", "gpu")
PAGE = 200  # the most items that Prefect's server lists at once
DEAD_AFTER = timedelta(seconds=4 * HEARTBEAT_SECONDS)
OUR_RUNS: dict[str, Any] = {
    "match": {"prefect.resource.id": "prefect.flow-run.*"},
    "match_related": {"prefect.resource.role": "tag", "prefect.resource.id": f"prefect.tag.{TAG}"},
    "for_each": {"prefect.resource.id"},
}


def register(notify: str | None = None) -> list[str]:
    """`notify` is a notification block, as `TYPE/NAME`. Returns the deployments' names."""
    with get_client(sync_client=True) as client:
        automations = [_mark_crashed(), *([_notify(client, notify)] if notify else [])]
        for pool in POOLS:
            _pool(client, pool)
        for automation in automations:
            if existing := client.read_automations_by_name(automation.name):
                client.update_automation(existing[0].id, automation)
            else:
                client.create_automation(automation)
        present = set()
        for registered, deployment in list(our_deployments(client)):
            update(client, registered, deployment)
            present.add((deployment.flow_name, registered.name))
        for deployment in reversed(entrypoints.DEPLOYMENTS):  # the first is then the newest
            if (deployment.flow_name, deployment.name) not in present:
                create(client, deployment, deployment.name, {})
    return [f"{deployment.flow_name}/{deployment.name}" for deployment in entrypoints.DEPLOYMENTS]


def _pool(client: SyncPrefectClient, name: str) -> None:
    template = ProcessWorker.get_default_base_job_template()
    try:
        client.create_work_pool(WorkPoolCreate(name=name, type="process", base_job_template=template))
    except ObjectAlreadyExists:
        if (kind := client.read_work_pool(name).type) != "process":
            raise InputError(f"the server's pool '{name}' is of type {kind}; tapelab needs a process pool") from None


def our_deployments(client: SyncPrefectClient) -> Iterator[tuple[DeploymentResponse, Deployment]]:
    """Each deployment on the server that runs one of tapelab's flows, under whatever name."""
    by_entrypoint = {deployment.entrypoint: deployment for deployment in entrypoints.DEPLOYMENTS}
    for registered in every_page(client.read_deployments, sort=DeploymentSort.CREATED_DESC):
        entrypoint = registered.entrypoint or (registered.parameter_openapi_schema or {}).get("$comment")
        if entrypoint in by_entrypoint:
            yield registered, by_entrypoint[entrypoint]


def every_page(read: Callable[..., list[T]], **query: Any) -> Iterator[T]:
    for offset in count(0, PAGE):
        yield from (page := read(limit=PAGE, offset=offset, **query))
        if len(page) < PAGE:
            return


def _mark_crashed() -> AutomationCore:
    silence = EventTrigger(
        **OUR_RUNS,
        after={"prefect.flow-run.Running", "prefect.flow-run.heartbeat"},  # the first heartbeat can overtake Running
        expect={"prefect.flow-run.*"},
        posture=Posture.Proactive,
        within=DEAD_AFTER,
    )
    crash = ChangeFlowRunState(name=None, state=StateType.CRASHED, message="Its worker has gone silent.", force=False)
    return AutomationCore(name="tapelab: mark the runs of a dead worker as crashed", trigger=silence, actions=[crash])


def _notify(client: SyncPrefectClient, block: str) -> AutomationCore:
    kind, _, name = block.partition("/")
    try:
        document = client.read_block_document_by_name(name, kind, include_secrets=False)
    except ObjectNotFound:
        raise InputError(f"--notify: the server has no block {block}; `prefect block ls` gives each slug") from None
    trouble = EventTrigger(**OUR_RUNS, expect={f"prefect.flow-run.{state}" for state in ("Failed", "Crashed", "Late")})
    message = SendNotification(
        block_document_id=document.id,
        subject="tapelab: {{ flow.name }} is {{ flow_run.state.name }}",
        body="{{ flow_run.name }}: {{ flow_run.state.message }}\n{{ flow_run|ui_url }}",
    )
    return AutomationCore(name="tapelab: tell of failed, crashed and missed runs", trigger=trouble, actions=[message])
