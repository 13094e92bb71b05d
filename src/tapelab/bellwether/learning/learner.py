"""The Lightning module: epochs of many steps a call, validation, early stopping, and a checkpoint after each epoch."""

import math
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import lightning
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tapelab.bellwether.learning import hardware
from tapelab.bellwether.learning.checkpoint import read_checkpoint, write_checkpoint
from tapelab.bellwether.learning.descent import Descent
from tapelab.bellwether.learning.model_file import Card
from tapelab.bellwether.learning.replicas import average_weights
from tapelab.bellwether.learning.settings import SearchSettings
from tapelab.bellwether.learning.shards import Feed, Sample
from tapelab.progress import track

STEPS_PER_CALL = 32  # Lightning spends longer on a call than a GPU on a step
WINDOWS_TO_COMPILE = 100_000_000  # over all epochs
NEGLIGIBLE = 1e-9  # a weight that has decayed further would soon give subnormal numbers, at which CPUs are slow


@dataclass(frozen=True)
class Schedule:
    """How long and where to train. What is None is chosen to suit the sample and the machine."""

    max_epochs: int
    patience: int
    memory_gb: float | None = None
    epoch_trades: int | None = None  # the most that an epoch draws; accuracy is measured on half as many
    batch_size: int | None = None
    devices: tuple[int, ...] | None = None  # the GPUs; without any, a CPU process stands for each
    prune: Callable[[int, float], bool] | None = None  # (epoch, validation loss): whether to give up

    @classmethod
    def of(cls, settings: SearchSettings) -> "Schedule":
        return cls(settings.max_epochs, settings.patience, settings.memory_gb, settings.epoch_trades)

    def measured_one_in(self, windows: int, window_size: int) -> int:
        return math.ceil(2 * window_size * windows / self.epoch_trades) if self.epoch_trades else 1

    def epoch_windows(self, sample: Sample) -> int:
        most = math.ceil(self.epoch_trades / sample.window_size) if self.epoch_trades else sample.train.windows
        return min(most, sample.train.windows)


def batch_size_for(windows: int) -> int:
    """The power of two from 32 to 2,048 that gives about 200 steps an epoch."""
    return int(np.clip(2 ** round(np.log2(windows / 200)), 32, 2048))


class Learner(lightning.LightningModule):
    def __init__(self, card: Card, sample: Sample, schedule: Schedule, seed: int, checkpoint: Path) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.card, self.sample, self.schedule, self.seed, self.checkpoint = card, sample, schedule, seed, checkpoint
        self.epoch_windows = schedule.epoch_windows(sample)
        self.batch_size = schedule.batch_size or batch_size_for(self.epoch_windows)

    def setup(self, stage: str) -> None:
        """Everything is made here, in the process that trains, so that no replica shares memory with another."""
        device, train = self.trainer.strategy.root_device, self.sample.train
        per_window = hardware.memory_budget(device, self.schedule.memory_gb) / (
            train.windows + self.sample.validation.windows
        )
        self.training_feed, self.validation_feed = (
            Feed(shards, device, int(per_window * shards.windows), self.global_rank, self.trainer.world_size)
            for shards in (train, self.sample.validation)
        )
        horizon = float(np.clip(self.epoch_windows / self.batch_size / 3, 1, 100))  # steps: a third of an epoch
        self.descent = Descent(self.card, self.seed, self.training_feed.buffer, train.windows, horizon)
        self.history, state = read_checkpoint(self.checkpoint)
        self.best = state.get("best", {})
        if state:
            self.descent.restore(state)
        long = self.epoch_windows * self.schedule.max_epochs >= WINDOWS_TO_COMPILE
        if long and device.type == "cuda" and shutil.which("gcc"):  # Triton builds its launcher with gcc
            self.descent.compile()

    def teardown(self, stage: str) -> None:
        """Free the device now: the trainer and the module refer to each other, so they live on for a while."""
        del self.descent.windows, self.descent.graph, self.training_feed.buffer, self.validation_feed.buffer

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.descent.adam

    def train_dataloader(self) -> "Epochs":
        return Epochs(self._epoch)

    def training_step(self, dataloader_iter: Iterator[tuple[Tensor, int, int]]) -> None:
        """Given the iterator, Lightning fetches nothing ahead, which would refill the feed's buffer too early."""
        self.descent.run(next(dataloader_iter)[0])
        if self.trainer.world_size > 1:
            average_weights(self.descent.weights + self.descent.smoothed_weights)

    def on_train_epoch_end(self) -> None:
        history, epoch = self.history, len(self.history.losses)
        loss, accuracy, history.validation_windows = self._evaluate(self.validation_feed)
        history.losses.append(loss)
        history.accuracies.append(accuracy)
        if history.best == epoch:
            weights = self.descent.smoothed.state_dict()
            self.best = {name: functional.hardshrink(tensor, NEGLIGIBLE) for name, tensor in weights.items()}
        over = epoch + 1 >= self.schedule.max_epochs or epoch - history.best >= self.schedule.patience
        if self.schedule.prune:
            hopeless = self.trainer.is_global_zero and self.schedule.prune(epoch, loss)
            history.pruned = self.trainer.strategy.reduce_boolean_decision(hopeless, all=False) and not over
        if over or history.pruned:
            self.descent.smoothed.load_state_dict(self.best)
            every = self.schedule.measured_one_in(self.sample.train.windows, self.sample.window_size)
            history.train_accuracy = self._evaluate(self.training_feed, every)[1]
            self.trainer.should_stop = True
        if self.trainer.is_global_zero:
            write_checkpoint(self.checkpoint, history, self.descent.state() | {"best": self.best})

    def _epoch(self) -> Iterator[Tensor]:
        """Its order and its dropout follow from the seed and the epoch's number, so a resumed training is the same."""
        epoch = len(self.history.losses)
        random = np.random.default_rng([self.seed, epoch])
        torch.manual_seed(int(random.integers(2**62)) + self.global_rank)
        share = self.epoch_windows / self.sample.train.windows
        calls = self.training_feed.shuffled(self.batch_size, STEPS_PER_CALL, random, share)
        return track(calls, f"epoch {epoch + 1}, groups of {STEPS_PER_CALL * self.batch_size:,} windows")

    @torch.no_grad()
    def _evaluate(self, feed: Feed, every: int = 1) -> tuple[float, float, int]:
        """The smoothed network's mean loss and accuracy over every replica's share, and the windows behind them."""
        at_once = hardware.windows_at_once(self.device, self.sample.window_size, self.card.architecture.family)
        sums = torch.zeros(3, dtype=torch.float64, device=self.device)
        for batch in feed.in_order(at_once, every):
            logits, up = self.descent.logits(self.descent.smoothed, batch), batch.up.float()
            loss = functional.binary_cross_entropy_with_logits(logits, up, reduction="sum")
            sums += torch.stack([loss, ((logits > 0) == up).sum(), torch.ones_like(up).sum()])
        loss_sum, hits, windows = self.trainer.strategy.reduce(sums, reduce_op="sum").tolist()
        return loss_sum / windows, hits / windows, int(windows)


class Epochs:
    """An iterable that starts a new epoch each time. It has no length, which streaming would not know."""

    def __init__(self, epoch: Callable[[], Iterator[Tensor]]) -> None:
        self.epoch = epoch

    def __iter__(self) -> Iterator[Tensor]:
        yield from self.epoch()
