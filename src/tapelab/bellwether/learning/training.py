"""Train one network under Lightning, with early stopping and a checkpoint after every epoch."""

import logging
import shutil
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import lightning
import numpy as np
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch import Tensor
from torch.nn import functional

from tapelab.bellwether.learning import hardware
from tapelab.bellwether.learning.architecture import Architecture, Fit
from tapelab.bellwether.learning.channels import Encoder
from tapelab.bellwether.learning.checkpoint import History, Tensors, read_checkpoint, write_checkpoint
from tapelab.bellwether.learning.descent import Descent
from tapelab.bellwether.learning.model_file import Card, dump_model
from tapelab.bellwether.learning.networks import count_parameters
from tapelab.bellwether.learning.replicas import Replicas, average_weights
from tapelab.bellwether.learning.shards import Feed, Sample
from tapelab.progress import track

STEPS_PER_CALL = 32  # Lightning spends longer on a call than a GPU on a step
WINDOWS_TO_COMPILE = 100_000_000  # over all epochs
WINDOWS_PER_GPU = 100_000  # fewer are done before another process has started


@dataclass(frozen=True)
class Schedule:
    """How long and where to train. What is None is chosen to suit the sample and the machine."""

    max_epochs: int
    patience: int
    memory_gb: float | None = None
    batch_size: int | None = None
    devices: tuple[int, ...] | None = None  # the GPUs; without any, a CPU process stands for each
    prune: Callable[[int, float], bool] | None = None  # (epoch, validation accuracy): whether to give up


class Trained(NamedTuple):
    model: bytes
    fit: Fit
    pruned: bool


