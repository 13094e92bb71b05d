import signal
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch

from tapelab.bellwether.learning import hardware, learner
from tapelab.bellwether.learning.architecture import PER_TRADE, WEIGHTED_FLOW
from tapelab.bellwether.learning.checkpoint import History, read_checkpoint, write_checkpoint
from tapelab.bellwether.learning.fitting import sharded, train
from tapelab.bellwether.learning.learner import Schedule
from tapelab.bellwether.learning.model_file import read_card
from tapelab.bellwether.learning.settings import SearchSettings
from tapelab.bellwether.learning.shards import ShardLoader
from tapelab.bellwether.learning.training import train_network
from tapelab.errors import InputError
from tests.bellwether.learning import toy
from tests.bellwether.learning.toy import accuracy

STUDY = toy.study()
TINY_GB = 0.0001  # under a third of the toy study
SCHEDULE = Schedule(max_epochs=6, patience=6)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    settings = SearchSettings(memory_gb=TINY_GB)
    with sharded(**STUDY, settings=settings, workspace=tmp_path_factory.mktemp("shards")) as sample:
        yield sample


@pytest.mark.parametrize("memory_gb", [None, TINY_GB])
def test_training_learns_and_reports_the_accuracy_of_the_weights_it_keeps(sample, memory_gb, tmp_path):
    model, fit, _ = train_network(PER_TRADE, sample, replace(SCHEDULE, memory_gb=memory_gb), 0, tmp_path)
    assert accuracy(model, toy.stock_day(400, seed=9)) > 0.85
    assert fit.train_accuracy == pytest.approx(accuracy(model, STUDY["windows"]["train"]), abs=0.01)
    assert fit.validation_accuracy == pytest.approx(accuracy(model, STUDY["windows"]["validation"]), abs=0.02)


@pytest.mark.parametrize("budget", [10**9, 50_000])
def test_an_epoch_shows_every_window(sample, budget):
    def fingerprints(values):
        return {tuple(window) for window in values[:, 0].tolist()}

    loader = ShardLoader(sample.train, hardware.best_device(), budget)
    assert loader.resident == (budget == 10**9)
    assert sum(column.nbytes for column in loader.buffer) <= budget
    calls = [loader.buffer.values[rows] for rows in loader.shuffled(8, 4, np.random.default_rng(0))]
    seen = fingerprints(torch.cat(calls).flatten(0, 1))
    shards = (sample.train.read(shard).values for shard in range(len(sample.train.sizes)))
    assert seen == fingerprints(torch.cat(list(shards)))
    assert len(seen) == 640


@pytest.mark.parametrize("budget", [10**9, 50_000])
def test_short_epochs_each_draw_other_windows(sample, budget):
    loader, random = ShardLoader(sample.train, hardware.best_device(), budget), np.random.default_rng(0)
    epochs = [
        {
            value
            for rows in loader.shuffled(8, 4, random, 1 / 4)
            for value in loader.buffer.values[rows, 0].flatten(0, 1)
        }
        for _ in range(2)
    ]
    first, second = ({tuple(window.tolist()) for window in epoch} for epoch in epochs)
    assert len(first) == pytest.approx(640 / 4, abs=8)
    assert len(first & second) < len(first) / 2


def test_a_training_of_short_epochs_learns_and_says_what_it_saw(tmp_path):
    settings = SearchSettings(max_epochs=16, patience=16, epoch_trades=160 * toy.SIZE)
    model, fit = train(**STUDY, architecture=PER_TRADE, settings=settings, seed=0, workspace=tmp_path)
    assert (fit.train_windows, fit.epoch_windows, fit.validation_windows) == (640, 160, 80)
    assert fit.validation_accuracy > 0.8
    every_other = STUDY["windows"]["validation"].filter(pl.col("window") % 2 == 0)
    assert fit.validation_accuracy == pytest.approx(accuracy(model, every_other), abs=0.02)


