"""The Lightning module: epochs of many training steps a call, each followed by a validation."""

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
from tapelab.bellwether.learning.checkpoint import read_checkpoint
from tapelab.bellwether.learning.model_file import NetworkCard
from tapelab.bellwether.learning.settings import SearchSettings
from tapelab.bellwether.learning.shards import ShardedSample, ShardLoader
from tapelab.bellwether.learning.training_step import TrainingStep
from tapelab.own.code import Code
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
    gpu: int = 0  # which of the machine's, if it has any
    prune: Callable[[int, float], bool] | None = None  # (epoch, validation loss): whether to give up
    network: Code | None = None  # the user's module, for the family `own`

    @classmethod
    def of(cls, settings: SearchSettings) -> "Schedule":
        return cls(
            settings.max_epochs, settings.patience, settings.memory_gb, settings.epoch_trades, network=settings.network
        )

    def measured_one_in(self, windows: int, window_size: int) -> int:
        """The k for which every k-th of so many windows holds at most half of `epoch_trades`."""
        return math.ceil(2 * window_size * windows / self.epoch_trades) if self.epoch_trades else 1

    def epoch_windows(self, sample: ShardedSample) -> int:
        most = math.ceil(self.epoch_trades / sample.window_size) if self.epoch_trades else sample.train.windows
        return min(most, sample.train.windows)


def batch_size_for(windows: int) -> int:
    """The power of two from 32 to 2,048 that gives about 200 steps an epoch."""
    return int(np.clip(2 ** round(np.log2(windows / 200)), 32, 2048))


class Learner(lightning.LightningModule):
    def __init__(
        self, card: NetworkCard, sample: ShardedSample, schedule: Schedule, seed: int, checkpoint: Path
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.card, self.sample, self.schedule, self.seed, self.checkpoint = card, sample, schedule, seed, checkpoint
        self.epoch_windows = schedule.epoch_windows(sample)
        self.batch_size = schedule.batch_size or batch_size_for(self.epoch_windows)

    def setup(self, stage: str) -> None:
        """Everything is made here, once Lightning has chosen the device."""
        device, train = self.trainer.strategy.root_device, self.sample.train
        per_window = hardware.memory_budget(device, self.schedule.memory_gb) / (
            train.windows + self.sample.validation.windows
        )
        self.training_loader, self.validation_loader = (
            ShardLoader(shards, device, int(per_window * shards.windows)) for shards in (train, self.sample.validation)
        )
        horizon = float(np.clip(self.epoch_windows / self.batch_size / 3, 1, 100))  # steps: a third of an epoch
        self.step = TrainingStep(self.card, self.seed, self.training_loader.buffer, train.windows, horizon)
        self.history, state = read_checkpoint(self.checkpoint)
        self.best_weights = state.get("best", {})
        if state:
            self.step.restore(state)
        long = self.epoch_windows * self.schedule.max_epochs >= WINDOWS_TO_COMPILE
        if long and self.step.replayed and shutil.which("gcc"):  # Triton builds its launcher with gcc
            self.step.compile()

    def teardown(self, stage: str) -> None:
        """Free the device now: the trainer and the module refer to each other, so they live on for a while."""
        del self.step.windows, self.step.graph, self.training_loader.buffer, self.validation_loader.buffer

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.step.adam

    def train_dataloader(self) -> "Epochs":
        return Epochs(self._epoch)

    def training_step(self, dataloader_iter: Iterator[tuple[Tensor, int, int]]) -> None:
        """Given the iterator, Lightning fetches nothing ahead, which would refill the loader's buffer too early."""
        self.step.run(next(dataloader_iter)[0])

    def on_train_epoch_end(self) -> None:
        history, epoch = self.history, len(self.history.losses)
        loss, accuracy, history.validation_windows = self._evaluate(self.validation_loader)
        history.losses.append(loss)
        history.accuracies.append(accuracy)
        if history.best == epoch:
            weights = self.step.smoothed.state_dict()
            self.best_weights = {name: _without_negligible(tensor) for name, tensor in weights.items()}
        # In float32 a slightly better epoch would tie with the best, and the training would stop sooner.
        self.log("validation_loss", torch.tensor(loss, dtype=torch.float64, device=self.device), batch_size=1)

    def best_train_accuracy(self) -> float:
        """The best weights' accuracy on the training windows. They replace the moving average, so this comes last."""
        self.step.smoothed.load_state_dict(self.best_weights)
        every = self.schedule.measured_one_in(self.sample.train.windows, self.sample.window_size)
        return self._evaluate(self.training_loader, every)[1]

    def _epoch(self) -> Iterator[Tensor]:
        """Its order and its dropout follow from the seed and the epoch's number, so a resumed training is the same."""
        epoch = len(self.history.losses)
        random = np.random.default_rng([self.seed, epoch])
        torch.manual_seed(int(random.integers(2**62)))
        share = self.epoch_windows / self.sample.train.windows
        calls = self.training_loader.shuffled(self.batch_size, STEPS_PER_CALL, random, share)
        return track(calls, f"epoch {epoch + 1}, groups of {STEPS_PER_CALL * self.batch_size:,} windows")

    @torch.no_grad()
    def _evaluate(self, loader: ShardLoader, every: int = 1) -> tuple[float, float, int]:
        """The smoothed network's mean log loss and accuracy on one window in `every`, and the count of those."""
        at_once = hardware.windows_at_once(self.device, self.sample.window_size, self.card.architecture.family)
        sums = torch.zeros(3, dtype=torch.float64, device=self.device)
        for batch in loader.in_order(at_once, every):
            logits, up = self.step.logits(self.step.smoothed, batch), batch.up.float()
            loss = functional.binary_cross_entropy_with_logits(logits, up, reduction="sum")
            sums += torch.stack([loss, ((logits > 0) == up).sum(), torch.ones_like(up).sum()])
        loss_sum, hits, windows = sums.tolist()
        return loss_sum / windows, hits / windows, int(windows)


def _without_negligible(weights: Tensor) -> Tensor:
    """A copy. A user's module may also hold whole numbers, such as a batch norm's count of batches."""
    return functional.hardshrink(weights, NEGLIGIBLE) if weights.is_floating_point() else weights.clone()


class Epochs:
    """An iterable that starts a new epoch each time. It has no length, which streaming would not know."""

    def __init__(self, epoch: Callable[[], Iterator[Tensor]]) -> None:
        self.epoch = epoch

    def __iter__(self) -> Iterator[Tensor]:
        yield from self.epoch()
