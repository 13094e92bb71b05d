"""Real processes on loopback, for the tests of operations."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import httpx
import polars as pl
import psutil
from polars.testing import assert_frame_equal

from tapelab.results import scan_table

PYTHON = [sys.executable, "-P", "-m"]


def free_port():
    """One whose next is free too."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", 0)) as first:
            port = first.getsockname()[1]
            socket.create_server(("127.0.0.1", port + 1)).close()
            return port


def until(condition, seconds=600, every=0.5):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(every)
    return found


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success


@contextmanager
def running(command, log, env=None, **options):
    with log.open("a") as file:
        process = subprocess.Popen(
            command, env=os.environ | (env or {}), stdout=file, stderr=file, start_new_session=True, **options
        )
    try:
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(90)
        kill(process)


def kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def assert_same_tables(one, other):
    names = sorted(path.stem for path in (one / "tables").glob("*.parquet"))
    assert len(names) > 5
    assert names == sorted(path.stem for path in (other / "tables").glob("*.parquet"))
    for name in names:
        left, right = (scan_table(run, name).drop(pl.selectors.contains("seconds")).collect() for run in (one, other))
        assert_frame_equal(left, right, check_exact=True)


class Api:
    """The few calls of Prefect's REST API that the tests make."""

    def __init__(self, url, auth=None):
        self.url = url
        self.http = httpx.Client(base_url=url, auth=auth, trust_env=False, timeout=60)

    def __call__(self, method, path, body=None):
        reply = self.http.request(method, path, json=body)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def deployment(self, name):
        return self("GET", f"/deployments/name/{name}")

    def start(self, name, parameters=None, **more):
        body = {"parameters": parameters or {}, **more}
        return self("POST", f"/deployments/{self.deployment(name)['id']}/create_flow_run", body)["id"]

    def state(self, run):
        return self("GET", f"/flow_runs/{run}")["state"]

    def ended(self, run):
        final = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")
        return until(lambda: (state := self.state(run))["type"] in final and state)

    def children(self, run):
        return self("POST", "/flow_runs/filter", {"flow_runs": {"parent_flow_run_id": {"any_": [run]}}})

    def tasks(self, run):
        return self("POST", "/task_runs/filter", {"flow_runs": {"id": {"any_": [run]}}})

    def artifacts(self, run):
        cards = self("POST", "/artifacts/filter", {"artifacts": {"flow_run_id": {"any_": [run]}}})
        return {card["key"]: f"{card['description']}\n\n{card['data']}" for card in cards}


class Serve:
    """`tapelab serve` on a store, which a test may stop and start again."""

    def __init__(self, home, env=None):
        self.home, self.port, self.log = home, free_port(), home / "serve.log"
        self.ui, self.overview = f"http://127.0.0.1:{self.port}", f"http://127.0.0.1:{self.port + 1}"
        self.api, self.env = Api(f"{self.ui}/api"), {"TAPELAB_HOME": str(home)} | (env or {})
        self._running = ExitStack()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._running.close()

    def start(self):
        self.log.write_text("")
        command = [*PYTHON, "tapelab", "serve", "--port", str(self.port)]
        self.process = self._running.enter_context(running(command, self.log, self.env, cwd=self.home))
        until(lambda: f"UI is at {self.ui}" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    def interrupt(self):
        """Press Ctrl-C, which must leave no process behind."""
        parts = psutil.Process(self.process.pid).children(recursive=True)
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(180) == 0
        assert not psutil.wait_procs(parts, timeout=10)[1]
        assert "Traceback" not in self.log.read_text()
