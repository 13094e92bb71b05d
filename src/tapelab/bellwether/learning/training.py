"""Train one network under Lightning, on the CPU or on every GPU."""

import logging
import signal
import warnings
from pathlib import Path
from typing import NamedTuple

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import SIGTERMException

from tapelab.bellwether.learning import hardware
from tapelab.bellwether.learning.architecture import Architecture, Fit
from tapelab.bellwether.learning.checkpoint import read_checkpoint
from tapelab.bellwether.learning.learner import Learner, Schedule
from tapelab.bellwether.learning.model_file import Card, dump_model
from tapelab.bellwether.learning.networks import count_parameters
from tapelab.bellwether.learning.replicas import Replicas
from tapelab.bellwether.learning.shards import Sample

WINDOWS_PER_GPU = 100_000  # fewer are done before another process has started


class Trained(NamedTuple):
    model: bytes
    fit: Fit
    pruned: bool


def train_network(architecture: Architecture, sample: Sample, schedule: Schedule, seed: int, folder: Path) -> Trained:
    """Train, or go on from the checkpoint in `folder`, and keep the weights with the lowest validation loss."""
    folder.mkdir(parents=True, exist_ok=True)
    scaling = sample.scaling if architecture.extra_inputs else sample.scaling.of_paper()
    card, path = Card(architecture, sample.window_size, scaling), folder / "checkpoint.safetensors"
    devices = schedule.devices or _every_gpu(sample.train.windows)
    with hardware.repeatable(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        if read_checkpoint(path)[0].train_accuracy is None:
            try:
                _trainer(devices, folder).fit(Learner(card, sample, schedule, seed, path))
            except SIGTERMException:  # Lightning would exit with status 0
                raise SystemExit(128 + signal.SIGTERM) from None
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
        epoch_windows=schedule.epoch_windows(sample),
        validation_windows=history.validation_windows,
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
