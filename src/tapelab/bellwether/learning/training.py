"""Train one network under Lightning, on the CPU or on one GPU."""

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
from tapelab.bellwether.learning.callbacks import PruneAndSave, early_stopping
from tapelab.bellwether.learning.checkpoint import read_checkpoint
from tapelab.bellwether.learning.learner import Learner, Schedule
from tapelab.bellwether.learning.model_file import NetworkCard, dump_model
from tapelab.bellwether.learning.networks import count_parameters
from tapelab.bellwether.learning.shards import ShardedSample
from tapelab.errors import CacheLostError


class Trained(NamedTuple):
    model: bytes
    fit: Fit
    pruned: bool


def train_network(
    architecture: Architecture, sample: ShardedSample, schedule: Schedule, seed: int, folder: Path
) -> Trained:
    """Train, or go on from the checkpoint in `folder`, and keep the weights with the lowest validation loss."""
    folder.mkdir(parents=True, exist_ok=True)
    scaling = sample.scaling if architecture.extra_inputs else sample.scaling.of_paper()
    card = NetworkCard(architecture, sample.window_size, scaling, schedule.network)
    path = folder / "checkpoint.safetensors"
    with hardware.repeatable(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        history = read_checkpoint(path)[0]
        if history.train_accuracy is None:
            callbacks = [early_stopping(schedule.patience, history), PruneAndSave()]
            _fit(_trainer(schedule.gpu, callbacks, folder), Learner(card, sample, schedule, seed, path))
        network = card.build(seed)
    history, groups = read_checkpoint(path)
    if history.train_accuracy is None:
        raise CacheLostError(f"{path} is missing or damaged")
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
        device=hardware.device_name(hardware.best_device()),
    )
    return Trained(dump_model(card, network), fit, history.pruned)


def _fit(trainer: lightning.Trainer, learner: Learner) -> None:
    """Lightning exits with status 0 on SIGTERM. On Ctrl-C it exits too, and ignores every later Ctrl-C."""
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        trainer.fit(learner)
    except SIGTERMException:
        raise SystemExit(128 + signal.SIGTERM) from None
    except SystemExit as exit_request:
        if not isinstance(exit_request.__context__, KeyboardInterrupt):
            raise
        signal.signal(signal.SIGINT, on_interrupt)
        raise KeyboardInterrupt from None


def _trainer(gpu: int, callbacks: list[lightning.Callback], folder: Path) -> lightning.Trainer:
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    on_gpu = torch.cuda.is_available()
    return lightning.Trainer(
        accelerator="cuda" if on_gpu else "cpu",
        devices=[gpu] if on_gpu else 1,
        plugins=[LightningEnvironment()],  # this machine only, even within a SLURM or MPI job
        max_epochs=-1,  # the callbacks stop it, since their count includes the epochs before a resume
        callbacks=callbacks,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        num_sanity_val_steps=0,
        default_root_dir=folder,
    )
