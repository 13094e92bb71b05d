"""A training's state after an epoch, as a safetensors file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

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
    flat = {f"{group}/{name}": one.cpu().contiguous() for group, some in groups.items() for name, one in some.items()}
    partial = path.with_suffix(".partial")
    partial.write_bytes(safetensors.torch.save(flat, {"history": json.dumps(asdict(history))}))
    partial.replace(path)


def read_checkpoint(path: Path) -> tuple[History, dict[str, Tensors]]:
    """What was written. A missing or damaged file gives an empty history, so the training starts from its seed."""
    groups: dict[str, Tensors] = {}
    try:
        with safetensors.safe_open(path, "pt") as file:
            for key in file.keys():  # noqa: SIM118 (the file is no dict)
                group, name = key.split("/")
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
            return History(**json.loads(file.metadata()["history"])), groups
    except (FileNotFoundError, SafetensorError):
        return History(), {}
