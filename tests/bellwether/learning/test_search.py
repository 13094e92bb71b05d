import errno
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import optuna
import pytest
import sqlalchemy as sql
import torch

from tapelab.bellwether.attributes import PAPER_INPUTS
from tapelab.bellwether.learning import trial_storage, trials
from tapelab.bellwether.learning.architecture import PAPER, PER_TRADE, WEIGHTED_FLOW
from tapelab.bellwether.learning.model_file import read_card
from tapelab.bellwether.learning.search import search
from tapelab.bellwether.learning.settings import LearningOptions, SearchSettings
from tapelab.bellwether.learning.space import number_of
from tapelab.bellwether.learning.trial_storage import ARTIFACTS, URL_VARIABLE, open_storage
from tapelab.bellwether.report.network import network_section
from tapelab.errors import CacheLostError, InputError
from tapelab.schemas.bellwether_learning import Layers, Trials
from tests.bellwether.learning import toy

SHORT = SearchSettings(trials=4, max_epochs=1)
SETTINGS = SearchSettings(trials=6, max_epochs=5)
KILLED_IN_FOURTH_TRIAL = """
import os, signal, sys
from pathlib import Path
from tests.bellwether.learning.test_search import run_search, trials
report = trials.SearchWorker._report
def report_then_die(self, trial, epoch, loss):
    hopeless = report(self, trial, epoch, loss)
    return os.kill(os.getpid(), signal.SIGKILL) if (trial.number, epoch) == (3, 1) else hopeless
trials.SearchWorker._report = report_then_die
run_search(Path(sys.argv[1]))
"""


def run_search(workspace, settings=SETTINGS):
    workspace.mkdir(parents=True, exist_ok=True)
    return search(**toy.study(384, 128), settings=settings, seed=0, workspace=workspace)


def same(one, other):
    return one.trials.equals(other.trials) and (one.model, one.paper_model) == (other.model, other.paper_model)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return run_search(tmp_path_factory.mktemp("search"))


@pytest.fixture
def faults():
    """What to raise or call, once, after a trial's epoch."""
    return {}


@pytest.fixture
def epochs(monkeypatch, faults):
    """The trial and epoch of each that this process trains."""
    seen, report = [], trials.SearchWorker._report

    def note(self, trial, epoch, loss):
        seen.append((number_of(trial), epoch))
        fault = faults.pop(seen[-1], None)
        if isinstance(fault, BaseException):
            raise fault
        if fault:
            fault(self, trial)
        return report(self, trial, epoch, loss)

    monkeypatch.setattr(trials.SearchWorker, "_report", note)
    return seen


def test_the_search_starts_with_the_papers_network_prunes_and_keeps_the_best(undisturbed):
    history = Trials.validate(undisturbed.trials)
    assert read_card(undisturbed.paper_model).architecture == PAPER
    assert history["layers"].head(3).to_list() == [one.describe() for one in (PAPER, WEIGHTED_FLOW, PER_TRADE)]
    assert history["layers"].n_unique() == 6
    assert history.filter(state="pruned")["epochs"].max() < 5
    assert set(history["family"].tail(3)) == {history.head(3).sort("validation_loss")["family"][0]}
    best = history.filter(state="complete")["validation_loss"].min()
    assert history.filter("winner")["validation_loss"].item() == undisturbed.fit.validation_loss == best
    assert read_card(undisturbed.model).architecture == undisturbed.architecture
    assert (
        Layers.validate(undisturbed.layers).filter(network="winner")["parameters"].sum() == undisturbed.fit.parameters
    )


def test_only_the_papers_network_keeps_to_the_papers_inputs(undisturbed):
    assert set(read_card(undisturbed.paper_model).scaling.inputs) < set(PAPER_INPUTS)
    assert read_card(undisturbed.model).scaling.inputs[-2:] == ("side", "sweep")


def test_a_killed_search_goes_on_where_it_was_and_finds_the_same(undisturbed, epochs, tmp_path, monkeypatch):
    monkeypatch.setattr(trial_storage, "GRACE_SECONDS", 1)
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_FOURTH_TRIAL, tmp_path], cwd=Path(__file__).parents[3])
    assert killed.returncode == -signal.SIGKILL
    assert same(run_search(tmp_path), undisturbed)
    assert epochs[0] == (3, 1)


def test_faults_that_are_no_trials_own_stop_the_search_and_change_nothing(undisturbed, epochs, faults, tmp_path):
    faults[0, 1] = KeyboardInterrupt()
    faults[1, 2] = OSError(errno.ENOSPC, "No space left on device")
    faults[3, 0] = CacheLostError()
    faults[3, 1] = ConnectionError()
    faults[4, 1] = RuntimeError("a bug")
    faults[4, 2] = InputError()
    for fault in list(faults.values()):
        with pytest.raises(type(fault)):
            run_search(tmp_path)
    assert same(run_search(tmp_path), undisturbed)
    assert len(epochs) == undisturbed.trials["epochs"].sum() + 6


def test_a_worker_that_was_taken_for_dead_carries_on(undisturbed, epochs, faults, tmp_path):
    faults[2, 1] = lambda worker, trial: worker.study.tell(trial.number, state=optuna.trial.TrialState.FAIL)
    assert same(run_search(tmp_path), undisturbed)
    assert epochs.count((2, 1)) == 2


