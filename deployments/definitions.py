"""One deployment on a Prefect server: creating it, and bringing it up to this version."""

from importlib import metadata
from typing import Any

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, DeploymentUpdate
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule

from tapelab.deployments.deployment import Deployment
from tapelab.deployments.schedules import calendar_in, timetable_of

TAG = "tapelab"
HEARTBEAT_SECONDS = 30


def update(client: SyncPrefectClient, registered: DeploymentResponse, deployment: Deployment) -> None:
    """Bring a deployment up to this version, and drop the nulls that the UI saved from an earlier version's form."""
    ours = _definition(deployment) | {"parameters": _without_nulls(registered.parameters)}
    client.update_deployment(registered.id, DeploymentUpdate(**ours))
    for schedule in registered.schedules:
        if (parameters := _without_nulls(schedule.parameters)) != schedule.parameters:
            client.update_deployment_schedule(registered.id, schedule.id, parameters=parameters)


def create(
    client: SyncPrefectClient, deployment: Deployment, name: str, parameters: dict[str, Any], active: bool = False
) -> None:
    """Its schedule keeps the hours of the market that the parameters name, and is paused unless `active`."""
    timetable = timetable_of(deployment.flow_name, calendar_in(parameters))
    crons = [CronSchedule(cron=cron, timezone=timetable.timezone)] if (cron := deployment.schedule(timetable)) else []
    client.create_deployment(
        client.create_flow(deployment.flow),
        name,
        work_pool_name=deployment.pool,
        tags=[TAG],
        parameters=deployment.parameters | parameters,
        schedules=[DeploymentScheduleCreate(schedule=cron, active=active) for cron in crons],
        job_variables={"env": {"PREFECT_FLOWS_HEARTBEAT_FREQUENCY": str(HEARTBEAT_SECONDS)}},
        enforce_parameter_schema=True,
        **_definition(deployment),
    )


def _definition(deployment: Deployment) -> dict[str, Any]:
    return {
        "version": metadata.version("tapelab"),
        "description": deployment.description,
        "entrypoint": deployment.entrypoint,
        "parameter_openapi_schema": deployment.schema,
    }


def _without_nulls(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {name: _without_nulls(inner) for name, inner in value.items() if inner is not None}
