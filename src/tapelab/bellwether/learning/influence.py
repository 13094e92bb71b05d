"""A trained network's predictions, and how much each trade matters to them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from tapelab.bellwether.learning import hardware
from tapelab.bellwether.learning.channels import Compact, Encoder
from tapelab.bellwether.learning.model_file import load_model

PAPER_SCALE = 1000
INTEGRATION_STEPS = 32
GRADIENT_SCALE = 256.0  # lifts small gradients out of float16's subnormal range


class Influence(NamedTuple):
    probability: Tensor  # windows
    scores: Tensor  # windows × trades


class Scorer:
    """Takes unstandardised windows from the host, any number of them, and returns float32 results to it."""

    def __init__(self, model: bytes, device: torch.device | None = None) -> None:
        self.device = device or hardware.best_device()
        self.dtype = hardware.scoring_dtype(self.device)
        with hardware.repeatable():
            self.card, network = load_model(model)
        self.network = network.requires_grad_(False).to(self.device, self.dtype)
        self.encoder = Encoder(self.card.scaling).to(self.device)

    def predict(self, windows: Compact, masked: Tensor | None = None) -> Tensor:
        """The probability of a rise. A masked trade has every input at its training mean, and no venue."""

        def probability(dense: Tensor, rows: slice) -> tuple[Tensor]:
            if masked is not None:
                dense.masked_fill_(masked[rows, :, None].to(self.device), 0)
            return (self.network(dense).float().sigmoid(),)

        return self._each_batch(windows, probability, ())[0]

    def influence(self, windows: Compact, score: str) -> Influence:
        """Σ over a trade's channels of the size of their attribution, × 1000."""
        attribute = {
            "gradient": self._gradient,
            "gradient_x_input": self._gradient_x_input,
            "integrated_gradients": self._integrated_gradients,
        }[score]
        return Influence(*self._each_batch(windows, lambda dense, _: attribute(dense), (), (self.card.window_size,)))

    def _differentiate(self, dense: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The probability, and 1000 × its gradient as a product: a tensor like `dense`, and a factor a window.

        The sigmoid's slope stays in the float32 factor, since in a confident window it would underflow float16.
        """
        with torch.enable_grad():
            dense = dense.detach().requires_grad_()
            logits = self.network(dense)
        (gradient,) = torch.autograd.grad(logits, dense, torch.full_like(logits, GRADIENT_SCALE))
        logits = logits.detach().float()
        slope = logits.sigmoid() * (-logits).sigmoid()
        return logits.sigmoid(), gradient, slope.unsqueeze(1) * (PAPER_SCALE / GRADIENT_SCALE)

    def _gradient(self, dense: Tensor) -> Influence:
        probability, gradient, factor = self._differentiate(dense)
        return Influence(probability, _per_trade(gradient) * factor)

    def _gradient_x_input(self, dense: Tensor) -> Influence:
        probability, gradient, factor = self._differentiate(dense)
        return Influence(probability, _per_trade(gradient.float() * dense) * factor)

    def _integrated_gradients(self, dense: Tensor) -> Influence:
        """By the midpoint rule, along the straight path from a window whose trades are all masked."""
        total = torch.zeros_like(dense, dtype=torch.float32)
        for step in range(INTEGRATION_STEPS):
            _, gradient, factor = self._differentiate(dense * ((step + 0.5) / INTEGRATION_STEPS))
            total.addcmul_(gradient, factor.unsqueeze(2))
        return Influence(self.network(dense).float().sigmoid(), _per_trade(total * dense) / INTEGRATION_STEPS)

    def _each_batch(
        self, windows: Compact, compute: Callable[[Tensor, slice], tuple[Tensor, ...]], *shapes: tuple[int, ...]
    ) -> list[Tensor]:
        """Gather what `compute` makes of each batch's channels. `shapes` are those of its results for one window."""
        on_gpu = self.device.type == "cuda"
        results = [torch.empty(len(windows.venue), *shape, pin_memory=on_gpu) for shape in shapes]
        with hardware.repeatable(), torch.no_grad():
            for rows, batch in self._batches(windows):
                dense = self.encoder.expand(self.encoder.standardise(batch, self.dtype), self.dtype)
                for result, part in zip(results, compute(dense, rows), strict=True):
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
    return attribution.abs_().sum(dim=2, dtype=torch.float32)
