"""The three influence scores of one batch of standardised windows."""

from typing import NamedTuple

import torch
from torch import Tensor

from tapelab.bellwether.learning import hardware
from tapelab.bellwether.learning.channels import Compact
from tapelab.bellwether.learning.stems import Stem

PAPER_SCALE = 1000
INTEGRATION_STEPS = 32
GRADIENT_SCALE = 64.0  # lifts small gradients out of float16's subnormal range


class Influence(NamedTuple):
    probability: Tensor  # windows
    scores: Tensor  # windows × trades


class Gradient(NamedTuple):
    """The probability's gradient as a product. In a confident window the product itself would underflow float16."""

    probability: Tensor
    of_logit: Tensor  # × GRADIENT_SCALE
    slope: Tensor  # of the sigmoid, one for each window


def attribute(stem: Stem, windows: Compact, score: str) -> Influence:
    differentiate, times_input = {
        "gradient": (_gradient, False),
        "gradient_x_input": (_gradient, True),
        "integrated_gradients": (_mean_gradient_on_path, True),
    }[score]
    features, pull_back = stem(windows)
    probability, of_logit, slope = differentiate(stem, features)
    attribution = pull_back(of_logit)
    if times_input:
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
