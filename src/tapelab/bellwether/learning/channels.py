"""From compact windows (some numbers and a venue code a trade) to the standardised channels that a network reads."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from tapelab.bellwether.attributes import INPUTS, PAPER_INPUTS

LIMIT = 10.0  # standard deviations: a stub quote or a far-off year cannot swamp the other inputs
NO_VENUE = 255
CACHED_TRADES = 4096  # in float64, their inputs fit a core's cache


class Compact(NamedTuple):
    values: Tensor  # windows × trades × inputs
    venue: Tensor  # windows × trades, uint8


@dataclass(frozen=True)
class Scaling:
    """The channels: each input that varies in the training windows, then each venue that trades in them.

    Any other channel would keep its random weights, and add their noise to every influence score.
    """

    inputs: tuple[str, ...]
    means: tuple[float, ...]
    deviations: tuple[float, ...]
    venues: tuple[int, ...]
    own: tuple[str, ...] = ()  # the user's columns, whether or not they vary

    @property
    def columns(self) -> list[int]:
        """Each input's place in compact windows."""
        return [(*INPUTS, *self.own).index(name) for name in self.inputs]

    @property
    def channels(self) -> int:
        return len(self.inputs) + len(self.venues)

    def of_paper(self) -> "Scaling":
        """Without the inputs that the paper lacks, which are the last."""
        kept = sum(name in PAPER_INPUTS for name in self.inputs)
        return Scaling(self.inputs[:kept], self.means[:kept], self.deviations[:kept], self.venues)


def fit_scaling(training: Iterable[Compact], own: tuple[str, ...] = ()) -> Scaling:
    """Each input's mean and standard deviation, in one pass over the training windows.

    With x₀ the first trade's value and d = x − x₀, the mean is x₀ + mean(d) and the variance mean(d²) − mean(d)².
    So a constant gives exactly 0. Only the `own` columns can have missing values, which are left out.
    """
    names, origin = (*INPUTS, *own), None
    sums, trades = torch.zeros(2, len(names), dtype=torch.float64), torch.zeros(len(names), dtype=torch.int64)
    venues = torch.zeros(NO_VENUE, dtype=torch.int64)
    for part in training:
        by_input = part.values.permute(2, 0, 1).flatten(1)
        origin = by_input[:, 0].double().nan_to_num(0, 0, 0) if origin is None else origin
        for values in by_input.split(CACHED_TRADES, dim=1):
            centred = values.double() - origin.unsqueeze(1)
            missing = ~centred[len(INPUTS) :].isfinite()
            centred[len(INPUTS) :].masked_fill_(missing, 0)
            trades[len(INPUTS) :] -= missing.sum(1)
            sums += torch.stack([centred.sum(1), centred.square_().sum(1)])
        venues += torch.bincount(part.venue.flatten(), minlength=NO_VENUE)
        trades += part.venue.numel()
    if origin is None:
        raise ValueError("there is no training window to take the scaling from")
    shift, square = sums / trades
    deviations = (square - shift.square()).sqrt()
    if not deviations[: len(PAPER_INPUTS)].any():  # every network needs one input
        deviations[0] = 1
    varies = deviations > 0
    return Scaling(
        inputs=tuple(name for name, kept in zip(names, varies, strict=True) if kept),
        means=tuple((origin + shift)[varies].tolist()),
        deviations=tuple(deviations[varies].tolist()),
        venues=tuple(venues.nonzero().flatten().tolist()),
        own=own,
    )


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


class Encoder:
    """Applies a scaling on the device that holds the windows."""

    def __init__(self, scaling: Scaling, device: torch.device) -> None:
        # cuDNN convolves 64 channels faster than 40. A CPU multiplies bfloat16 in pairs.
        self.width = round_up(scaling.channels, 32 if device.type == "cuda" else 2)
        self.columns = torch.tensor(scaling.columns, device=device)
        self.may_be_missing = bool(scaling.own)
        self.means = torch.tensor(scaling.means, device=device)
        self.deviations = torch.tensor(scaling.deviations, device=device)
        channel = {code: number for number, code in enumerate(scaling.venues, len(scaling.inputs))}
        # By venue code. One with no dummy points at the first input's channel.
        self.venue_channel = torch.tensor([channel.get(code, 0) for code in range(NO_VENUE + 1)], device=device)
        channels = torch.arange(len(scaling.inputs), self.width, device=device)
        self.dummies = (self.venue_channel.unsqueeze(1) == channels).float()

    def standardise(self, raw: Compact, dtype: torch.dtype) -> Compact:
        """Windows × trades × the scaling's inputs: (x − mean) / deviation, clipped at ± LIMIT, and 0 if missing."""
        values = raw.values.permute(2, 0, 1)[self.columns].permute(1, 2, 0)  # a table's columns lie apart in memory
        values = values.sub_(self.means).div_(self.deviations).clamp_(-LIMIT, LIMIT)
        if self.may_be_missing:
            values.nan_to_num_(0)
        return Compact(values.to(dtype, memory_format=torch.contiguous_format, copy=True), raw.venue)

    def expand(self, standardised: Compact, dtype: torch.dtype) -> Tensor:
        """Windows × trades × channels: the inputs, a 0/1 dummy for each venue, and zeros to fill the width."""
        values, venue = standardised
        values = values[..., : len(self.columns)]  # the paper's network trains on shards that hold further inputs
        return torch.cat([values.to(dtype), functional.embedding(venue.int(), self.dummies.to(dtype))], dim=2)
