"""Training the paper's network against plain Lightning, at equal batch size, on this machine's best device.

Each side trains from its own stored form of the same windows, validates after each epoch, and must learn their labels.
The whole training has no warm-up and includes compiling; the peer's epochs after its third count at its fastest.
"""

import tempfile
import time
import warnings
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.rows import Row, speed_up
from tapelab.bellwether.learning import hardware
from tapelab.bellwether.learning.architecture import PAPER
from tapelab.bellwether.learning.channels import Compact, fit_scaling
from tapelab.bellwether.learning.learner import Schedule
from tapelab.bellwether.learning.model_file import NetworkCard
from tapelab.bellwether.learning.shards import LabelledWindows, ShardedSample, write_shards
from tapelab.bellwether.learning.training import train_network
from tests.bellwether.plain_network import dense_channels, plain_grid, random_windows

GPU = torch.cuda.is_available()
PLAIN_EPOCHS = 3
LEARNED = 0.6  # validation accuracy


class Timed(NamedTuple):
    ends: list[float]  # seconds from the start to each epoch's end
    accuracy: float

    @property
    def fastest_epoch(self) -> float:
        return min(later - earlier for earlier, later in pairwise(self.ends))


def rows(small: bool) -> Iterator[Row]:
    count, batch_size, epochs = (64, 32, 3) if small else (204_800, 2048, 500) if GPU else (4_096, 256, 10)
    made = [random_windows(count), random_windows(count // 8, seed=1)]
    splits = [LabelledWindows(*windows, up) for windows, up in made]
    card = NetworkCard(PAPER, 289, fit_scaling([made[1][0]]))
    ours, plain = our_training(card, splits, batch_size, epochs), plain_training(card, splits, batch_size)
    assert small or min(ours.accuracy, plain.accuracy) > LEARNED, (ours.accuracy, plain.accuracy)
    task = f"{count:,} windows, batch {batch_size:,}, {hardware.device_name(hardware.best_device())}"
    theirs, target = plain.ends[-1] + (epochs - PLAIN_EPOCHS) * plain.fastest_epoch, 20 if GPU else 2
    yield speed_up(f"Training, {epochs} epochs of {task}", ours.ends[-1], "plain Lightning", theirs, target)
    yield speed_up(f"Training, one epoch of {task}", ours.fastest_epoch, "plain Lightning", plain.fastest_epoch, target)


def our_training(card: NetworkCard, splits: list[LabelledWindows], batch_size: int, epochs: int) -> Timed:
    ends: list[float] = []

    def note_time(epoch: int, loss: float) -> bool:
        ends.append(time.perf_counter())
        return False

    with tempfile.TemporaryDirectory() as folder:
        budget = hardware.memory_budget(hardware.best_device(), None)
        shards = [
            write_shards([split], card.scaling, card.window_size, Path(folder, str(number)), budget)
            for number, split in enumerate(splits)
        ]
        schedule = Schedule(epochs, epochs, batch_size=batch_size, prune=note_time)
        started = time.perf_counter()
        fit = train_network(
            PAPER, ShardedSample(card.window_size, card.scaling, *shards), schedule, 0, Path(folder)
        ).fit
        ends[-1] = time.perf_counter()
    return Timed([end - started for end in ends], fit.validation_accuracy)


class PlainModule(lightning.LightningModule):
    def __init__(self, card: NetworkCard) -> None:
        super().__init__()
        self.network = plain_grid(card, card.build(seed=0))
        self.epoch_ends: list[float] = []
        self.accuracy = 0.0

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        return functional.binary_cross_entropy_with_logits(self.network(batch[0]).squeeze(1), batch[1])

    def validation_step(self, batch: list[torch.Tensor]) -> None:
        self.log("accuracy", ((self.network(batch[0]).squeeze(1) > 0) == batch[1]).float().mean())

    def on_train_epoch_end(self) -> None:
        self.accuracy = max(self.accuracy, self.trainer.callback_metrics["accuracy"].item())  # waits for the device
        self.epoch_ends.append(time.perf_counter())

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), PAPER.learning_rate)


def plain_training(card: NetworkCard, splits: list[LabelledWindows], batch_size: int) -> Timed:
    options = {"num_workers": 8, "pin_memory": True, "persistent_workers": True} if GPU else {}
    sets = [TensorDataset(dense_channels(card, Compact(*split[:2])), split.up.float()) for split in splits]
    loaders = [DataLoader(windows, batch_size, shuffle=windows is sets[0], **options) for windows in sets]
    torch.manual_seed(0)
    module, started = PlainModule(card), time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        lightning.Trainer(
            devices=1,
            max_epochs=PLAIN_EPOCHS,
            gradient_clip_val=PAPER.clip,
            plugins=[LightningEnvironment()],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
        ).fit(module, *loaders)
    return Timed([end - started for end in module.epoch_ends], module.accuracy)
