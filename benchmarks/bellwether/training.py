"""Training the paper's network: tapelab against plain Lightning, at equal batch size, on this machine's best device.

Both sides train from their own stored form of the same windows and validate after each epoch. The first row is a
whole training, with loading, compiling and checkpoints; the second is one epoch once both are under way.
"""

import argparse
import tempfile
import time
import warnings
from itertools import pairwise
from pathlib import Path

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.bellwether.plain_network import dense_channels, plain_grid, random_windows
from benchmarks.timing import show
from tapelab.bellwether.learning import hardware
from tapelab.bellwether.learning.architecture import PAPER
from tapelab.bellwether.learning.channels import Compact, fit_scaling
from tapelab.bellwether.learning.learner import Schedule
from tapelab.bellwether.learning.model_file import Card
from tapelab.bellwether.learning.shards import Labelled, Sample, write_shards
from tapelab.bellwether.learning.training import train_network

GPU = torch.cuda.is_available()
PLAIN_EPOCHS = 3


class PlainModule(lightning.LightningModule):
    def __init__(self, card: Card) -> None:
        super().__init__()
        self.network = plain_grid(card, card.build(seed=0))
        self.epoch_ends: list[float] = []

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        return functional.binary_cross_entropy_with_logits(self.network(batch[0]).squeeze(1), batch[1])

    def validation_step(self, batch: list[torch.Tensor]) -> None:
        self.log("loss", self.training_step(batch))

    def on_train_epoch_end(self) -> None:
        self.trainer.callback_metrics["loss"].item()  # waits for the device
        self.epoch_ends.append(time.perf_counter())

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), PAPER.learning_rate)


def plain_epochs(card: Card, splits: list[Labelled], batch_size: int) -> list[float]:
    """The seconds from the start to each epoch's end."""
    options = {"num_workers": 8, "pin_memory": True, "persistent_workers": True} if GPU else {}
    sets = [TensorDataset(dense_channels(card, Compact(*split[:2])), split.up.float()) for split in splits]
    loaders = [DataLoader(windows, batch_size, shuffle=windows is sets[0], **options) for windows in sets]
    module, started = PlainModule(card), time.perf_counter()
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
    return [end - started for end in module.epoch_ends]


def our_epochs(
    card: Card, splits: list[Labelled], batch_size: int, epochs: int, memory_gb: float | None
) -> list[float]:
    ends: list[float] = []

    def note_time(epoch: int, accuracy: float) -> bool:
        ends.append(time.perf_counter())
        return False

    with tempfile.TemporaryDirectory() as folder:
        budget = hardware.memory_budget(hardware.best_device(), memory_gb)
        shards = [
            write_shards([split], card.scaling, card.window_size, Path(folder, str(number)), budget)
            for number, split in enumerate(splits)
        ]
        schedule = Schedule(epochs, epochs, memory_gb, batch_size=batch_size, devices=(0,), prune=note_time)
        started = time.perf_counter()
        fit = train_network(PAPER, Sample(card.window_size, card.scaling, *shards), schedule, 0, Path(folder)).fit
        ends[-1] = time.perf_counter()
    print(f"{fit.device}: {ends[-1] - started:.1f} s, validation accuracy {fit.validation_accuracy:.1%}", flush=True)
    return [end - started for end in ends]


def fastest_epoch(ends: list[float]) -> float:
    return min(later - earlier for earlier, later in pairwise(ends))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=204_800 if GPU else 4_096)
    parser.add_argument("--batch-size", type=int, default=2048 if GPU else 256)
    parser.add_argument("--epochs", type=int, default=500 if GPU else PLAIN_EPOCHS)
    parser.add_argument("--memory-gb", type=float, help="less than the windows take, to time streaming")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    made = [random_windows(args.windows), random_windows(args.windows // 8, seed=1)]
    splits = [Labelled(*windows, up) for windows, up in made]
    card = Card(PAPER, 289, fit_scaling([made[1][0]]))
    ours = our_epochs(card, splits, args.batch_size, args.epochs, args.memory_gb)
    plain = plain_epochs(card, splits, args.batch_size)

    task, target = f"{args.windows:,} windows, batch {args.batch_size:,}", 20 if GPU else 2
    rest = (args.epochs - PLAIN_EPOCHS) * fastest_epoch(plain)
    peer = f"plain Lightning ({PLAIN_EPOCHS} epochs timed, the others at its fastest)" if rest else "plain Lightning"
    show(f"Training, {args.epochs} epochs of {task}", ours[-1], peer, plain[-1] + rest, target)
    show(f"Training, one epoch of {task}", fastest_epoch(ours), "plain Lightning", fastest_epoch(plain), target)
    print("Windows a second:", " against ".join(f"{args.windows / fastest_epoch(ends):,.0f}" for ends in (ours, plain)))


if __name__ == "__main__":
    main()
