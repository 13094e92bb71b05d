"""The paper's network and its inputs as one would first write them: the benchmarks' peer and the tests' reference."""

import math

import torch
from torch import Tensor, nn

from tapelab.bellwether.attributes import INPUTS, PAPER_INPUTS, PAPER_VENUES
from tapelab.bellwether.learning.channels import Compact
from tapelab.bellwether.learning.model_file import NetworkCard


def random_windows(count: int, size: int = 289, seed: int = 0) -> tuple[Compact, Tensor]:
    """Windows with all 35 of the paper's channels, and labels that shift one input, which a few steps can learn."""
    generator = torch.Generator().manual_seed(seed)
    columns = torch.randn(len(INPUTS), count, size, generator=generator)  # laid out as in a table
    columns[len(PAPER_INPUTS) :] = 0  # a constant gets no channel
    values = columns.permute(1, 2, 0)
    venue = torch.randint(PAPER_VENUES, (count, size), generator=generator, dtype=torch.uint8)
    up = torch.rand(count, generator=generator) < 0.5
    values[up, :, 3] += 1
    return Compact(values, venue), up.byte()


def dense_channels(card: NetworkCard, windows: Compact, dtype: torch.dtype = torch.float32) -> Tensor:
    """Windows × channels × trades."""
    scaling = card.scaling
    inputs = [
        ((windows.values[..., INPUTS.index(name)].to(dtype) - mean) / deviation).clamp(-10, 10)
        for name, mean, deviation in zip(scaling.inputs, scaling.means, scaling.deviations, strict=True)
    ]
    return torch.stack(inputs + [(windows.venue == code).to(dtype) for code in scaling.venues], dim=1)


def plain_grid(card: NetworkCard, weights_from: nn.Module) -> nn.Sequential:
    """A `grid` network of stock layers, from windows × channels × trades to the logit."""
    architecture, side, channels = card.architecture, math.isqrt(card.window_size), card.scaling.channels
    layers: list[nn.Module] = [nn.Unflatten(2, (side, side))]
    for filters, kernel in zip(architecture.filters, architecture.kernels, strict=True):
        layers += [nn.Conv2d(channels, filters, kernel, padding="same"), nn.ReLU(), nn.MaxPool2d(min(side, 2))]
        side, channels = max(side // 2, 1), filters
    layers.append(nn.Flatten())
    features = side * side * channels
    for units, dropout in zip(architecture.units, architecture.dropouts, strict=True):
        layers += [nn.Linear(features, units), nn.ReLU(), nn.Dropout(dropout)]
        features = units
    plain = nn.Sequential(*layers, nn.Linear(features, 1))
    plain.load_state_dict(dict(zip(plain.state_dict(), weights_from.state_dict().values(), strict=True)))
    return plain
