"""A training's state after an epoch, as a safetensors file that is followed by its SHA-256."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import safetensors.torch
from torch import Tensor

from tapelab.bellwether.learning.model_file import metadata_of, separate_copies

DIGEST_BYTES = 32
Tensors = dict[str, Tensor]


@dataclass
class History:
    losses: list[float] = field(default_factory=list)  # on the validation windows, after each epoch
    accuracies: list[float] = field(default_factory=list)
    validation_windows: int = 0
    pruned: bool = False
    train_accuracy: float | None = None  # measured once the training is over

    @property
    def best(self) -> int:
        """The first epoch with the lowest validation loss."""
        return self.losses.index(min(self.losses))


def write_checkpoint(path: Path, history: History, groups: dict[str, Tensors]) -> None:
    flat = {f"{group}/{name}": one for group, some in groups.items() for name, one in some.items()}
    partial = path.with_suffix(".partial")
    data = safetensors.torch.save(separate_copies(flat), {"history": json.dumps(asdict(history))})
    partial.write_bytes(data + hashlib.sha256(data).digest())
    partial.replace(path)


def read_checkpoint(path: Path) -> tuple[History, dict[str, Tensors]]:
    """What was written. A missing or damaged file gives an empty history, so the training starts from its seed."""
    sealed = path.read_bytes() if path.exists() else b""
    data = sealed[:-DIGEST_BYTES]
    if hashlib.sha256(data).digest() != sealed[-DIGEST_BYTES:]:
        return History(), {}
    groups: dict[str, Tensors] = {}
    for key, tensor in safetensors.torch.load(data).items():
        group, name = key.split("/")
        groups.setdefault(group, {})[name] = tensor.clone()
    return History(**json.loads(metadata_of(data)["history"])), groups
