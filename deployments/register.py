"""Pools, deployments and automations on a Prefect server. Doing it again keeps what users have set."""

from datetime import timedelta
from importlib import metadata
from typing import Any

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, DeploymentUpdate, WorkPoolCreate
from prefect.client.schemas.objects import StateType
from prefect.client.schemas.schedules import CronSchedule
from prefect.events.actions import ChangeFlowRunState, SendNotification
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.workers.process import ProcessWorker

from tapelab.deployments import entrypoints
from tapelab.deployments.entrypoints import DEPLOYMENTS, Deployment
from tapelab.errors import InputError

POOLS = ("cpu", "gpu")
TAG = "tapelab"
HEARTBEAT_SECONDS = 30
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
        return [_deploy(client, deployment) for deployment in DEPLOYMENTS]


def _pool(client: SyncPrefectClient, name: str) -> None:
    template = ProcessWorker.get_default_base_job_template()
    try:
        client.create_work_pool(WorkPoolCreate(name=name, type="process", base_job_template=template))
    except ObjectAlreadyExists:
        if (kind := client.read_work_pool(name).type) != "process":
            raise InputError(f"the server's pool '{name}' is of type {kind}; tapelab needs a process pool") from None


def _deploy(client: SyncPrefectClient, deployment: Deployment) -> str:
    name = f"{deployment.flow.name}/{deployment.name}"
    ours: dict[str, Any] = {
        "version": metadata.version("tapelab"),
        "description": deployment.description,
        "entrypoint": f"{entrypoints.__name__}.{deployment.attribute}",
        "parameter_openapi_schema": deployment.schema,
    }
    try:
        client.update_deployment(client.read_deployment_by_name(name).id, DeploymentUpdate(**ours))
    except ObjectNotFound:
        crons = [CronSchedule(cron=deployment.cron, timezone=deployment.timezone)] if deployment.cron else []
        client.create_deployment(
            client.create_flow(deployment.flow),
            deployment.name,
            work_pool_name=deployment.pool,
            tags=[TAG],
            parameters=deployment.parameters,
            schedules=[DeploymentScheduleCreate(schedule=cron, active=False) for cron in crons],
            job_variables={"env": {"PREFECT_FLOWS_HEARTBEAT_FREQUENCY": str(HEARTBEAT_SECONDS)}},
            enforce_parameter_schema=True,
            **ours,
        )
    return name


def _mark_crashed() -> AutomationCore:
    silence = EventTrigger(
        **OUR_RUNS,
        after={"prefect.flow-run.heartbeat"},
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
