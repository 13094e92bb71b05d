"""Standardised windows on disk, and their way to the device: all at once if they fit, else a load at a time."""

import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from tapelab.bellwether.learning.channels import Compact, Encoder, Scaling
from tapelab.errors import CacheLostError

SHARD_BYTES = 16_000_000
SMALLEST_SHARD = 8  # windows
LOAD_BYTES = 1_000_000_000  # 60 shards from all over the sample are mix enough


class LabelledWindows(NamedTuple):
    values: Tensor  # windows × trades × inputs
    venue: Tensor  # windows × trades
    up: Tensor  # windows


@dataclass(frozen=True)
class Shards:
    folder: Path
    sizes: tuple[int, ...]  # windows in each shard
    window_bytes: int

    @property
    def windows(self) -> int:
        return sum(self.sizes)

    def read(self, shard: int) -> LabelledWindows:
        path = self.folder / f"{shard}.safetensors"
        try:
            return LabelledWindows(**safetensors.torch.load_file(path))
        except (FileNotFoundError, SafetensorError) as error:
            raise CacheLostError(f"{path} is missing or damaged") from error


@dataclass(frozen=True)
class ShardedSample:
    """What a training learns from."""

    window_size: int
    scaling: Scaling
    train: Shards
    validation: Shards


def write_shards(
    parts: Iterable[LabelledWindows], scaling: Scaling, window_size: int, folder: Path, budget: int
) -> Shards:
    """Standardise `parts` and write them as float16, in shards so small that `budget` bytes hold many."""
    folder.mkdir(parents=True, exist_ok=True)
    encoder = Encoder(scaling, torch.device("cpu"))
    window_bytes = window_size * (2 * len(scaling.inputs) + 1) + 1
    standardised = (
        LabelledWindows(*encoder.standardise(Compact(part.values, part.venue), torch.float16), part.up)
        for part in parts
    )
    sizes: list[int] = []
    for shard in _regrouped(standardised, max(min(SHARD_BYTES, budget // 128) // window_bytes, SMALLEST_SHARD)):
        (folder / f"{len(sizes)}.safetensors").write_bytes(safetensors.torch.save(shard._asdict()))
        sizes.append(len(shard.up))
    return Shards(folder, tuple(sizes), window_bytes)


def _regrouped(parts: Iterable[LabelledWindows], size: int) -> Iterator[LabelledWindows]:
    waiting: list[LabelledWindows] = []
    room = size
    for part in parts:
        while len(part.up):
            waiting.append(LabelledWindows(*(column[:room] for column in part)))
            part = LabelledWindows(*(column[room:] for column in part))
            room -= len(waiting[-1].up)
            if not room:
                yield LabelledWindows(*map(torch.cat, zip(*waiting, strict=True)))
                waiting, room = [], size
    if waiting:
        yield LabelledWindows(*map(torch.cat, zip(*waiting, strict=True)))


class ShardLoader:
    """Loads shards into a buffer on the device, whose address never changes, as a CUDA graph needs."""

    def __init__(self, shards: Shards, device: torch.device, budget: int) -> None:
        self.shards = shards
        self.resident = self.shards.windows * shards.window_bytes <= budget
        # Streaming holds three loads: one in the buffer, one that was read, and one being read.
        streamed = max(min(budget // 3, LOAD_BYTES) // (self.shards.sizes[0] * shards.window_bytes), 1)
        self.shards_per_load = len(self.shards.sizes) if self.resident else streamed
        capacity = min(self.shards.windows, self.shards_per_load * self.shards.sizes[0])
        self.buffer = LabelledWindows(
            *(column.new_zeros((capacity, *column.shape[1:]), device=device) for column in shards.read(0))
        )
        self.held = self._fill(map(self._read, range(len(self.shards.sizes)))) if self.resident else 0

    def loads(self, order: Sequence[int]) -> Iterator[int]:
        """Fill the buffer with each load in turn, while a thread reads the next. Yields its count of windows."""
        if self.resident:
            yield self.shards.windows
            return
        groups = [order[start : start + self.shards_per_load] for start in range(0, len(order), self.shards_per_load)]
        with ThreadPoolExecutor(4) as readers:
            coming = readers.map(self._read, groups[0])
            for group, following in zip(groups, [*groups[1:], []], strict=True):
                load, coming = coming, readers.map(self._read, following)
                self.held = self._fill(load)
                yield sum(self.shards.sizes[shard] for shard in group)

    def shuffled(self, batch_size: int, steps: int, random: np.random.Generator, share: float = 1) -> Iterator[Tensor]:
        """An epoch of a random `share` of the windows, as tables of at most `steps` × `batch_size` rows of the buffer.

        A load's last batch is filled up from its first, so all batches have one shape.
        """
        left = math.ceil(share * self.shards.windows)
        for windows in self.loads(random.permutation(len(self.shards.sizes)).tolist()):
            rows = np.random.default_rng(random.integers(2**63)).permutation(max(self.held, 1))
            batches = np.resize(rows, (-(-min(windows, left) // batch_size), batch_size))
            yield from torch.from_numpy(batches).to(self.buffer.up.device).split(steps)
            if (left := left - windows) <= 0:
                return

    def in_order(self, batch_size: int, every: int) -> Iterator[LabelledWindows]:
        """One window in `every`."""
        for _ in self.loads(range(len(self.shards.sizes))):
            columns = [column[: self.held : every] for column in self.buffer]
            for start in range(0, len(columns[0]), batch_size):
                yield LabelledWindows(*(column[start : start + batch_size] for column in columns))

    def _read(self, shard: int) -> LabelledWindows:
        columns, pinned = self.shards.read(shard), self.buffer.up.is_cuda
        return LabelledWindows(*(torch.empty_like(column, pin_memory=pinned).copy_(column) for column in columns))

    def _fill(self, load: Iterable[LabelledWindows]) -> int:
        held = 0
        for shard in load:
            for target, column in zip(self.buffer, shard, strict=True):
                target[held : held + len(column)].copy_(column, non_blocking=True)
            held += len(shard.up)
        return held
