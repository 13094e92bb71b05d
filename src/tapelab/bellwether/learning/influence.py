"""A trained network's predictions, and how much each trade matters to them."""

import copy
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from tapelab.bellwether.learning import hardware
from tapelab.bellwether.learning.attribution import Influence, attribute
from tapelab.bellwether.learning.channels import NO_VENUE, Compact, Encoder
from tapelab.bellwether.learning.model_file import load_model
from tapelab.bellwether.learning.stems import Stem, stem_of

PROBED_WINDOWS = 2048
PROBE_TOLERANCE = 0.015  # relative L2, leaving room for the sample's error within the promised 2%


class Scorer:
    """Takes unstandardised windows from the host, any number of them, and returns float32 results to it."""

    def __init__(self, model: bytes, device: torch.device | None = None) -> None:
        self.device = device or hardware.best_device()
        with hardware.repeatable():
            self.card, network = load_model(model)
        network = network.requires_grad_(False).to(self.device)
        self.encoder = Encoder(self.card.scaling, self.device)
        self.exact = stem_of(network, self.encoder)
        # A sequence network is cheap as it is, and its products could overflow float16.
        halved = self.device.type == "cuda" and self.card.architecture.family == "grid"
        self.half = stem_of(copy.deepcopy(network).half(), self.encoder) if halved else None

    def predict(self, windows: Compact, masked: Tensor | None = None) -> Tensor:
        """The probability of a rise. A masked trade has every input at its training mean, and no venue."""

        def probability(batch: Compact, rows: slice) -> tuple[Tensor]:
            if masked is not None:
                mask = masked[rows].to(self.device)
                batch = Compact(batch.values.masked_fill(mask.unsqueeze(2), 0), batch.venue.masked_fill(mask, NO_VENUE))
            return (self.exact.rest(self.exact(batch)[0]).sigmoid(),)

        return self._each_batch(windows, self.exact.dtype, probability, ())[0]

    def influence(self, windows: Compact, score: str) -> Influence:
        """Σ over a trade's channels of the size of their attribution, × 1000."""
        return self._influence(windows, score, self.stem_for(windows, score))

    def stem_for(self, windows: Compact, score: str) -> Stem:
        """float16 only for many windows, and only if it agrees with float32 on a sample of them.

        Rounding flips ReLUs that are near zero. That costs one network 1% of its scores, and another 8%.
        """
        if self.half is None or len(windows.venue) < 8 * PROBED_WINDOWS:
            return self.exact
        probe = Compact(*(part[:: len(part) // PROBED_WINDOWS] for part in windows))
        exact, half = (self._influence(probe, score, stem).scores for stem in (self.exact, self.half))
        return self.half if (half - exact).norm() <= PROBE_TOLERANCE * exact.norm() else self.exact

    def _influence(self, windows: Compact, score: str, stem: Stem) -> Influence:
        def compute(batch: Compact, rows: slice) -> Influence:
            return attribute(stem, batch, score)

        return Influence(*self._each_batch(windows, stem.dtype, compute, (), (self.card.window_size,)))

    def _each_batch(
        self,
        windows: Compact,
        dtype: torch.dtype,
        compute: Callable[[Compact, slice], tuple[Tensor, ...]],
        *shapes: tuple[int, ...],
    ) -> list[Tensor]:
        """Gather what `compute` makes of each standardised batch. `shapes` are those of its results for one window."""
        on_gpu = self.device.type == "cuda"
        results = [torch.empty(len(windows.venue), *shape, pin_memory=on_gpu) for shape in shapes]
        with hardware.repeatable(), torch.no_grad():
            for rows, batch in self._batches(windows):
                for result, part in zip(results, compute(self.encoder.standardise(batch, dtype), rows), strict=True):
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