@pytest.mark.parametrize("days", [100, 1000])
def test_short_epochs_read_no_more_of_a_larger_sample(days, tmp_path):
    class Days(dict):
        def __missing__(self, name):
            self[name] = toy.stock_day(7, seed=int(name))
            return self[name]

    splits = ["train"] * days + ["validation"] * days
    spans = pl.DataFrame({"stock_day": list(map(str, range(2 * days))), "split": splits, "first": 1, "windows": 5})
    read, settings = Days(), SearchSettings(max_epochs=5, epoch_trades=20 * toy.SIZE)
    with sharded(read, spans, settings, tmp_path) as sample:
        assert (sample.train.windows, sample.validation.windows) == (100, 10)
    trained_on = [day for day in map(int, read) if day < days]
    assert len(trained_on) in (20, 21)  # the first day gives the window size
    assert np.median(trained_on) == pytest.approx(days / 2, rel=0.5)
    assert sorted(day for day in map(int, read) if day >= days) == list(range(days, 2 * days, days // 10))


@pytest.mark.parametrize("family", toy.FAMILIES)
def test_a_resumed_training_ends_with_the_same_bytes(sample, family, tmp_path):
    epochs = []

    def fail_once(epoch, loss):
        epochs.append(epoch)
        if epochs == [0, 1, 2]:
            raise OSError("no space left")
        return False

    architecture, schedule = toy.FAMILIES[family], Schedule(4, 4, TINY_GB)
    with pytest.raises(OSError, match="no space"):
        train_network(architecture, sample, replace(schedule, prune=fail_once), 0, tmp_path / "a")
    resumed = train_network(architecture, sample, replace(schedule, prune=fail_once), 0, tmp_path / "a")
    assert epochs == [0, 1, 2, 2, 3]
    assert resumed == train_network(architecture, sample, schedule, 0, tmp_path / "b")
    assert resumed.model != train_network(architecture, sample, schedule, 1, tmp_path / "c").model


def test_a_terminated_training_does_not_exit_as_a_success(sample, tmp_path):
    def terminate(epoch, loss):
        signal.raise_signal(signal.SIGTERM)
        return False

    with pytest.raises(SystemExit, match="143"):
        train_network(PER_TRADE, sample, replace(SCHEDULE, prune=terminate), 0, tmp_path)


def test_training_stops_early_on_labels_that_mean_nothing(tmp_path):
    noise = {name: day.with_columns(up=pl.col("window").mod(2).cast(pl.Int8)) for name, day in STUDY["windows"].items()}
    fit = train(noise, STUDY["spans"], toy.SMALL_GRID, SearchSettings(max_epochs=50, patience=2), 0, tmp_path).fit
    assert fit.epochs < 15
    assert fit.validation_accuracy < 0.62
    assert not (tmp_path / "shards").exists()


@pytest.mark.parametrize("interrupted_at", [None, 2, 3])
def test_early_stopping_sees_the_least_gain_and_remembers_across_a_resume(
    sample, interrupted_at, tmp_path, monkeypatch
):
    losses = [0.7, 0.7 - 1e-12, 0.8, 0.7 - 1e-12, 0.8, 0.1]

    def evaluate(self, loader, every=1):
        return losses[len(self.history.losses)], 0.5, 1

    def interrupt(epoch, loss):
        if epoch == interrupted_at:
            raise KeyboardInterrupt
        return False

    monkeypatch.setattr(learner.Learner, "_evaluate", evaluate)
    on_interrupt = signal.getsignal(signal.SIGINT)
    if interrupted_at:
        with pytest.raises(KeyboardInterrupt):
            train_network(PER_TRADE, sample, Schedule(6, 3, prune=interrupt), 0, tmp_path)
    fit = train_network(PER_TRADE, sample, Schedule(6, 3), 0, tmp_path).fit
    assert (fit.epochs, fit.validation_loss) == (5, losses[1])
    assert signal.getsignal(signal.SIGINT) == on_interrupt


def test_the_scaling_comes_from_the_training_span_alone(tmp_path):
    day = toy.stock_day(60, seed=0)
    later = pl.when(pl.col("window") >= 40).then(pl.col("log_size") + 100).otherwise("log_size")
    spans = pl.DataFrame({"stock_day": "day", "split": ["train", "validation"], "first": [10, 40], "windows": [30, 20]})
    model = train({"day": day.with_columns(later)}, spans, PER_TRADE, SearchSettings(max_epochs=1), 0, tmp_path).model
    scaling, expected = read_card(model).scaling, day.filter(pl.col("window").is_between(10, 39))["log_size"].mean()
    assert scaling.means[scaling.inputs.index("log_size")] == pytest.approx(expected)


@pytest.mark.parametrize("family", toy.FAMILIES)
def test_one_window_of_identical_trades_can_be_trained_on(family, tmp_path):
    study = toy.study(1, 1)
    same = {name: day[[0] * toy.SIZE] for name, day in study["windows"].items()}
    model, fit = train(same, study["spans"], toy.FAMILIES[family], SearchSettings(max_epochs=2), 0, tmp_path)
    assert (fit.train_windows, fit.validation_windows) == (1, 1)
    assert np.isfinite(toy.predict(model, toy.stock_day(5, seed=9))).all()


def test_a_flow_network_learns_the_informed_venue_from_few_windows(tmp_path):
    model = train(
        **toy.study(200, 100), architecture=WEIGHTED_FLOW, settings=SearchSettings(), seed=0, workspace=tmp_path
    ).model
    assert accuracy(model, toy.stock_day(400, seed=9)) > 0.85


def test_training_needs_both_splits(tmp_path):
    with pytest.raises(InputError, match="no validation window"):
        train(STUDY["windows"], STUDY["spans"].head(1), PER_TRADE, SearchSettings(), 0, tmp_path)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_compiled_training_learns(sample, tmp_path, monkeypatch):
    monkeypatch.setattr(learner, "WINDOWS_TO_COMPILE", 0)
    assert train_network(PER_TRADE, sample, SCHEDULE, 0, tmp_path).fit.validation_accuracy > 0.85


def test_a_checkpoint_with_a_flipped_bit_is_not_resumed_from(tmp_path):
    path, history = tmp_path / "checkpoint", History(losses=[0.5], accuracies=[0.6])
    write_checkpoint(path, history, {"best": {"weight": torch.ones(100)}})
    assert read_checkpoint(path)[0] == history
    data = bytearray(path.read_bytes())
    data[-100] ^= 1
    path.write_bytes(data)
    assert read_checkpoint(path) == (History(), {})