def test_a_trial_that_raises_is_recorded_as_failed_and_not_run_again(epochs, faults, tmp_path, caplog):
    faults[1, 0] = torch.OutOfMemoryError("CUDA out of memory")
    result = run_search(tmp_path, SHORT)
    history = Trials.validate(result.trials)
    assert history["state"].to_list() == ["complete", "failed", "complete", "complete"]
    assert history["layers", "validation_loss", "winner"].row(1) == (WEIGHTED_FLOW.describe(), None, False)
    assert history["family"][3] == history[[0, 2]].sort("validation_loss")["family"][0]
    assert "trial 2 of 4 (flow) failed: OutOfMemoryError: CUDA out of memory" in caplog.text
    assert network_section(result.trials, result.layers).items
    assert same(run_search(tmp_path, SHORT), result)
    assert len(epochs) == 4


def test_a_trial_that_diverges_is_recorded_as_failed(tmp_path, monkeypatch):
    train_network = trials.train_network

    def diverging_flow(architecture, *others):
        rate = 1e30 if architecture.family == "flow" else architecture.learning_rate
        return train_network(replace(architecture, learning_rate=rate), *others)

    monkeypatch.setattr(trials, "train_network", diverging_flow)
    assert run_search(tmp_path, SHORT).trials["state"][1] == "failed"


@pytest.mark.parametrize(("number", "message"), [(0, "the paper's network"), (1, "no trial")])
def test_a_search_with_no_usable_trial_says_why_and_starts_afresh_next_time(number, message, epochs, faults, tmp_path):
    settings = SearchSettings(trials=2, max_epochs=1, families=("flow",))
    faults[number, 0] = torch.OutOfMemoryError("CUDA out of memory")
    with pytest.raises(InputError, match=f"{message}.*CUDA out of memory"):
        run_search(tmp_path, settings)
    assert run_search(tmp_path, settings).trials["state"].to_list() == ["complete"] * 2


@pytest.mark.parametrize("name", ["search.sqlite3", "shards/train/0.safetensors"])
def test_a_damaged_workspace_is_made_again(name, epochs, faults, tmp_path):
    faults[1, 0] = ConnectionError()
    with pytest.raises(ConnectionError):
        run_search(tmp_path, SHORT)
    (tmp_path / name).write_bytes(bytes(5000))
    with pytest.raises(CacheLostError):
        run_search(tmp_path, SHORT)
    assert run_search(tmp_path, SHORT).trials["state"].to_list() == ["complete"] * 4


def test_two_runs_at_once_share_the_trials_and_find_the_same(undisturbed, epochs, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        assert all(same(one, undisturbed) for one in pool.map(run_search, [tmp_path] * 2))
    assert len(epochs) == undisturbed.trials["epochs"].sum()


def test_worker_processes_share_a_search_of_one_family(tmp_path):
    result = run_search(tmp_path, SearchSettings(trials=4, max_epochs=2, families=("sequence",), workers=2))
    assert result.trials["family"].to_list() == ["grid", "sequence", "sequence", "sequence"]
    assert result.architecture.family == "sequence"


def test_machines_with_no_common_folder_share_a_search_through_postgresql(
    undisturbed, epochs, postgresql, tmp_path, monkeypatch
):
    monkeypatch.setenv(URL_VARIABLE, postgresql)
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(run_search, [tmp_path / machine / "key" / "workspace" for machine in "ab"]))
    assert all(same(one, undisturbed) for one in results)
    assert len(epochs) == undisturbed.trials["epochs"].sum()
    assert not list(tmp_path.rglob("*.sqlite3"))
    with open_storage(tmp_path, "any") as storage, storage.engine.connect() as connection:
        assert optuna.get_all_study_names(storage.trials) == []
        assert connection.scalar(sql.select(sql.func.count()).select_from(ARTIFACTS)) == 0


def test_only_our_old_and_unused_searches_are_deleted_from_postgresql(postgresql, tmp_path, monkeypatch):
    monkeypatch.setenv(URL_VARIABLE, postgresql)
    abandoned, in_use, recent = (f"bellwether-{digit * 32}" for digit in "012")
    with open_storage(tmp_path, in_use) as storage, storage.in_use():
        for name, days in {abandoned: 31, in_use: 31, recent: 29, "bellwether-by-hand": 31}.items():
            trial = optuna.create_trial(value=1)
            trial.datetime_start = datetime.now() - timedelta(days=days)
            optuna.create_study(storage=storage.trials, study_name=name).add_trial(trial)
        storage.delete_abandoned()
        assert set(optuna.get_all_study_names(storage.trials)) == {in_use, recent, "bellwether-by-hand"}


@pytest.mark.parametrize("url", ["hunter2", "mysql://me:hunter2@/db", "postgresql://me:hunter2@/db?host={folder}"])
def test_a_bad_database_url_is_refused_without_showing_it(url, tmp_path, monkeypatch):
    monkeypatch.setenv(URL_VARIABLE, url.format(folder=tmp_path))
    with pytest.raises(InputError, match=URL_VARIABLE) as refusal:
        run_search(tmp_path)
    assert "hunter2" not in str(refusal.value)
    assert refusal.value.__suppress_context__


def test_options_override_their_preset():
    assert LearningOptions().search_settings("quick") == SearchSettings()
    paper = LearningOptions(trials=9, families=["sequence"]).search_settings("paper")
    assert (paper.trials, paper.max_epochs, paper.families) == (9, 50, ("sequence",))
