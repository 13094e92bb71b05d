"""The start of a trained network, with its gradient written out, since most of the time of influence goes there.

A stem turns windows into features, and pulls a gradient at the features back to the channels. Scaling the channels by
a positive number scales the features alike and leaves the pull-back as it is, so a whole path of integrated gradients
needs the stem only once.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from tapelab.bellwether.learning import hardware
from tapelab.bellwether.learning.channels import NO_VENUE, Compact, Encoder
from tapelab.bellwether.learning.networks import GridNetwork, Network

PullBack = Callable[[Tensor], Tensor]


class Stem:
    """The plainest: the features are the channels."""

    def __init__(self, network: Network, encoder: Encoder) -> None:
        self.encoder, self.dtype = encoder, next(network.parameters()).dtype
        self.rest: Callable[[Tensor], Tensor] = network  # from the features to the logits

    def __call__(self, windows: Compact) -> tuple[Tensor, PullBack]:
        return self.encoder.expand(windows, self.dtype), lambda gradient: gradient


class GridStem(Stem):
    """A grid network's first convolution and pooling, before the bias."""

    def __init__(self, network: GridNetwork, encoder: Encoder) -> None:
        super().__init__(network, encoder)
        self.network, self.rest = network, network.after_first_pooling
        self.first, self.side = network.first, network.sides[0]
        weight = self.first.padded_weight(encoder.width)
        self.kernel = weight.shape[-1]
        # Row code·k² + cell: what a venue's dummy adds to each filter from that cell of the kernel.
        by_venue = weight.permute(1, 2, 3, 0)[encoder.venue_channel] * (encoder.venue_channel > 0).view(-1, 1, 1, 1)
        self.by_venue = by_venue.flatten(0, 2).contiguous()
        dtype = hardware.pull_back_dtype(weight.device)
        self.mirrored = weight.flip(2, 3).transpose(0, 1).to(dtype, memory_format=torch.channels_last)

    def __call__(self, windows: Compact) -> tuple[Tensor, PullBack]:
        if self.dtype == torch.float16:  # tensor cores multiply zeros faster than a table is read
            convolved = self.first.convolve(self.network.as_grid(self.encoder.expand(windows, self.dtype)))
        else:
            convolved = self._convolve_sparsely(windows)
        pooled, maxima = functional.max_pool2d(convolved, 2, return_indices=True)
        shape = convolved.permute(0, 2, 3, 1).shape

        def pull_back(gradient: Tensor) -> Tensor:
            spread = self.mirrored.new_zeros(shape)
            spread.flatten(1, 2).scatter_(1, _by_cell(maxima), _by_cell(gradient).to(spread.dtype))
            grid = functional.conv2d(spread.permute(0, 3, 1, 2), self.mirrored, padding=self.kernel // 2)
            return _by_cell(grid[:, :, : self.side, : self.side]).to(gradient.dtype)

        return pooled, pull_back

    def _convolve_sparsely(self, windows: Compact) -> Tensor:
        """Most channels are venue dummies, of which a trade sets one: look their weights up instead of multiplying."""
        convolved = self.first.convolve(self.network.as_grid(windows.values))
        kernel, side = self.kernel, convolved.shape[-1]
        codes = windows.venue.view(-1, self.side, self.side).int()
        rows = functional.pad(codes, ((kernel - 1) // 2, kernel // 2) * 2, value=NO_VENUE) * kernel**2
        cells = torch.arange(kernel**2, dtype=torch.int32, device=rows.device).view(kernel, kernel)
        read = rows.unfold(1, kernel, 1).unfold(2, kernel, 1)[:, :side, :side].contiguous().add_(cells)
        dummies = functional.embedding_bag(read.view(-1, kernel**2), self.by_venue, mode="sum")
        return convolved.add_(dummies.view(len(codes), side, side, -1).permute(0, 3, 1, 2))


def stem_of(network: Network, encoder: Encoder) -> Stem:
    return GridStem(network, encoder) if isinstance(network, GridNetwork) else Stem(network, encoder)


def _by_cell(grid: Tensor) -> Tensor:
    """Windows × cells × channels, which is how the grid lies in memory."""
    return grid.permute(0, 2, 3, 1).flatten(1, 2)
