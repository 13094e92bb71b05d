"""What the search chooses: a network's layers, and how it is trained."""

from dataclasses import dataclass
from typing import Literal

Family = Literal["grid", "flow", "sequence", "own"]
Initialiser = Literal["he_normal", "he_uniform", "glorot_uniform"]


@dataclass(frozen=True)
class Architecture:
    family: Family
    filters: tuple[int, ...]  # of each convolution; a sequence network has one, and a flow network none
    kernels: tuple[int, ...]  # k × k cells of the grid, or k trades of the sequence
    units: tuple[int, ...]  # of each dense layer
    dropouts: tuple[float, ...]  # after each dense layer
    initialiser: Initialiser | Literal["own"]  # a user's module draws its own first weights
    learning_rate: float
    clip: float  # the largest norm of a step's gradient
    decay: float = 0.0  # the strength of the penalties on weights × √(training windows), so that it fades with data
    extra_inputs: bool = False  # whether it reads each trade's side and sale conditions beside the paper's attributes

    def describe(self) -> str:
        if self.family == "own":
            return "your own module"
        convolutions = (
            f"{filters}@{kernel}×{kernel}" if self.family == "grid" else f"{filters}@{kernel}"
            for filters, kernel in zip(self.filters, self.kernels, strict=True)
        )
        first = f"convolutions {', '.join(convolutions)}" if self.filters else "weighted flow"
        return f"{first}; dense {', '.join(map(str, self.units))}"


@dataclass(frozen=True)
class Fit:
    """How a training went. The accuracies and the loss are those of the weights that were kept."""

    validation_accuracy: float
    train_accuracy: float
    validation_loss: float
    epochs: int
    parameters: int
    train_windows: int
    epoch_windows: int  # drawn from them for each epoch
    validation_windows: int  # on which it was measured
    device: str


# The paper's Table 5. It counts four convolutions and lists three: the fourth repeats the third.
PAPER = Architecture(
    family="grid",
    filters=(96, 70, 35, 35),
    kernels=(4, 2, 3, 3),
    units=(304, 224, 544),
    dropouts=(0.2729, 0.3348, 0.1340),
    initialiser="he_normal",
    learning_rate=0.0010427,
    clip=1.0306,
)

# Where the search starts in the other families.
WEIGHTED_FLOW = Architecture(
    family="flow",
    filters=(),
    kernels=(),
    units=(16,),
    dropouts=(0.1,),
    initialiser="glorot_uniform",
    learning_rate=0.01,
    clip=1.0,
    decay=0.5,
    extra_inputs=True,
)
OWN_MODULE = Architecture(
    family="own",
    filters=(),
    kernels=(),
    units=(),
    dropouts=(),
    initialiser="own",
    learning_rate=0.003,
    clip=1.0,
    decay=0.1,
    extra_inputs=True,
)
PER_TRADE = Architecture(
    family="sequence",
    filters=(16,),
    kernels=(1,),
    units=(32,),
    dropouts=(0.1,),
    initialiser="glorot_uniform",
    learning_rate=0.01,
    clip=1.0,
    decay=0.3,
    extra_inputs=True,
)
