"""The convolutional networks, and what all families share. Each turns windows × trades × channels into a logit."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from tapelab.bellwether.learning.architecture import Architecture, Initialiser
from tapelab.bellwether.learning.channels import Scaling, round_up

INITIALISERS: dict[str, Callable[..., Tensor]] = {
    "he_normal": partial(nn.init.kaiming_normal_, nonlinearity="relu"),
    "he_uniform": partial(nn.init.kaiming_uniform_, nonlinearity="relu"),
    "glorot_uniform": nn.init.xavier_uniform_,
}
# A span's sum is divided by its length to this power. A power of 1 would keep a lasting feature the same size in
# every span, and ½ one that varies from trade to trade. Windows have both.
POOLING_POWER = 0.875


class Layer(NamedTuple):
    name: str
    detail: str
    output: tuple[int, ...]
    parameters: int


def count_parameters(module: nn.Module) -> int:
    return sum(weights.numel() for weights in module.parameters())


class Head(nn.Sequential):
    """Dense layers with ReLU and dropout, then the logit."""

    def __init__(self, features: int, architecture: Architecture) -> None:
        super().__init__()
        widths = pairwise((features, *architecture.units))
        for (before, after), dropout in zip(widths, architecture.dropouts, strict=True):
            self.extend([nn.Linear(before, after), nn.ReLU(), nn.Dropout(dropout)])
        self.append(nn.Linear(architecture.units[-1], 1))

    def layers(self) -> Iterator[Layer]:
        *hidden, last = self
        for dense, dropout in zip(hidden[::3], hidden[2::3], strict=True):
            assert isinstance(dense, nn.Linear)
            detail = f"{dense.out_features} units, ReLU, dropout {dropout.p:.3g}"
            yield Layer("dense", detail, (dense.out_features,), count_parameters(dense))
        yield Layer("output", "sigmoid", (1,), count_parameters(last))


class PooledConvolution(nn.Conv2d):
    """A convolution with "same" padding, ReLU and 2 × 2 max pooling, in the order that does the least work."""

    def forward(self, grid: Tensor) -> Tensor:
        return self.activate(functional.max_pool2d(self.convolve(grid), min(grid.shape[-1], 2)))

    def padded_weight(self, channels: int) -> Tensor:
        """For a grid of so many channels, with zero filters up to a multiple of 16, which tensor cores need."""
        spare = round_up(self.out_channels, 16) - self.out_channels
        return functional.pad(self.weight, (0, 0, 0, 0, 0, channels - self.in_channels, 0, spare))

    def convolve(self, grid: Tensor, weight: Tensor | None = None) -> Tensor:
        weight = self.padded_weight(grid.shape[1]) if weight is None else weight
        kernel, side = self.kernel_size[0], grid.shape[-1]
        # An even kernel has one more cell of padding after the grid. Pooling drops an odd side's last row and
        # column, which alone would read it.
        if kernel % 2 == 0 and (side % 2 == 0 or side == 1):
            grid = functional.pad(grid, (0, 1, 0, 1))
        return functional.conv2d(grid, weight, padding=(kernel - 1) // 2)

    def activate(self, pooled: Tensor) -> Tensor:
        """The bias and ReLU commute with the maximum, and after it they touch a quarter of the cells."""
        assert self.bias is not None
        bias = functional.pad(self.bias, (0, pooled.shape[1] - self.out_channels))
        return (pooled + bias.to(pooled.dtype)[:, None, None]).relu_()


class Network(nn.Module):
    head: Head

    def penalty(self) -> Tensor | float:
        """What training adds to the loss, beside weight decay and with the same strength."""
        return 0.0

    def layers(self) -> Iterator[Layer]:
        raise NotImplementedError


class GridNetwork(Network):
    """The paper's: a window's m² trades fill an m × m grid, row by row."""

    def __init__(self, architecture: Architecture, window_size: int, scaling: Scaling) -> None:
        super().__init__()
        self.sides = [max(math.isqrt(window_size) >> depth, 1) for depth in range(len(architecture.filters) + 1)]
        self.filters = architecture.filters[-1]
        shapes = zip(pairwise((scaling.channels, *architecture.filters)), architecture.kernels, strict=True)
        first, *later = (PooledConvolution(*widths, kernel) for widths, kernel in shapes)
        self.first, self.later = first, nn.Sequential(*later)
        self.head = Head(self.sides[-1] ** 2 * self.filters, architecture)

    def forward(self, windows: Tensor) -> Tensor:
        return self.after_first_pooling(functional.max_pool2d(self.first.convolve(self.as_grid(windows)), 2))

    def as_grid(self, windows: Tensor) -> Tensor:
        return windows.unflatten(1, (self.sides[0], self.sides[0])).permute(0, 3, 1, 2)  # channels last, with no copy

    def after_first_pooling(self, pooled: Tensor) -> Tensor:
        return self.head(self.later(self.first.activate(pooled))[:, : self.filters].flatten(1)).squeeze(1)

    def layers(self) -> Iterator[Layer]:
        for convolution, (before, after) in zip([self.first, *self.later], pairwise(self.sides), strict=True):
            filters, _, kernel, _ = convolution.weight.shape
            detail = f"{filters} filters of {kernel} × {kernel}, ReLU"
            yield Layer("convolution", detail, (before, before, filters), count_parameters(convolution))
            if before > 1:
                yield Layer("pooling", "maximum of 2 × 2", (after, after, filters), 0)
        yield from self.head.layers()


class GatedConvolution(nn.Linear):
    """Reads a trade and the `kernel` − 1 before it. A filter is the product of a linear value and a ReLU gate.

    The gate can pick out a kind of trade and the value its side. A trade that shuts every gate has no gradient.
    """

    def __init__(self, channels: int, filters: int, kernel: int) -> None:
        super().__init__(channels * kernel, 2 * filters)
        self.channels, self.filters, self.kernel = channels, filters, kernel

    def forward(self, windows: Tensor) -> Tensor:
        """Windows × places × filters. The last `kernel` − 1 places lie past the window's end, and mean nothing."""
        by_lag = self.weight.view(-1, 1, self.kernel, self.channels)
        weight = functional.pad(by_lag.flip(2), (0, windows.shape[-1] - self.channels))
        row = windows.unsqueeze(1).permute(0, 3, 1, 2)  # channels last, which conv1d would copy to channels first
        value, gate = (
            functional.conv2d(row, *half, padding=(0, self.kernel - 1))
            for half in zip(weight.permute(0, 3, 1, 2).chunk(2), self.bias.chunk(2), strict=True)
        )
        return (value * gate.relu_()).permute(0, 2, 3, 1).flatten(1, 2)


