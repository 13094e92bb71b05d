"""What `tapelab serve` shows of runs, through the API that its pages use."""

import json
import os
import subprocess
from collections import Counter
from typing import NamedTuple

import networkx
import pytest

import tapelab
from tapelab.flows.catalogue import STUDIES
from tapelab.results import read_summary
from tests.operations.processes import PYTHON, Api, free_port, running, until

SIMULATIONS = {
    "bellwether": dict(symbols=1, days=5, windows=14),
    "extrema": dict(contracts=2, days=3, ticks_per_day=8000),
    "chain": dict(days=70, transactions_per_day=20),
}
OPTIONS = {
    "bellwether": dict(trials=2, max_epochs=1, training_seeds=2, families=["flow"], window_sizes=[289]),
    "extrema": dict(rebound_sizes=[5], min_examples=20),
    "chain": dict(seeds=1),
}
# A step of both flows, and all that it takes results from.
KNOWN_EDGES = {
    "bellwether": ("Measure accuracy", {"Score trades"}),
    "extrema": ("Build day ticks", {"Read file: ticks"}),
    "chain": ("Join indicators", {"Read file: prices", "Read file: social", "Tabulate network"}),
}
OWN_WORK = {"Open saved model", "Add to the record", "Write the run folder"}


class Desk(NamedTuple):
    api: Api
    home: object
    inputs: dict

    def latest_run(self):
        query = {
            "flow_runs": {"parent_task_run_id": {"is_null_": True}},
            "sort": "EXPECTED_START_TIME_DESC",
            "limit": 1,
        }
        return self.api("POST", "/flow_runs/filter", query)[0]["id"]

    def graph(self, run):
        """Task runs reach the server as events, a moment after they end."""

        def whole():
            tasks = self.api.tasks(run)
            ended = all(task["state_type"] == "COMPLETED" for task in tasks)
            return ended and "Write the run folder" in [task["name"] for task in tasks] and tasks

        tasks = {task["id"]: task for task in until(whole, 60)}
        graph = networkx.DiGraph()
        for key, node in self.api("GET", f"/flow_runs/{run}/graph-v2")["nodes"]:
            graph.add_node(key, title=node["label"].partition(" × ")[0], task=tasks.get(key))
            graph.add_edges_from((parent["id"], key) for parent in node["parents"])
        return graph


def command(home, verb, study, **fields):
    config = home / "config.toml"
    config.write_text("".join(f"{name} = {json.dumps(value)}\n" for name, value in fields.items()))
    words = [*PYTHON, "tapelab", verb, study, "--config", str(config)]
    done = subprocess.run(words, env=os.environ | {"TAPELAB_HOME": str(home)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def edges(graph):
    return Counter((graph.nodes[one]["title"], graph.nodes[other]["title"]) for one, other in graph.edges)


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """A server that starts only after one command has run, on a history that was found damaged."""
    home, port = tmp_path_factory.mktemp("desk"), free_port()
    inputs = {study: tapelab.simulate(study, home / f"{study}-input", **SIMULATIONS[study]) for study in STUDIES}
    (home / "prefect").mkdir()
    (home / "prefect/prefect.db").write_bytes(b"SQLite format 3\0" + bytes(range(200)))
    command(home, "run", "chain", prices=inputs["chain"]["prices"], end="2018-01-20", out=str(home / "early"))
    log = home / "serve.log"
    with running([*PYTHON, "tapelab", "serve", "--port", str(port)], log, {"TAPELAB_HOME": str(home)}) as process:
        until(lambda: "UI is at" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield Desk(Api(f"http://127.0.0.1:{port}/api"), home, inputs)


def test_a_command_that_ran_with_no_server_is_in_the_history(desk):
    (run,) = desk.api("POST", "/flow_runs/filter", {"sort": "EXPECTED_START_TIME_ASC", "limit": 1})
    assert (run["state_type"], run["parameters"]["params"]["out"]) == ("COMPLETED", str(desk.home / "early"))
    assert networkx.is_weakly_connected(desk.graph(run["id"]))
    assert "chain-study-verdict" in desk.api.artifacts(run["id"])
    assert list(desk.home.glob("prefect/damaged-*-prefect.db"))


@pytest.mark.parametrize("study", STUDIES)
def test_the_graph_is_connected_by_its_data_and_a_rerun_shows_the_same_nodes_as_cached(desk, study):
    model, scores = str(desk.home / study), str(desk.home / f"{study}-scores")
    scoring = {"resume": False} if study == "extrema" else {}
    for verb, fields in (
        ("run", OPTIONS[study] | {"out": model}),
        ("score", scoring | {"model": model, "out": scores}),
    ):
        graphs = []
        for _ in range(2):
            command(desk.home, verb, study, **desk.inputs[study], **fields)
            graphs.append(desk.graph(desk.latest_run()))
        first, again = graphs
        assert networkx.is_weakly_connected(first)
        assert networkx.is_directed_acyclic_graph(first)
        ends = {first.nodes[key]["title"] for key in first if not first.out_degree(key)}
        assert ends - {"Take checkpoint"} == {"Write the run folder"}  # a checkpoint is for the next scoring
        assert edges(again) == edges(first)
        title, makers = KNOWN_EDGES[study]
        assert {one for one, other in edges(first) if other == title} == makers

        steps = read_summary(fields["out"]).provenance.steps
        tasks = [node["task"] for node in again.nodes.values() if node["title"] not in OWN_WORK]
        # A fan-out is one node. extrema uses many of its steps once for each of its two strategies.
        assert len(steps) <= len(tasks) <= (2 * len(steps) if study == "extrema" else len(steps) + 8)
        assert {task["state"]["name"] for task in tasks} == {"Cached"}
        reused = [int(task["state"]["message"].removeprefix("0 done, ").removesuffix(" reused")) for task in tasks]
        assert sum(reused) == sum(counts["cached"] for counts in steps.values())


def test_a_deployed_runs_gpu_steps_all_go_to_one_child_on_the_gpu_pool(desk):
    out = desk.home / "deployed"
    parameters = desk.inputs["bellwether"] | OPTIONS["bellwether"] | {"seed": 1, "out": str(out)}
    run = desk.api.start("bellwether/study", parameters)
    state = desk.api.ended(run)
    assert state["type"] == "COMPLETED", state["message"]
    (child,) = desk.api.children(run)
    assert (child["work_pool_name"], desk.api.ended(child["id"])["type"]) == ("gpu", "COMPLETED")

    def steps_logged_by(flow_run):
        logs = desk.api("POST", "/logs/filter", {"logs": {"flow_run_id": {"any_": [flow_run]}}})
        return {line["message"].partition(":")[0] for line in logs}

    on_gpu = {f"bellwether.{name}" for name in ("search", "train", "score_trades", "shuffle_traits")}
    until(lambda: on_gpu <= steps_logged_by(child["id"]), 60)
    assert "bellwether.regress_influence" in steps_logged_by(run) - steps_logged_by(child["id"])
    assert not on_gpu & steps_logged_by(run)
    assert networkx.is_weakly_connected(desk.graph(run))
    assert read_summary(out).provenance.steps["bellwether.search"] == {"run": 1, "cached": 0}

    rerun = desk.api.start("bellwether/study", parameters)
    assert (desk.api.ended(rerun)["type"], desk.api.children(rerun)) == ("COMPLETED", [])
