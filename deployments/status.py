"""What the workers leave in the store for the overview: that they are up, and the deployments and runs to come."""

import socket
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from pydantic import BaseModel, ValidationError

from tapelab.deployments.outcomes import Subject
from tapelab.store.files import Store

FOLDER = "cache/workers"  # it is written anew every few seconds, so it need not be kept
SECONDS_BETWEEN_REPORTS = 10
SILENT_AFTER = timedelta(minutes=2)
UNFINISHED = ["SCHEDULED", "PENDING", "RUNNING"]


class DeploymentStatus(BaseModel):
    id: UUID
    name: str
    subject: Subject
    parameters: dict[str, Any]


class RunStatus(BaseModel):
    id: UUID
    subject: Subject
    due: datetime
    state: str


class WorkerStatus(BaseModel):
    pool: str
    seen: datetime
    notice: str = ""
    deployments: list[DeploymentStatus] = []
    runs: list[RunStatus] = []  # those that have not ended, in the order in which they are due


def write(store: Store, worker: WorkerStatus) -> None:
    store.write_whole(f"{FOLDER}/{worker.pool}-{socket.gethostname()}.json", worker.model_dump_json().encode())


def read(store: Store) -> list[WorkerStatus]:
    """Each machine's worker of each pool, the one that was seen last coming first."""
    workers = []
    for name in store.names(FOLDER, "*.json"):
        with suppress(FileNotFoundError, ValidationError):  # the cache was cleaned, or another version wrote it
            workers.append(WorkerStatus.model_validate_json(store.read_path(name)))
    return sorted(workers, key=lambda worker: worker.seen, reverse=True)
