"""A Prefect server for one command, when none is configured.

Prefect's own temporary server shares one database between commands, starts only once the client has been imported, and
outlives a killed command. This one has a database of its own, starts alongside the command, and ends with it.
"""

import asyncio
import gc
import os
import secrets
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Embedded:
    api_url: str
    auth_string: str
    folder: str
    process: subprocess.Popen  # it ends when its standard input closes, as it does however this process ends


def start(workspace: Path) -> Embedded:
    """Returns at once. The port is already open, so early requests wait for the server.

    `workspace` keeps an empty database from command to command, since migrating one takes seconds.
    """
    folder, auth_string = tempfile.mkdtemp(prefix="tapelab-"), f"tapelab:{secrets.token_hex()}"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")} | {
        "PREFECT_HOME": folder,
        "PREFECT_SERVER_API_AUTH_STRING": auth_string,
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
        "PREFECT_SERVER_UI_ENABLED": "false",
        "PREFECT_SERVER_LOGGING_LEVEL": "CRITICAL",
    }
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno()), str(workspace)],
            pass_fds=[listener.fileno()],
            env=environment,
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,  # after Ctrl-C the flow still has its last state to report
        )
        return Embedded(f"http://127.0.0.1:{listener.getsockname()[1]}/api", auth_string, folder, process)


def _end_with_parent(folder: str) -> None:
    sys.stdin.read()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _lay_database(database: Path, workspace: Path) -> None:
    empty = workspace / "empty.db"
    if empty.exists():
        shutil.copyfile(empty, database)
        return
    from prefect.server.database import provide_database_interface

    asyncio.run(provide_database_interface().create_db())
    whole = workspace / f"{secrets.token_hex()}.part"
    with closing(sqlite3.connect(database)) as migrated, suppress(sqlite3.OperationalError, OSError):  # a full disk
        migrated.execute("VACUUM INTO ?", [str(whole)])
        whole.replace(empty)


def _serve(listener: socket.socket, workspace: Path) -> None:
    gc.disable()  # collecting during these imports only slows them
    import uvicorn
    from prefect.server.api.server import create_app

    _lay_database(Path(os.environ["PREFECT_HOME"], "prefect.db"), workspace)
    app = create_app(ephemeral=True, webserver_only=True)
    gc.freeze()
    gc.enable()
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, args=[os.environ["PREFECT_HOME"]], daemon=True).start()
    _serve(socket.socket(fileno=int(sys.argv[1])), Path(sys.argv[2]))
