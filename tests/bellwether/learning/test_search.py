import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tapelab.bellwether.attributes import PAPER_INPUTS
from tapelab.bellwether.learning import trials
from tapelab.bellwether.learning.architecture import PAPER, PER_TRADE, WEIGHTED_FLOW
from tapelab.bellwether.learning.ledger import URL_VARIABLE
from tapelab.bellwether.learning.model_file import read_card
from tapelab.bellwether.learning.search import search
from tapelab.bellwether.learning.settings import LearningOptions, SearchSettings
from tapelab.errors import InputError
from tapelab.schemas.bellwether_learning import Layers, Trials
from tests.bellwether.learning import toy

SETTINGS = SearchSettings(trials=6, max_epochs=5)
KILLED_IN_FOURTH_TRIAL = """
import os, signal, sys
from pathlib import Path
from tests.bellwether.learning.test_search import run_search, trials
report = trials.Pruning.__call__
def report_then_die(self, epoch, loss):
    hopeless = report(self, epoch, loss)
    return os.kill(os.getpid(), signal.SIGKILL) if (self.number, epoch) == (3, 1) else hopeless
trials.Pruning.__call__ = report_then_die
run_search(Path(sys.argv[1]))
"""


def run_search(workspace, settings=SETTINGS):
    workspace.mkdir(parents=True, exist_ok=True)
    return search(**toy.study(384, 128), settings=settings, seed=0, workspace=workspace)


def same(one, other):
    return one.trials.equals(other.trials) and (one.model, one.paper_model) == (other.model, other.paper_model)


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return run_search(tmp_path_factory.mktemp("search"))


@pytest.fixture
def epochs(monkeypatch):
    """The trial and epoch of each that this process trains."""
    seen, report = [], trials.Pruning.__call__

    def note(self, epoch, loss):
        seen.append((self.number, epoch))
        return report(self, epoch, loss)

    monkeypatch.setattr(trials.Pruning, "__call__", note)
    return seen


def test_the_search_starts_with_the_papers_network_prunes_and_keeps_the_best(found):
    history = Trials.validate(found.trials)
    assert read_card(found.paper_model).architecture == PAPER
    assert history["layers"].head(3).to_list() == [one.describe() for one in (PAPER, WEIGHTED_FLOW, PER_TRADE)]
    assert history["layers"].n_unique() == 6
    assert history.filter(state="pruned")["epochs"].max() < 5
    assert set(history["family"].tail(3)) == {history.head(3).sort("validation_loss")["family"][0]}
    best = history.filter(state="complete")["validation_loss"].min()
    assert history.filter("winner")["validation_loss"].item() == found.fit.validation_loss == best
    assert read_card(found.model).architecture == found.architecture
    assert Layers.validate(found.layers).filter(network="winner")["parameters"].sum() == found.fit.parameters


def test_only_the_papers_network_keeps_to_the_papers_inputs(found):
    assert set(read_card(found.paper_model).scaling.inputs) < set(PAPER_INPUTS)
    assert read_card(found.model).scaling.inputs[-2:] == ("side", "sweep")


def test_a_killed_search_goes_on_where_it_was_and_finds_the_same(found, epochs, tmp_path):
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_FOURTH_TRIAL, tmp_path], cwd=Path(__file__).parents[3])
    assert killed.returncode == -signal.SIGKILL
    assert same(run_search(tmp_path), found)
    assert epochs[0] == (3, 1)


def test_two_runs_at_once_share_the_trials_and_find_the_same(found, epochs, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        assert all(same(one, found) for one in pool.map(run_search, [tmp_path] * 2))
    assert len(epochs) == found.trials["epochs"].sum()


def test_worker_processes_share_a_search_of_one_family(tmp_path):
    found = run_search(tmp_path, SearchSettings(trials=4, max_epochs=2, families=("sequence",), workers=2))
    assert found.trials["family"].to_list() == ["grid", "sequence", "sequence", "sequence"]
    assert found.architecture.family == "sequence"


def test_machines_with_no_common_folder_share_a_search_through_postgresql(
    found, epochs, postgresql, tmp_path, monkeypatch
):
    monkeypatch.setenv(URL_VARIABLE, postgresql)
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(run_search, [tmp_path / machine / "key" / "workspace" for machine in "ab"]))
    assert all(same(one, found) for one in results)
    assert len(epochs) == found.trials["epochs"].sum()
    assert not list(tmp_path.rglob("*.sqlite3"))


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
