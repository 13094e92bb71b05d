"""A network with few weights, for samples too small to teach a convolution which trades matter.

It builds in what a convolution must first discover: a trade speaks through its side, and its traits say how loudly.
With side sₜ, the window's mean side s̄ and a learned weight w of the trade's traits,

    logit = Σₜ rₜ (sₜ − s̄) w(venueₜ, sizeₜ, conditionsₜ, gapₜ) + f(the window's totals),

where rₜ is a learned mix of the spans of recency, and f is a linear term plus a dense layer. A user's own
columns enter both as traits and as totals.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from tapelab.bellwether.attributes import CONDITIONS
from tapelab.bellwether.learning.architecture import Architecture
from tapelab.bellwether.learning.channels import Scaling
from tapelab.bellwether.learning.networks import (
    POOLING_POWER,
    Head,
    Layer,
    PooledNetwork,
    pooling,
    recency_spans,
)

CURVED = ("log_size", "log_gap")  # the weight is a broken line in each of these
KNOTS, KNOT_SPACING = 9, 0.75  # in standard deviations, about the mean
DUMMY_SCALE = 3.0  # gives the dummy of a level with an eighth of the trades the variance of a standardised input


class FlowNetwork(PooledNetwork):
    """A trade's features are its weighted side, and then the inputs whose totals are taken."""

    knots: Tensor
    curved: Tensor  # channels, as the next two
    traits: Tensor
    totalled: Tensor
    trait_scales: Tensor
    flow_scales: Tensor

    def __init__(self, architecture: Architecture, window_size: int, scaling: Scaling) -> None:
        super().__init__()
        inputs = list(enumerate(scaling.inputs))
        numbers = [channel for channel, name in inputs if name in (*CURVED, *CONDITIONS, *scaling.own)]
        venues = list(range(len(inputs), scaling.channels))
        self.side = scaling.inputs.index("side") if "side" in scaling.inputs else None
        self.spans = recency_spans(window_size)
        lengths = torch.tensor(self.spans)
        buffers = {
            "recency": pooling(self.spans, POOLING_POWER),
            "flow_scales": lengths ** (POOLING_POWER - 0.5),  # so that a sum of random sides has variance 1
            "knots": torch.arange(KNOTS) - (KNOTS - 1) / 2,
            "curved": torch.tensor([channel for channel, name in inputs if name in CURVED], dtype=torch.int64),
            "traits": torch.tensor(numbers + venues),
            "trait_scales": torch.tensor([1.0] * len(numbers) + [DUMMY_SCALE] * len(venues)),
            "totalled": torch.tensor([channel for channel, name in inputs if name not in CONDITIONS]),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)
        totals = len(self.spans) * len(self.totalled)
        self.trait_weights = nn.Parameter(torch.zeros(len(self.traits)))
        self.knot_weights = nn.Parameter(torch.zeros(len(self.curved) * KNOTS))
        self.span_weights = nn.Parameter(lengths / window_size)
        self.total_weights = nn.Parameter(torch.zeros(totals))
        self.head = Head(totals, architecture)

    def by_trade(self, windows: Tensor) -> Tensor:
        """Windows × trades × (1 + totalled inputs). The broken line is Σₖ wₖ max(0, 1 − |x / spacing − knotₖ|)."""
        places = (windows.index_select(2, self.curved) / KNOT_SPACING).clamp(-(KNOTS - 1) / 2, (KNOTS - 1) / 2)
        tents = (1 - (places.unsqueeze(3) - self.knots.to(places.dtype)).abs()).relu().flatten(2)
        by_channel = self.trait_weights.new_zeros(windows.shape[2])
        by_channel = by_channel.index_copy(0, self.traits, self.trait_scales * self.trait_weights)
        weight = windows @ by_channel + tents @ (DUMMY_SCALE * self.knot_weights)
        side = torch.zeros_like(weight) if self.side is None else windows[..., self.side]
        flow = (side - side.mean(1, keepdim=True)) * weight
        return torch.cat([flow.unsqueeze(2), windows.index_select(2, self.totalled)], dim=2)

    def from_pooled(self, pooled: Tensor) -> Tensor:
        mix = self.flow_scales * self.span_weights / self.span_weights.norm()
        totals = pooled[..., 1:].flatten(1)
        return pooled[..., 0] @ mix + totals @ self.total_weights + self.head(totals).squeeze(1)

    def penalty(self) -> Tensor:
        """A lasso, since few traits and few totals matter."""
        linear = torch.cat([self.trait_weights, self.knot_weights, self.total_weights])
        return linear.abs().sum() + next(self.head.parameters()).norm(dim=0).sum()

    def layers(self) -> Iterator[Layer]:
        features, weights = 1 + len(self.totalled), len(self.trait_weights) + len(self.knot_weights)
        detail = "the side times a weight of the traits, beside the inputs"
        yield Layer("weighted flow", detail, (self.spans[-1], features), weights)
        detail = f"the last {', '.join(map(str, self.spans))} trades"
        yield Layer("pooling", detail, (len(self.spans), features), 0)
        yield Layer("linear", "added to the output", (1,), len(self.span_weights) + len(self.total_weights))
        yield from self.head.layers()
