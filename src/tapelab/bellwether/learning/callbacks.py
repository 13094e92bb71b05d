"""What ends a training and what saves it, as Lightning callbacks that follow each epoch's validation."""

from typing import cast

import lightning
import torch
from lightning.pytorch.callbacks import Checkpoint, EarlyStopping

from tapelab.bellwether.learning.checkpoint import History, write_checkpoint
from tapelab.bellwether.learning.learner import Learner


def early_stopping(patience: int, history: History) -> EarlyStopping:
    """Lightning's own, told of the epochs before a resume."""
    callback = EarlyStopping("validation_loss", patience=patience, check_finite=False, check_on_train_epoch_end=True)
    if history.losses:
        callback.best_score = torch.tensor(history.losses[history.best], dtype=torch.float64)
        callback.wait_count = len(history.losses) - 1 - history.best
    return callback


class PruneAndSave(Checkpoint):
    """Ends a training at its last epoch or when the search prunes it, and writes the checkpoint.

    Lightning runs a `Checkpoint` after early stopping. Its `ModelCheckpoint` would write a pickle, which can run code
    when it is read from a shared store.
    """

    def on_train_epoch_end(self, trainer: lightning.Trainer, pl_module: lightning.LightningModule) -> None:
        learner = cast(Learner, pl_module)
        history, schedule = learner.history, learner.schedule
        over = trainer.should_stop or len(history.losses) >= schedule.max_epochs
        if schedule.prune:
            history.pruned = schedule.prune(len(history.losses) - 1, history.losses[-1]) and not over
        if over or history.pruned:
            history.train_accuracy = learner.best_train_accuracy()
            trainer.should_stop = True
        write_checkpoint(learner.checkpoint, history, learner.step.state() | {"best": learner.best_weights})
