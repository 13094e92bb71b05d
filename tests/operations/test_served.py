"""`tapelab serve`, used as data engineers use it."""

import json
import os
import re
import subprocess
import threading
import uuid
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import psutil
import pytest

from tapelab.flows.catalogue import STUDIES
from tests.operations.processes import PYTHON, Serve, kill, running, until

pytestmark = pytest.mark.operations


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    home = tmp_path_factory.mktemp("served")
    # A user's own `flows` and `tasks` must not get in the way.
    (home / "flows").mkdir()
    (home / "tasks.py").write_text("raise SystemExit('the wrong tasks')")
    with Serve(home) as serve:
        serve.api.env = serve.env | {"PREFECT_API_URL": serve.api.url}
        yield serve.api
        ours = {part.pid for part in psutil.Process(serve.process.pid).children(recursive=True)}
        listening = {one.laddr.ip for one in psutil.net_connections() if one.pid in ours and one.status == "LISTEN"}
        serve.interrupt()
        assert listening == {"127.0.0.1"}


def call(api, *command):
    done = subprocess.run([*PYTHON, *command], env=os.environ | api.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_deployment(api, name):
    run = re.search(r"UUID: (\S+)", call(api, "prefect", "deployment", "run", name))[1]
    state = api.ended(run)
    assert state["type"] == "COMPLETED", state["message"]
    return run


@contextmanager
def moved_to_a_new_pool(api, name):
    deployment, pool = api.deployment(name), f"pool-{uuid.uuid4().hex}"
    template = api("GET", "/work_pools/cpu")["base_job_template"]
    api("POST", "/work_pools/", {"name": pool, "type": "process", "base_job_template": template})
    api("PATCH", f"/deployments/{deployment['id']}", {"work_pool_name": pool})
    yield pool
    api("PATCH", f"/deployments/{deployment['id']}", {"work_pool_name": deployment["work_pool_name"]})


def running_child(api, run):
    return until(lambda: [child for child in api.children(run) if child["state_type"] == "RUNNING"])[0]["id"]


@pytest.mark.parametrize("study", STUDIES)
def test_a_study_and_its_scoring_complete_with_nothing_filled_in(api, study):
    for flow in ("study", "score"):
        run = run_deployment(api, f"{study}/{flow}")
        ((key, card),) = api.artifacts(run).items()
        assert key == f"{study}-{flow}-verdict"
        assert "Simulated input" in card
        assert "Simulated input" in httpx.get(re.search(r"report\]\((.+?)\)", card)[1]).text
        assert api.state(run)["message"].startswith("Simulated input.")

        assert api("GET", f"/flow_runs/{run}")["work_pool_name"] == "cpu"
        children = api.children(run)
        assert all(child["work_pool_name"] == "gpu" and study == "bellwether" for child in children)
        assert len(children) == (study == "bellwether")


def test_all_three_run_together(api):
    run = run_deployment(api, "all/study")
    assert [child["state_type"] for child in api.children(run)] == ["COMPLETED"] * 3
    assert all(f"{study}: Simulated input." in api.artifacts(run)["all-study"] for study in STUDIES)


def test_a_schedule_fires_for_its_day_and_survives_a_second_deploy(api, tmp_path):
    retrain = api.deployment("chain/retrain")
    assert [schedule["active"] for schedule in retrain["schedules"]] == [False]
    due = datetime.now(UTC) + timedelta(seconds=30)
    day = (due - timedelta(1)).date()
    rows = [f"{day - timedelta(n)},10,12,9,{10 + n % 3},5" for n in range(20)]
    (tmp_path / f"{day}.csv").write_text("\n".join(["date,open,high,low,close,volume", *rows]))
    parameters = {"prices": [str(tmp_path / "{date}.csv")], "out": str(tmp_path / "out-{date}")}
    api("PATCH", f"/deployments/{retrain['id']}", {"parameters": parameters})
    daily = {"schedule": {"interval": 86400, "anchor_date": due.isoformat()}, "active": True}
    api("PATCH", f"/deployments/{retrain['id']}/schedules/{retrain['schedules'][0]['id']}", daily)
    api("POST", f"/deployments/{retrain['id']}/schedule", {"start_time": (due - timedelta(minutes=1)).isoformat()})
    call(api, "tapelab", "deploy")
    after = api.deployment("chain/retrain")
    assert (after["parameters"], after["schedules"][0]["active"]) == (parameters, True)

    summary = tmp_path / f"out-{day}/summary.json"
    until(summary.exists)
    assert json.loads(summary.read_text())["provenance"]["parameters"]["end"] == str(day)


def test_with_no_gpu_worker_the_run_fails_and_says_what_to_start(api):
    with moved_to_a_new_pool(api, "gpu-steps/run") as pool:
        run = api.start("bellwether/study", {"seed": 1}, job_variables={"env": {"TAPELAB_WORKER_WAIT_SECONDS": "5"}})
        state = api.ended(run)
    assert state["type"] == "FAILED"
    assert f"prefect worker start --pool {pool}" in state["message"]
    assert [child["state_type"] for child in api.children(run)] == ["CANCELLED"]


@pytest.mark.parametrize(("cancelled", "parent_ends"), [("parent", "CANCELLED"), ("child", "FAILED")])
def test_cancelling_either_run_stops_both(api, cancelled, parent_ends):
    run = api.start("bellwether/study", {"seed": 2, "trials": 500})
    child = running_child(api, run)
    api("POST", f"/flow_runs/{run if cancelled == 'parent' else child}/set_state", {"state": {"type": "CANCELLING"}})
    assert api.ended(run)["type"] == parent_ends
    # A signal that lands in a library's Rust code makes the child crash first, and its worker then cancels it.
    until(lambda: api.state(child)["type"] == "CANCELLED", 120)
    process = int(api("GET", f"/flow_runs/{child}")["infrastructure_pid"].rpartition(":")[2])
    until(lambda: not psutil.pid_exists(process), 60)


def test_a_dead_workers_run_is_marked_crashed_which_fails_its_parent_and_notifies(api, tmp_path):
    heard = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as hook, moved_to_a_new_pool(api, "gpu-steps/run") as pool:
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        kind = api("GET", "/block_types/slug/custom-webhook")["id"]
        schema = api("POST", "/block_schemas/filter", {"block_schemas": {"block_type_id": {"any_": [kind]}}})[0]["id"]
        data = {"name": "hook", "url": f"http://127.0.0.1:{hook.server_port}", "json_data": {"text": "{{subject}}"}}
        api(
            "POST",
            "/block_documents/",
            {"name": "hook", "block_type_id": kind, "block_schema_id": schema, "data": data},
        )
        call(api, "tapelab", "deploy", "--notify", "custom-webhook/hook")

        command = [*PYTHON, "prefect", "worker", "start", "--pool", pool, "--install-policy", "never"]
        with running(command, tmp_path / "worker.log", api.env) as worker:
            run = api.start("bellwether/study", {"seed": 3, "trials": 500})
            child = running_child(api, run)
            until(lambda: api("POST", "/logs/filter", {"logs": {"flow_run_id": {"any_": [child]}}})[3:])
            for process in [psutil.Process(worker.pid), *psutil.Process(worker.pid).children(recursive=True)]:
                process.kill()
            kill(worker)
        assert (api.ended(child)["type"], api.ended(run)["type"]) == ("CRASHED", "FAILED")
        until(lambda: any("bellwether is Failed" in message for message in heard), 60)
        hook.shutdown()
