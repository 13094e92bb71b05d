"""A Prefect server for one command, on the database that `tapelab serve` shows, so that there is one history of runs.

Prefect's own temporary server starts only once the client has been imported, and outlives a killed command. This one
starts alongside the command. When the command ends, however it ends, the server records what is left and ends too.
"""

import asyncio
import gc
import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import httpx
from filelock import FileLock

from tapelab.deployments.history import DATABASE

FLUSH_SECONDS = 1  # between the recorder's writes of task runs
UNUSED_SERVICES = ("EVENT_LOGGER", "FOREMAN", "LATE_RUNS", "SCHEDULER", "TRIGGERS")  # they are for `serve` to run


class NotStartedError(Exception):
    """The server ended before it answered. Its log says why."""


@dataclass(frozen=True)
class Embedded:
    api_url: str
    auth_string: str
    log_file: Path
    process: subprocess.Popen  # it ends when its standard input closes, as it does however this process ends

    def wait_until_ready(self) -> None:
        try:
            httpx.get(f"{self.api_url}/health", trust_env=False, timeout=None).raise_for_status()
        except httpx.HTTPError:
            raise NotStartedError from None

    def watch(self, flow_run_id: object) -> None:
        """Have this run marked as crashed if the command ends before it does."""
        assert self.process.stdin is not None
        print(flow_run_id, file=self.process.stdin, flush=True)


def start(home: Path) -> Embedded:
    """Returns at once. The port is already open, so early requests wait for the server."""
    auth_string, log_file = f"tapelab:{secrets.token_hex()}", home / "command-server.log"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")} | {
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_API_AUTH_STRING": auth_string,
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
        "PREFECT_SERVER_UI_ENABLED": "false",
        "PREFECT_SERVER_LOGGING_LEVEL": "ERROR",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "100",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": str(FLUSH_SECONDS),
        **{f"PREFECT_SERVER_SERVICES_{name}_ENABLED": "false" for name in UNUSED_SERVICES},
    }
    with socket.create_server(("127.0.0.1", 0)) as listener, log_file.open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
            pass_fds=[listener.fileno()],
            env=environment,
            cwd=home,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            text=True,
            start_new_session=True,  # after Ctrl-C the flow still has its last state to report
        )
        return Embedded(f"http://127.0.0.1:{listener.getsockname()[1]}/api", auth_string, log_file, process)


def _end_after_parent(server: Any, port: int) -> None:
    flow_runs = sys.stdin.read().split()
    user, _, password = os.environ["PREFECT_SERVER_API_AUTH_STRING"].partition(":")
    api = httpx.Client(base_url=f"http://127.0.0.1:{port}/api", auth=(user, password), trust_env=False, timeout=60)
    crashed = {"state": {"type": "CRASHED", "message": "Its command was killed."}, "force": True}

    def states(kind: str) -> dict[str, str]:
        runs = api.post(f"/{kind}/filter", json={"flow_runs": {"id": {"any_": flow_runs}}}).raise_for_status().json()
        return {run["id"]: run["state_type"] for run in runs}

    with suppress(httpx.HTTPError):
        # Task runs arrive as events, and a server that stops drops those that its recorder has not yet taken.
        recorded = None
        while flow_runs and recorded != (recorded := states("task_runs")):
            time.sleep(1.5 * FLUSH_SECONDS)
        for kind in ("task_runs", "flow_runs") if flow_runs else ():
            for run, state in states(kind).items():
                if state in ("PENDING", "RUNNING"):
                    api.post(f"/{kind}/{run}/set_state", json=crashed)
    server.should_exit = True


def _migrate(home: Path) -> None:
    """Migrating takes seconds, so it is done once for each version of Prefect, and by one process at a time."""
    from prefect.server.database import provide_database_interface

    database, migrated, version = home / DATABASE, home / f"{DATABASE}.version", metadata.version("prefect")
    with FileLock(home / "migration.lock"):
        if not (
            migrated.exists() and migrated.read_text() == version and database.exists() and database.stat().st_size
        ):
            asyncio.run(provide_database_interface().create_db())
            migrated.write_text(version)


def _serve(listener: socket.socket) -> None:
    gc.disable()  # collecting during these imports only slows them
    import uvicorn
    from prefect.server.api.server import create_app

    from tapelab.deployments.write_locks import take_write_locks

    take_write_locks()
    _migrate(Path(os.environ["PREFECT_HOME"]))
    server = uvicorn.Server(uvicorn.Config(create_app(ephemeral=True), log_level="error", timeout_graceful_shutdown=5))
    gc.freeze()
    gc.enable()
    threading.Thread(target=_end_after_parent, args=[server, listener.getsockname()[1]], daemon=True).start()
    server.run([listener])


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
