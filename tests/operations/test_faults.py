"""Whatever happens to a run, and wherever it runs, its tables are those of a plain, undisturbed one."""

import json
import os
import re
import sqlite3
import subprocess
from contextlib import ExitStack, closing

import psutil
import pytest
from distributed import Client
from upath import UPath

from tapelab.flows.catalogue import STUDIES
from tapelab.results import read_summary
from tests.operations.processes import PYTHON, answers, assert_same_tables, free_port, kill, running, until

pytestmark = pytest.mark.operations


class Study:
    """A study on its simulated input, and a plain run to compare with."""

    def __init__(self, name, folder):
        self.name, self.plain = name, folder / "plain"
        self.fields = STUDIES[name].simulate(STUDIES[name].simulation(), folder / "input")
        self.folder = folder
        assert self.run(folder / "store", self.plain).returncode == 0

    def command(self, store, out, **changed):
        config = out.with_suffix(".toml")
        config.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in (self.fields | changed).items()))
        return [*PYTHON, "tapelab", "run", self.name, "--config", str(config), "--store", str(store), "--out", str(out)]

    def run(self, store, out, env=None, **changed):
        command = self.command(store, out, **changed)
        return subprocess.run(command, env=os.environ | (env or {}), capture_output=True, text=True)

    def assert_as_plain(self, store, out, env=None, **changed):
        done = self.run(store, out, env, **changed)
        assert done.returncode == 0, done.stderr
        assert_same_tables(out, self.plain)


@pytest.fixture(scope="module")
def bellwether(tmp_path_factory):
    return Study("bellwether", tmp_path_factory.mktemp("bellwether"))


@pytest.fixture(scope="module")
def extrema(tmp_path_factory):
    return Study("extrema", tmp_path_factory.mktemp("extrema"))


def finished(store, step="*"):
    return {
        path: path.stat().st_mtime_ns for path in store.glob(f"cache/{step}/*/manifest.json") if path.stat().st_size
    }


def test_a_run_killed_in_ingest_search_and_influence_redoes_nothing_that_was_finished(bellwether, tmp_path):
    store, out, log = tmp_path / "store", tmp_path / "out", tmp_path / "log"
    moments = [
        lambda: len(finished(store, "readers.read_file")) >= 2,
        lambda: len(trials_finished(log)) >= 2,
        lambda: finished(store, "bellwether.score_trades"),
    ]
    done = {}
    for moment in moments:
        with running(bellwether.command(store, out), log) as process:
            until(moment, every=0.01)
            kill(process)
        assert not (out / "summary.json").exists()
        done = finished(store) | done
    with running(bellwether.command(store, out), log) as process:
        assert process.wait() == 0
    assert_same_tables(out, bellwether.plain)
    assert done.items() <= finished(store).items()
    assert len(trials_finished(log)) == len(set(trials_finished(log)))


def trials_finished(log):
    return re.findall(r"trial (\d+) of", log.read_text())


def test_a_killed_commands_run_is_marked_crashed(extrema, tmp_path, store_home):
    with running(extrema.command(tmp_path / "store", tmp_path / "out"), tmp_path / "log") as process:
        until(lambda: finished(tmp_path / "store"), every=0.01)
        (server,) = [one for one in psutil.Process(process.pid).children() if "embedded" in str(one.cmdline())]
        kill(process)
    assert not psutil.wait_procs([server], timeout=60)[1]
    with closing(sqlite3.connect(store_home / "prefect/prefect.db")) as history:
        assert history.execute("SELECT state_type FROM flow_run").fetchall() == [("CRASHED",)]
        assert {state for (state,) in history.execute("SELECT state_type FROM task_run")} <= {"COMPLETED", "CRASHED"}


def test_two_identical_runs_at_once(bellwether, tmp_path):
    outs = [tmp_path / "one", tmp_path / "other"]
    with ExitStack() as stack:
        runs = [
            stack.enter_context(running(bellwether.command(tmp_path / "store", out), tmp_path / "log")) for out in outs
        ]
        assert [run.wait() for run in runs] == [0, 0], (tmp_path / "log").read_text()
    for out in outs:
        assert_same_tables(out, bellwether.plain)


def test_a_full_disk_that_is_then_freed(extrema, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        full = extrema.run(disk, tmp_path / "out")
        assert full.returncode == 1
        assert "No space left" in full.stderr
        assert "Traceback" not in full.stderr
        done = finished(disk)
        subprocess.run(["mount", "-o", "remount,size=4g", disk], check=True)
        extrema.assert_as_plain(disk, tmp_path / "out")
        assert done
        assert done.items() <= finished(disk).items()
    finally:
        subprocess.run(["umount", disk], check=True)


def test_two_dask_workers_of_which_one_is_lost(extrema, tmp_path):
    address, store = f"tcp://127.0.0.1:{free_port()}", tmp_path / "store"
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    scheduler = [*PYTHON, "dask", "scheduler", "--port", address.rpartition(":")[2], *loopback]
    worker = [*PYTHON, "dask", "worker", address, "--nthreads", "1", "--no-nanny", *loopback]
    logs = [tmp_path / "lost.log", tmp_path / "kept.log"]
    with ExitStack() as stack:
        stack.enter_context(running(scheduler, tmp_path / "scheduler.log"))
        lost, _ = (stack.enter_context(running(worker, log, {"POLARS_MAX_THREADS": "1"})) for log in logs)
        until(lambda: all("Registered to" in log.read_text() for log in logs))
        command = extrema.command(store, tmp_path / "out")
        run = stack.enter_context(running(command, tmp_path / "run.log", {"TAPELAB_DASK_ADDRESS": address}))
        with Client(address) as client:

            def both_have_worked():
                return all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

            until(lambda: both_have_worked() or run.poll() is not None, every=0.05)
            assert both_have_worked()
        kill(lost)
        assert run.wait() == 0, (tmp_path / "run.log").read_text()
    assert_same_tables(tmp_path / "out", extrema.plain)


def test_inputs_and_store_on_s3(extrema, tmp_path):
    port, secret = free_port(), "a-secret-of-the-test"
    url = f"http://127.0.0.1:{port}"
    env = {"AWS_ENDPOINT_URL": url, "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": secret}
    with running([*PYTHON, "moto.server", "--host", "127.0.0.1", "--port", str(port)], tmp_path / "s3.log"):
        until(lambda: answers(url))
        bucket = UPath("s3://bucket/", endpoint_url=url, key="test", secret=secret)
        bucket.fs.mkdir("bucket")
        bucket.fs.put(str(extrema.folder / "input"), "bucket/input", recursive=True)
        ticks = [path.replace(str(extrema.folder), "s3://bucket") for path in extrema.fields["ticks"]]
        for _ in range(2):
            extrema.assert_as_plain("s3://bucket/store", tmp_path / "out", env, ticks=ticks)
    assert read_summary(tmp_path / "out").provenance.steps_run == 0
    assert all(secret.encode() not in path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file())