def train_network(architecture: Architecture, sample: Sample, schedule: Schedule, seed: int, folder: Path) -> Trained:
    """Train, or go on from the checkpoint in `folder`, and keep the weights with the lowest validation loss."""
    folder.mkdir(parents=True, exist_ok=True)
    card, path = Card(architecture, sample.window_size, sample.scaling), folder / "checkpoint.safetensors"
    devices = schedule.devices or _every_gpu(sample.train.windows)
    with hardware.repeatable(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        if read_checkpoint(path)[0].train_accuracy is None:
            _trainer(devices, folder).fit(Learner(card, sample, schedule, seed, path))
        network = card.build(seed)
    history, groups = read_checkpoint(path)
    assert history.train_accuracy is not None
    network.load_state_dict(groups["best"])
    fit = Fit(
        validation_accuracy=history.accuracies[history.best],
        train_accuracy=history.train_accuracy,
        validation_loss=history.losses[history.best],
        epochs=len(history.losses),
        parameters=count_parameters(network),
        train_windows=sample.train.windows,
        validation_windows=sample.validation.windows,
        device=hardware.device_name(hardware.best_device()) + (f" × {len(devices)}" if len(devices) > 1 else ""),
    )
    return Trained(dump_model(card, network), fit, history.pruned)


def _every_gpu(windows: int) -> tuple[int, ...]:
    return tuple(range(max(min(torch.cuda.device_count(), windows // WINDOWS_PER_GPU), 1)))


def _trainer(devices: tuple[int, ...], folder: Path) -> lightning.Trainer:
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    on_gpu = torch.cuda.is_available()
    return lightning.Trainer(
        accelerator="cuda" if on_gpu else "cpu",
        devices=list(devices) if on_gpu else len(devices),
        strategy=Replicas(folder / "rendezvous") if len(devices) > 1 else "auto",
        plugins=[LightningEnvironment()],  # this machine only, even within a SLURM or MPI job
        max_epochs=-1,  # the learner stops itself, since its count includes the epochs before a resume
        barebones=True,
        default_root_dir=folder,
    )


def batch_size_for(windows: int) -> int:
    """The power of two from 32 to 2,048 that gives about 200 steps an epoch."""
    return int(np.clip(2 ** round(np.log2(windows / 200)), 32, 2048))


class Learner(lightning.LightningModule):
    def __init__(self, card: Card, sample: Sample, schedule: Schedule, seed: int, checkpoint: Path) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.card, self.sample, self.schedule, self.seed, self.checkpoint = card, sample, schedule, seed, checkpoint
        self.batch_size = schedule.batch_size or batch_size_for(sample.train.windows)

    def setup(self, stage: str) -> None:
        """Everything is made here, in the process that trains, so that no replica shares memory with another."""
        device = self.trainer.strategy.root_device
        self.network = self.card.build(self.seed).to(device)
        self.adam = torch.optim.Adam(
            self.network.parameters(),
            self.card.architecture.learning_rate,
            fused=True,
            capturable=device.type == "cuda",
        )
        self._resume()
        budget, share = hardware.memory_budget(device, self.schedule.memory_gb), self.trainer.world_size
        windows = self.sample.train.windows + self.sample.validation.windows
        self.training_feed, self.validation_feed = (
            Feed(shards, device, budget * shards.windows // windows, self.global_rank, share)
            for shards in (self.sample.train, self.sample.validation)
        )
        encoder, clip = Encoder(self.card.scaling).to(device), self.card.architecture.clip
        self.descent = Descent(self.network, encoder, self.adam, clip, self.training_feed.buffer)
        long = self.sample.train.windows * self.schedule.max_epochs >= WINDOWS_TO_COMPILE
        if long and device.type == "cuda" and shutil.which("gcc"):  # Triton builds its launcher with gcc
            self.descent.compile()

    def teardown(self, stage: str) -> None:
        """Free the device now: the trainer and the module refer to each other, so they live on for a while."""
        del self.descent.windows, self.descent.graph, self.descent, self.training_feed, self.validation_feed

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.adam

    def train_dataloader(self) -> "Epochs":
        return Epochs(self._epoch)

    def training_step(self, dataloader_iter: Iterator[tuple[Tensor, int, int]]) -> None:
        """Given the iterator, Lightning fetches nothing ahead, which would refill the feed's buffer too early."""
        self.descent.run(next(dataloader_iter)[0])
        if self.trainer.world_size > 1:
            average_weights(self.network)

    def on_train_epoch_end(self) -> None:
        history, epoch = self.history, len(self.history.losses)
        loss, accuracy = self._evaluate(self.validation_feed)
        history.losses.append(loss)
        history.accuracies.append(accuracy)
        if history.best == epoch:
            self.best = {name: tensor.clone() for name, tensor in self.network.state_dict().items()}
        over = epoch + 1 >= self.schedule.max_epochs or epoch - history.best >= self.schedule.patience
        if self.schedule.prune:
            hopeless = self.trainer.is_global_zero and self.schedule.prune(epoch, accuracy)
            history.pruned = self.trainer.strategy.reduce_boolean_decision(hopeless, all=False) and not over
        if over or history.pruned:
            self.network.load_state_dict(self.best)
            history.train_accuracy = self._evaluate(self.training_feed)[1]
            self.trainer.should_stop = True
        if self.trainer.is_global_zero:
            moments = {f"adam-{index}": state for index, state in self.adam.state_dict()["state"].items()}
            write_checkpoint(self.checkpoint, history, {"last": self.network.state_dict(), "best": self.best} | moments)

    def _resume(self) -> None:
        self.history: History
        self.history, groups = read_checkpoint(self.checkpoint)
        self.best: Tensors = groups.pop("best", {})
        if groups:
            self.network.load_state_dict(groups.pop("last"))
            moments = {int(name.removeprefix("adam-")): state for name, state in groups.items()}
            self.adam.load_state_dict(self.adam.state_dict() | {"state": moments})

    def _epoch(self) -> Iterator[Tensor]:
        """Its order and its dropout follow from the seed and the epoch's number, so a resumed training is the same."""
        epoch = len(self.history.losses)
        random = np.random.default_rng([self.seed, epoch])
        torch.manual_seed(int(random.integers(2**62)) + self.global_rank)
        calls = self.training_feed.shuffled(self.batch_size, STEPS_PER_CALL, random)
        return track(calls, f"epoch {epoch + 1}, groups of {STEPS_PER_CALL * self.batch_size:,} windows")

    @torch.no_grad()
    def _evaluate(self, feed: Feed) -> tuple[float, float]:
        """The mean loss and the accuracy, over every replica's share."""
        self.network.eval()
        sums = torch.zeros(2, dtype=torch.float64, device=self.device)
        for batch in feed.in_order(hardware.windows_at_once(self.device, self.sample.window_size)):
            logits, up = self.descent.logits(batch)[0], batch.up.float()
            loss = functional.binary_cross_entropy_with_logits(logits, up, reduction="sum")
            sums += torch.stack([loss, ((logits > 0) == up).sum()])
        self.network.train()
        loss_sum, hits = self.trainer.strategy.reduce(sums, reduce_op="sum").tolist()
        return loss_sum / feed.shards.windows, hits / feed.shards.windows


class Epochs:
    """An iterable that starts a new epoch each time. It has no length, which streaming would not know."""

    def __init__(self, epoch: Callable[[], Iterator[Tensor]]) -> None:
        self.epoch = epoch

    def __iter__(self) -> Iterator[Tensor]:
        yield from self.epoch()
