"""A trained network's predictions, and how much each trade matters to them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from tapelab.bellwether.learning import hardware
from tapelab.bellwether.learning.channels import NO_VENUE, Compact, Encoder
from tapelab.bellwether.learning.model_file import load_model
from tapelab.bellwether.learning.stems import stem_of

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


class Scorer:
    """Takes unstandardised windows from the host, any number of them, and returns float32 results to it."""

    def __init__(self, model: bytes, device: torch.device | None = None) -> None:
        self.device = device or hardware.best_device()
        with hardware.repeatable():
            self.card, network = load_model(model)
        self.dtype = hardware.scoring_dtype(self.device, self.card.architecture.family)
        self.encoder = Encoder(self.card.scaling, self.device)
        self.stem = stem_of(network.requires_grad_(False).to(self.device, self.dtype), self.encoder)

    def predict(self, windows: Compact, masked: Tensor | None = None) -> Tensor:
        """The probability of a rise. A masked trade has every input at its training mean, and no venue."""

        def probability(batch: Compact, rows: slice) -> tuple[Tensor]:
            if masked is not None:
                mask = masked[rows].to(self.device)
                batch = Compact(batch.values.masked_fill(mask.unsqueeze(2), 0), batch.venue.masked_fill(mask, NO_VENUE))
            return (self.stem.rest(self.stem(batch)[0]).float().sigmoid(),)

        return self._each_batch(windows, probability, ())[0]

    def influence(self, windows: Compact, score: str) -> Influence:
        """Σ over a trade's channels of the size of their attribution, × 1000."""
        differentiate, times_input = {
            "gradient": (self._gradient, False),
            "gradient_x_input": (self._gradient, True),
            "integrated_gradients": (self._mean_gradient_on_path, True),
        }[score]

        def attribute(batch: Compact, rows: slice) -> Influence:
            features, pull_back = self.stem(batch)
            probability, of_logit, slope = differentiate(features)
            attribution = pull_back(of_logit)
            if times_input:
                attribution = attribution.float() * self.encoder.expand(batch, self.dtype)
            factor = slope.unsqueeze(1) * (PAPER_SCALE / GRADIENT_SCALE)
            return Influence(probability, _per_trade(attribution) * factor)

        return Influence(*self._each_batch(windows, attribute, (), (self.card.window_size,)))

    def _gradient(self, features: Tensor) -> Gradient:
        with torch.enable_grad():
            features = features.detach().requires_grad_()
            logits = self.stem.rest(features)
        (of_logit,) = torch.autograd.grad(logits, features, torch.full_like(logits, GRADIENT_SCALE))
        logits = logits.detach().float()
        return Gradient(logits.sigmoid(), of_logit, logits.sigmoid() * (-logits).sigmoid())

    def _mean_gradient_on_path(self, features: Tensor) -> Gradient:
        """By the midpoint rule, along the straight path from a window whose trades are all masked."""
        per_window = (-1,) + (1,) * (features.ndim - 1)
        total = torch.zeros_like(features, dtype=torch.float32)
        slopes = total.new_full((len(features),), torch.finfo().tiny)
        for step in range(INTEGRATION_STEPS):
            _, of_logit, slope = self._gradient(features * ((step + 0.5) / INTEGRATION_STEPS))
            total.addcmul_(of_logit, slope.view(per_window))
            slopes += slope
        of_logit = (total / slopes.view(per_window)).to(self.dtype)
        return Gradient(self.stem.rest(features).float().sigmoid(), of_logit, slopes / INTEGRATION_STEPS)

    def _each_batch(
        self, windows: Compact, compute: Callable[[Compact, slice], tuple[Tensor, ...]], *shapes: tuple[int, ...]
    ) -> list[Tensor]:
        """Gather what `compute` makes of each standardised batch. `shapes` are those of its results for one window."""
        on_gpu = self.device.type == "cuda"
        results = [torch.empty(len(windows.venue), *shape, pin_memory=on_gpu) for shape in shapes]
        with hardware.repeatable(), torch.no_grad():
            for rows, batch in self._batches(windows):
                computed = compute(self.encoder.standardise(batch, self.dtype), rows)
                for result, part in zip(results, computed, strict=True):
                    result[rows].copy_(part, non_blocking=True)
        if on_gpu:
            torch.cuda.current_stream(self.device).synchronize()
        return results

    def _batches(self, windows: Compact) -> Iterator[tuple[slice, Compact]]:
        """On a GPU, the host stages a batch and a second stream copies it while the one before is being scored."""
        size = hardware.windows_at_once(self.device, self.card.window_size)
        copying = torch.cuda.Stream(self.device) if self.device.type == "cuda" else None
        for start in range(0, len(windows.venue), size):
            rows = slice(start, start + size)
            batch = Compact(windows.values[rows], windows.venue[rows])
            if copying is not None:
                scoring = torch.cuda.current_stream(self.device)
                staged = [torch.empty_like(part, pin_memory=True).copy_(part) for part in batch]
                with torch.cuda.stream(copying):
                    batch = Compact(*(part.to(self.device, non_blocking=True) for part in staged))
                    copying.wait_stream(scoring)  # the next copy waits for the last batch, which bounds the memory
                scoring.wait_stream(copying)
                for part in batch:
                    part.record_stream(scoring)
            yield rows, batch


def _per_trade(attribution: Tensor) -> Tensor:
    """A GPU is slow to sum short rows, and quick to multiply them by ones."""
    return attribution.abs_() @ attribution.new_ones(attribution.shape[2])
