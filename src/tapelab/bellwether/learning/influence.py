"""A trained network's predictions, and how much each trade matters to them."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from tapelab.bellwether.learning import hardware
from tapelab.bellwether.learning.attribution import Attributed, Influence, attribute, attribute_with_pushes
from tapelab.bellwether.learning.channels import NO_VENUE, Compact, Encoder
from tapelab.bellwether.learning.model_file import load_model
from tapelab.bellwether.learning.stems import stem_of
from tapelab.errors import InputError
from tapelab.own.code import Code


class Scorer:
    """Takes unstandardised windows from the host, any number of them, and returns float32 results to it."""

    def __init__(self, model: bytes, device: torch.device | None = None, network: Code | None = None) -> None:
        """`network` is the user's code, which a model of the family `own` needs."""
        self.device = device or hardware.best_device()
        with hardware.repeatable():
            self.card, self.network = load_model(model, network)
        self.encoder = Encoder(self.card.scaling, self.device)
        self.stem = stem_of(self.network.requires_grad_(False).to(self.device), self.encoder)

    def predict(self, windows: Compact, masked: Tensor | None = None) -> Tensor:
        """The probability of a rise. A masked trade has every input at its training mean, and no venue."""

        def probability(batch: Compact, rows: slice) -> tuple[Tensor]:
            if masked is not None:
                mask = masked[rows].to(self.device)
                batch = Compact(batch.values.masked_fill(mask.unsqueeze(2), 0), batch.venue.masked_fill(mask, NO_VENUE))
            return (self.stem.rest(self.stem(batch)[0]).sigmoid(),)

        return self._each_batch(windows, probability, ())[0]

    def influence(self, windows: Compact, score: str) -> Influence:
        """Σ over a trade's channels of the size of their attribution, × 1000."""
        shapes = (), (self.card.window_size,)
        return Influence(*self._each_batch(windows, lambda batch, _: attribute(self.stem, batch, score), *shapes))

    def influence_with_pushes(self, windows: Compact, score: str) -> Attributed:
        """The same, and how far each trade pushes the logit up, whatever its place in the window."""

        def attributed(batch: Compact, _: slice) -> Attributed:
            return attribute_with_pushes(self.stem, batch, score)

        return Attributed(*self._each_batch(windows, attributed, (), *2 * [(self.card.window_size,)]))

    def _each_batch(
        self, windows: Compact, compute: Callable[[Compact, slice], tuple[Tensor, ...]], *shapes: tuple[int, ...]
    ) -> list[Tensor]:
        """Gather what `compute` makes of each standardised batch. `shapes` are those of its results for one window."""
        if (size := windows.venue.shape[1]) != self.card.window_size:
            raise InputError(f"the network reads windows of {self.card.window_size} trades, and these have {size}")
        on_gpu = self.device.type == "cuda"
        results = [torch.empty(len(windows.venue), *shape, pin_memory=on_gpu) for shape in shapes]
        with hardware.repeatable(), torch.no_grad():
            for rows, batch in self._batches(windows):
                computed = compute(self.encoder.standardise(batch, torch.float32), rows)
                for result, part in zip(results, computed, strict=True):
                    result[rows].copy_(part, non_blocking=True)
        if on_gpu:
            torch.cuda.current_stream(self.device).synchronize()
        return results

    def _batches(self, windows: Compact) -> Iterator[tuple[slice, Compact]]:
        size = hardware.windows_at_once(self.device, self.card.window_size, self.card.architecture.family)
        slices = [slice(start, start + size) for start in range(0, len(windows.venue), size)]
        read = 1 + self.card.scaling.columns[-1]  # later inputs need not travel to the device
        batches = (Compact(windows.values[rows, :, :read], windows.venue[rows]) for rows in slices)
        return zip(slices, _uploaded(batches, self.device) if self.device.type == "cuda" else batches, strict=True)


def _uploaded(batches: Iterator[Compact], device: torch.device) -> Iterator[Compact]:
    """While a batch is being scored, a second stream copies the next, and a thread pins the one after."""

    def pin_next() -> list[Tensor]:
        return [torch.empty_like(part, pin_memory=True).copy_(part) for part in next(batches, ())]

    scoring, copying = torch.cuda.current_stream(device), torch.cuda.Stream(device)
    pinned = pin_next()
    with ThreadPoolExecutor(1) as thread:
        while pinned:
            coming = thread.submit(pin_next)
            copying.synchronize()  # or the host would run ahead, and pin everything
            with torch.cuda.stream(copying):
                batch = Compact(*(part.to(device, non_blocking=True) for part in pinned))
            copying.wait_stream(scoring)
            scoring.wait_stream(copying)
            for part in batch:
                part.record_stream(scoring)
            yield batch
            pinned = coming.result()