class PooledNetwork(Network):
    """Makes the same features of every trade, and knows a trade's place only by the sums that it enters."""

    recency: Tensor  # sums × trades

    def by_trade(self, windows: Tensor) -> Tensor:
        """Windows × trades × features."""
        raise NotImplementedError

    def from_pooled(self, pooled: Tensor) -> Tensor:
        """From windows × sums × features to the logits."""
        raise NotImplementedError

    def pool(self, features: Tensor) -> Tensor:
        return torch.bmm(self.recency.expand(len(features), -1, -1), features)

    def forward(self, windows: Tensor) -> Tensor:
        return self.from_pooled(self.pool(self.by_trade(windows)))


class SequenceNetwork(PooledNetwork):
    """Reads every trade with the same filters, then pools the last 1, 4, 16, … trades and the whole window."""

    def __init__(self, architecture: Architecture, window_size: int, scaling: Scaling) -> None:
        super().__init__()
        (filters,), (kernel,) = architecture.filters, architecture.kernels
        self.spans = recency_spans(window_size)
        self.convolution = GatedConvolution(scaling.channels, filters, kernel)
        recency = functional.pad(pooling(self.spans, POOLING_POWER), (0, kernel - 1))
        self.register_buffer("recency", recency, persistent=False)
        self.head = Head(len(self.spans) * filters, architecture)

    def by_trade(self, windows: Tensor) -> Tensor:
        return self.convolution(windows)

    def from_pooled(self, pooled: Tensor) -> Tensor:
        return self.head(pooled.flatten(1)).squeeze(1)

    def penalty(self) -> Tensor:
        """A group lasso: it drops a filter from each span in which it is of no use."""
        return next(self.head.parameters()).norm(dim=0).sum()

    def layers(self) -> Iterator[Layer]:
        filters = self.convolution.filters
        detail = f"{filters} gated filters of length {self.convolution.kernel}"
        yield Layer("convolution", detail, (self.spans[-1], filters), count_parameters(self.convolution))
        detail = f"the last {', '.join(map(str, self.spans))} trades"
        yield Layer("pooling", detail, (len(self.spans), filters), 0)
        yield from self.head.layers()


def recency_spans(window_size: int) -> list[int]:
    """The last 1, 4, 16, … trades, and the whole window."""
    return [*(4**power for power in range(window_size.bit_length()) if 2 * 4**power <= window_size), window_size]


def pooling(spans: list[int], power: float) -> Tensor:
    """Spans × trades: a row sums its span's trades, and divides by their number to this power."""
    lengths = torch.tensor(spans).unsqueeze(1)
    return (torch.arange(spans[-1], 0, -1) <= lengths) / lengths**power


def initialise(network: Network, initialiser: Initialiser, seed: int) -> None:
    generator = torch.Generator().manual_seed(seed)
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            assert layer.bias is not None
            INITIALISERS[initialiser](layer.weight, generator=generator)
            nn.init.zeros_(layer.bias)
