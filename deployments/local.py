"""A Prefect server, a worker for each pool and the reports, on this machine's loopback."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from tapelab.deployments import history
from tapelab.deployments.reports import prefect_access, report_server
from tapelab.deployments.server import answers
from tapelab.errors import InputError
from tapelab.progress import log
from tapelab.store.files import Store

HOST = "127.0.0.1"
START_SECONDS = 300
STOP_SECONDS = 30


def serve(port: int) -> None:
    """Until Ctrl-C or SIGTERM, or until one of the parts ends. The reports are on the next port."""
    store, started = Store(), datetime.now(UTC)
    store.open()
    home = history.open_history(store, read_whole=True)
    api = f"http://{HOST}:{port}/api"
    for name in ("PREFECT_API_KEY", "PREFECT_PROFILE"):
        os.environ.pop(name, None)
    os.environ |= {
        "PREFECT_HOME": str(home),
        "PREFECT_API_URL": api,
        "PREFECT_UI_URL": f"http://{HOST}:{port}",
        "PREFECT_WORKER_QUERY_SECONDS": "2",
        # Otherwise any web page open on this machine could start runs.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": f"http://{HOST}:{port},http://localhost:{port}",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "TAPELAB_HOME": store.root,
        "TAPELAB_ONE_MACHINE": "1",
        "TAPELAB_REPORTS_URL": f"http://{HOST}:{port + 1}",
    }
    for one in (port, port + 1):
        _require_free(one)
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as running:
        log.info("starting Prefect; its database and logs are in %s", home)
        command = ["tapelab.deployments.write_locks", "server", "start", "--host", HOST, "--port", str(port)]
        parts = {"server": running.enter_context(_process(command, home / "server.log"))}
        # Prefect reads the environment as it is imported, which takes about as long as its server needs to start.
        from tapelab.deployments import status
        from tapelab.deployments.interrupted import requeue
        from tapelab.deployments.register import POOLS, register
        from tapelab.engine.gpu_pool import missing_gpu

        deadline = time.monotonic() + START_SECONDS
        while not answers(api):
            _require_alive(parts, home)
            if time.monotonic() > deadline:
                raise OSError(f"the server did not start within {START_SECONDS} s; see {home / 'server.log'}")
        register()
        requeue(since=started)  # what a killed `serve` or a power cut left

        workers = running.enter_context(ExitStack())
        for pool in reversed(POOLS):  # the cpu worker stops first, so that no run fails for its child's end
            worker = _process(["tapelab", "worker", pool], home / f"{pool}-worker.log")
            parts[f"{pool}-worker"] = workers.enter_context(worker)

        @running.callback
        def stop_workers() -> None:
            stopping = datetime.now(UTC)
            workers.close()
            if answers(api):
                requeue(since=stopping)

        # Until the cpu worker has told the store of the deployments, the overview has no buttons.
        while not any(worker.pool == "cpu" and worker.seen > started for worker in status.read(store)):
            _require_alive(parts, home)
            if time.monotonic() > deadline:
                raise OSError(f"the cpu worker did not start within {START_SECONDS} s; see {home / 'cpu-worker.log'}")
        reports = running.enter_context(report_server(store, HOST, port + 1, *prefect_access()))
        threading.Thread(target=reports.serve_forever, daemon=True).start()
        running.callback(reports.shutdown)
        (home / history.REPORTS_FILE).write_text(os.environ["TAPELAB_REPORTS_URL"])
        running.callback((home / history.REPORTS_FILE).unlink, missing_ok=True)
        if notice := missing_gpu():
            log.info("%s", notice)
        print(f"The overview is at http://{HOST}:{port + 1}\nThe Prefect UI is at http://{HOST}:{port}")
        print(f"For other terminals: export PREFECT_API_URL={api}", flush=True)
        while True:
            _require_alive(parts, home)
    log.info("stopped")


@contextmanager
def _process(command: list[str], output: Path) -> Iterator[subprocess.Popen]:
    """In a group of its own, so that Ctrl-C stops the workers before their server, and leaves no child behind."""
    with output.open("ab") as file:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", *command],
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
            process.wait(STOP_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise InputError(
            f"port {port} cannot be used ({os.strerror(error.errno or 0)}); give another --port"
        ) from error


def _require_alive(parts: dict[str, subprocess.Popen], home: Path) -> None:
    time.sleep(0.5)
    for name, process in parts.items():
        if process.poll() is not None:
            raise OSError(f"the {name} ended with status {process.returncode}; see {home / name}.log")
