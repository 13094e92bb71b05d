"""docker-compose.yml with no Docker engine: its own commands and settings, as processes on loopback."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import httpx
import psycopg
import pytest

from tests.operations.processes import Api, free_port, running, until

POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
SECRETS = {"TAPELAB_PASSWORD": "forTheUi", "TAPELAB_DATABASE_PASSWORD": "forTheDatabases"}

pytestmark = [
    pytest.mark.operations,
    pytest.mark.skipif(not shutil.which("docker-compose"), reason="docker-compose is not on PATH"),
]


def compose(secrets):
    command = ["docker-compose", "--env-file", os.devnull, "--profile", "*", "config", "--format", "json"]
    root = Path(__file__).parents[2]
    return subprocess.run(command, env=os.environ | secrets, cwd=root, capture_output=True, text=True)


def test_there_is_no_default_password_and_no_port_beyond_loopback():
    for missing in SECRETS:
        assert missing in compose(SECRETS | {missing: ""}).stderr
    services = json.loads(compose(SECRETS).stdout)["services"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    assert [name for name, service in services.items() if "build" in service] == ["server"]
    assert services["gpu-worker"]["deploy"]["resources"]["reservations"]["devices"][0]["driver"] == "nvidia"


@pytest.mark.skipif(not (POSTGRES and shutil.which("redis-server")), reason="PostgreSQL or Redis is not installed")
def test_the_services_run_a_study_on_postgresql_and_redis(tmp_path):
    ports = {port: str(free_port()) for port in ("5432", "6379", "4200", "4201")}
    text = compose(SECRETS).stdout
    for host in ("postgres", "redis", "server"):
        text = text.replace(f"@{host}:", "@127.0.0.1:").replace(f"//{host}:", "//127.0.0.1:")
    for port, free in ports.items():
        text = text.replace(f":{port}", f":{free}").replace(f'"{port}"', f'"{free}"')
    config = json.loads(text.replace("0.0.0.0", "127.0.0.1"))
    password = SECRETS["TAPELAB_DATABASE_PASSWORD"]

    with ExitStack() as stack:

        def start(name, *more):
            service, health_port = config["services"][name], str(free_port())
            env = service.get("environment", {}) | {
                "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
                "PREFECT_HOME": str(tmp_path / name),
                "PREFECT_WORKER_WEBSERVER_HOST": "127.0.0.1",
                "PREFECT_WORKER_WEBSERVER_PORT": health_port,
            }
            process = stack.enter_context(running([*service["command"], *more], tmp_path / f"{name}.log", env))
            kind, *check = service.get("healthcheck", {"test": ["CMD", "true"]})["test"]
            check = [word.replace("8080", health_port).replace("cli", f"cli -p {ports['6379']}") for word in check]
            options = {"shell": kind == "CMD-SHELL", "env": os.environ | env, "capture_output": True}
            until(lambda: subprocess.run(check, **options).returncode == 0, 180, every=2)
            return process

        database = start_postgres(stack, ports["5432"], password, tmp_path / "postgres.log")
        with psycopg.connect(f"{database}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {config['services']['postgres']['environment']['POSTGRES_DB']}")
            connection.execute(config["configs"]["optuna-database"]["content"])
        start("redis", "--bind", "127.0.0.1", "--port", ports["6379"], "--dir", str(tmp_path))
        start("server")
        start("services")
        assert start("deploy").wait() == 0
        for name in ("cpu-worker", "gpu-stand-in", "reports"):
            start(name)

        api = Api(f"http://127.0.0.1:{ports['4200']}/api", ("tapelab", SECRETS["TAPELAB_PASSWORD"]))
        assert httpx.post(f"{api.url}/flows/filter", trust_env=False).status_code == 401
        run = api.start("bellwether/study")
        assert (state := api.ended(run))["type"] == "COMPLETED", state["message"]
        assert api.tasks(run), "the services record task runs, through Redis"
        report = httpx.get(f"http://127.0.0.1:{ports['4201']}/{run}/report.html", trust_env=False).text
        assert "Simulated input" in report
        overview = f"http://127.0.0.1:{ports['4201']}/"
        assert httpx.get(overview, trust_env=False).status_code == 401
        front = httpx.get(overview, trust_env=False, auth=api.http.auth, timeout=120).text
        assert f"{run}/report.html" in front
        assert "Set up a market" in front, "the cpu worker has told the store of the deployments"
        with psycopg.connect(f"{database}/optuna") as connection:
            # A finished search deletes its trials, but their numbers stay used.
            assert connection.execute("SELECT last_value FROM trials_trial_id_seq").fetchone()[0] > 1
        shown = [report, front, json.dumps([api.children(run), api("POST", "/logs/filter", {})])]
        shown += [log.read_text() for log in tmp_path.glob("*.log")]
        assert not [secret for secret in SECRETS.values() if any(secret in text for text in shown)]


def start_postgres(stack, port, password, log):
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    (folder / "password").write_text(password)
    user = {"user": "nobody", "cwd": folder} if os.geteuid() == 0 else {}  # PostgreSQL refuses root
    if user:
        shutil.chown(folder, "nobody")
    login = ["--username=tapelab", f"--pwfile={folder}/password", "--auth=scram-sha-256"]
    subprocess.run([POSTGRES / "initdb", folder / "data", *login], check=True, capture_output=True, **user)
    server = [POSTGRES / "postgres", "-D", folder / "data", "-h", "127.0.0.1", "-p", port, "-k", folder]
    stack.enter_context(running(server, log, **user))
    until(lambda: subprocess.run([POSTGRES / "pg_isready", "-qh", "127.0.0.1", "-p", port]).returncode == 0)
    return f"postgresql://tapelab:{password}@127.0.0.1:{port}"
