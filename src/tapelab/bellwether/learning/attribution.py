"""The three influence scores of one batch of standardised windows, and each trade's push, which ignores its place."""

from typing import NamedTuple

import torch
from torch import Tensor

from tapelab.bellwether.learning import hardware
from tapelab.bellwether.learning.channels import Compact
from tapelab.bellwether.learning.networks import PooledNetwork
from tapelab.bellwether.learning.stems import Stem

PAPER_SCALE = 1000
INTEGRATION_STEPS = 32
GRADIENT_SCALE = 64.0  # lifts small gradients out of float16's subnormal range


class Influence(NamedTuple):
    probability: Tensor  # windows
    scores: Tensor  # windows × trades


class Attributed(NamedTuple):
    probability: Tensor
    scores: Tensor
    pushes: Tensor  # windows × trades: what the trade would add to the logit at an average place, × 1000


class Gradient(NamedTuple):
    """The probability's gradient as a product. In a confident window the product itself would underflow float16."""

    probability: Tensor  # windows
    of_logit: Tensor  # shaped as what it is taken at, and multiplied by GRADIENT_SCALE
    slope: Tensor  # windows: the sigmoid's, p (1 − p)


def attribute(stem: Stem, windows: Compact, score: str) -> Influence:
    """With p the probability and x a window's trades × channels, trade t scores 1000 Σ_c |a[t, c]|, where a is

    gradient:              ∂p/∂x
    gradient_x_input:      x ∂p/∂x
    integrated_gradients:  x times the mean of ∂p/∂x at the points x (k + ½) / 32, for k = 0 … 31.
    """
    return _influence(stem, windows, score, _at_channels(stem, windows, score))


def attribute_with_pushes(stem: Stem, windows: Compact, score: str) -> Attributed:
    """A push is ḡ · (fₜ − f̄), with fₜ the trade's features in the last layer that keeps trades apart.

    f̄ is their mean in the window, and ḡ is the logit's gradient at that layer, averaged over the window's places.
    """
    gradient = _at_channels(stem, windows, score)
    if isinstance(stem.rest, PooledNetwork):
        pushes = _pooled_pushes(stem.rest, stem.encoder.expand(windows, torch.float32))
    else:
        pushes = _channel_pushes(stem, windows, gradient.of_logit)
    return Attributed(*_influence(stem, windows, score, gradient), PAPER_SCALE * (pushes - pushes.mean(1, True)))


def _pooled_pushes(network: PooledNetwork, channels: Tensor) -> Tensor:
    """Windows × trades: ḡ · fₜ, with ḡ = Σₛ (sum s's mean weight on a trade) ∂logit/∂(sum s)."""
    features, trades = network.by_trade(channels), channels.shape[1]
    with torch.enable_grad():
        pooled = network.pool(features).requires_grad_()
        (of_sums,) = torch.autograd.grad(network.from_pooled(pooled).sum(), pooled)
    mean_gradient = network.recency.sum(1) / trades @ of_sums
    return torch.bmm(features[:, :trades], mean_gradient.unsqueeze(2)).squeeze(2)


def _channel_pushes(stem: Stem, windows: Compact, of_logit: Tensor) -> Tensor:
    """A grid's first convolution already mixes trades, so the features are the channels themselves."""
    mean_gradient, inputs = of_logit.mean(1, dtype=torch.float32) / GRADIENT_SCALE, windows.values.shape[2]
    by_venue = mean_gradient[:, inputs:] @ stem.encoder.dummies.T
    by_inputs = torch.bmm(windows.values, mean_gradient[:, :inputs].unsqueeze(2)).squeeze(2)
    return by_inputs + by_venue.gather(1, windows.venue.long())


def _at_channels(stem: Stem, windows: Compact, score: str) -> Gradient:
    features, pull_back = stem(windows)
    gradient = (_mean_gradient_on_path if score == "integrated_gradients" else _gradient)(stem, features)
    return gradient._replace(of_logit=pull_back(gradient.of_logit))


def _influence(stem: Stem, windows: Compact, score: str, gradient: Gradient) -> Influence:
    """This overwrites the gradient."""
    probability, attribution, slope = gradient
    if score != "gradient":
        attribution = attribution * stem.encoder.expand(windows, torch.float32)
    if attribution.dtype == torch.bfloat16:  # too coarse for the sums, many of which would tie
        attribution = attribution.float()
    per_trade = attribution.abs_() @ attribution.new_ones(attribution.shape[2])  # a GPU is slow to sum short rows
    return Influence(probability, per_trade * (slope.unsqueeze(1) * (PAPER_SCALE / GRADIENT_SCALE)))


def _gradient(stem: Stem, features: Tensor) -> Gradient:
    with torch.enable_grad():
        features = features.detach().requires_grad_()
        logits = stem.rest(features)
    with hardware.repeatable(tf32=True):  # on the way back, rounding flips no ReLU
        (of_logit,) = torch.autograd.grad(logits, features, torch.full_like(logits, GRADIENT_SCALE))
    logits = logits.detach()
    return Gradient(logits.sigmoid(), of_logit, logits.sigmoid() * (-logits).sigmoid())


def _mean_gradient_on_path(stem: Stem, features: Tensor) -> Gradient:
    """By the midpoint rule, along the straight path from a window whose trades are all masked."""
    per_window = (-1,) + (1,) * (features.ndim - 1)
    total = torch.zeros_like(features)
    slopes = total.new_full((len(features),), torch.finfo().tiny)
    for step in range(INTEGRATION_STEPS):
        _, of_logit, slope = _gradient(stem, features * ((step + 0.5) / INTEGRATION_STEPS))
        total.addcmul_(of_logit, slope.view(per_window))
        slopes += slope
    return Gradient(stem.rest(features).sigmoid(), total / slopes.view(per_window), slopes / INTEGRATION_STEPS)
