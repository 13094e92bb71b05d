"""The start of a trained network, with its gradient written out, since most of the time of influence goes there.

A stem turns windows into features, and pulls a gradient at the features back to the channels. Scaling the channels by
a positive number scales the features alike and leaves the pull-back as it is, so a whole path of integrated gradients
needs the stem only once.

The way forward keeps float32's precision. Rounding to float16 or tf32 flips ReLUs that are near zero, which was seen
to put one network's scores 1.3% off, and another's 8%.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from tapelab.bellwether.learning import hardware
from tapelab.bellwether.learning.channels import NO_VENUE, Compact, Encoder, round_up
from tapelab.bellwether.learning.networks import GridNetwork, Network

PullBack = Callable[[Tensor], Tensor]


class Stem:
    """The plainest: the features are the channels."""

    def __init__(self, network: Network, encoder: Encoder) -> None:
        self.encoder = encoder
        self.rest: Callable[[Tensor], Tensor] = network  # from the features to the logits

    def __call__(self, windows: Compact) -> tuple[Tensor, PullBack]:
        return self.encoder.expand(windows, torch.float32), lambda gradient: gradient


class GridStem(Stem):
    """A grid network's first convolution and pooling, before the bias."""

    def __init__(self, network: GridNetwork, encoder: Encoder) -> None:
        super().__init__(network, encoder)
        self.network, self.rest = network, network.after_first_pooling
        self.first, self.side, self.kernel = network.first, network.sides[0], network.first.kernel_size[0]
        mirrored = self.first.padded_weight(encoder.width).flip(2, 3).transpose(0, 1)
        self.mirrored = mirrored.to(hardware.pull_back_dtype(mirrored.device), memory_format=torch.channels_last)

    def __call__(self, windows: Compact) -> tuple[Tensor, PullBack]:
        convolved = self.convolve(windows)
        pooled, maxima = functional.max_pool2d(convolved, 2, return_indices=True)
        shape = convolved.permute(0, 2, 3, 1).shape

        def pull_back(gradient: Tensor) -> Tensor:
            spread = self.mirrored.new_zeros(shape)
            spread.flatten(1, 2).scatter_(1, _by_cell(maxima), _by_cell(gradient).to(spread.dtype))
            grid = functional.conv2d(spread.permute(0, 3, 1, 2), self.mirrored, padding=self.kernel // 2)
            return _by_cell(grid[:, :, : self.side, : self.side])

        return pooled, pull_back

    def convolve(self, windows: Compact) -> Tensor:
        raise NotImplementedError


class LookUpStem(GridStem):
    """For a CPU. Most channels are venue dummies, of which a trade sets one: their weights are looked up."""

    def __init__(self, network: GridNetwork, encoder: Encoder) -> None:
        super().__init__(network, encoder)
        channel = encoder.venue_channel
        by_venue = self.first.padded_weight(encoder.width).permute(1, 2, 3, 0)[channel] * (channel > 0).view(
            -1, 1, 1, 1
        )
        self.by_venue = by_venue.flatten(0, 2).contiguous()  # row code·k² + the kernel's cell; a column a filter

    def convolve(self, windows: Compact) -> Tensor:
        convolved = self.first.convolve(self.network.as_grid(windows.values))
        kernel, side = self.kernel, convolved.shape[-1]
        codes = windows.venue.view(-1, self.side, self.side).int()
        rows = functional.pad(codes, ((kernel - 1) // 2, kernel // 2) * 2, value=NO_VENUE) * kernel**2
        cells = torch.arange(kernel**2, dtype=torch.int32).view(kernel, kernel)
        read = rows.unfold(1, kernel, 1).unfold(2, kernel, 1)[:, :side, :side].contiguous().add_(cells)
        dummies = functional.embedding_bag(read.view(-1, kernel**2), self.by_venue, mode="sum")
        return convolved.add_(dummies.view(len(codes), side, side, -1).permute(0, 3, 1, 2))


class SplitStem(GridStem):
    """For a GPU, whose tensor cores read 11 bits of a number. So each is split into those and the remainder.

    x·w = x₁·w₁ + x₁·w₂ + x₂·w₁, to 22 bits. The three terms lie side by side as channels; a dummy has no remainder.
    """

    def __init__(self, network: GridNetwork, encoder: Encoder) -> None:
        super().__init__(network, encoder)
        self.inputs, self.channels = len(encoder.columns), self.first.in_channels
        high, low = _split(self.first.padded_weight(self.channels))
        terms = torch.cat([high, low, high[:, : self.inputs]], dim=1)
        self.terms = functional.pad(terms, (0, 0, 0, 0, 0, round_up(terms.shape[1], 32) - terms.shape[1]))

    def convolve(self, windows: Compact) -> Tensor:
        high, low = _split(windows.values)
        dense = high.new_zeros((*windows.venue.shape, self.terms.shape[1]))
        twice = dense[..., : 2 * self.channels].unflatten(2, (2, self.channels))
        twice.scatter_(3, self.encoder.venue_channel[windows.venue.long()][..., None, None].expand(-1, -1, 2, 1), 1)
        twice[..., : self.inputs] = high.unsqueeze(2)
        dense[..., 2 * self.channels :][..., : self.inputs] = low
        with hardware.repeatable(tf32=True):
            return self.first.convolve(self.network.as_grid(dense), self.terms)


def stem_of(network: Network, encoder: Encoder) -> Stem:
    if not isinstance(network, GridNetwork):
        return Stem(network, encoder)
    return (SplitStem if network.first.weight.is_cuda else LookUpStem)(network, encoder)


def _split(numbers: Tensor) -> tuple[Tensor, Tensor]:
    high = numbers.half().float()
    return high, numbers - high


def _by_cell(grid: Tensor) -> Tensor:
    """Windows × cells × channels, which is how the grid lies in memory."""
    return grid.permute(0, 2, 3, 1).flatten(1, 2)
