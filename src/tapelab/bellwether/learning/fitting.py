"""Train a given architecture on the study's windows, and make a network's untrained twin."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import polars as pl
import torch
from filelock import FileLock
from pydantic import TypeAdapter

from tapelab.bellwether.learning import hardware
from tapelab.bellwether.learning.architecture import Architecture, Fit
from tapelab.bellwether.learning.channels import Compact, fit_scaling
from tapelab.bellwether.learning.frames import compact, window_size_of
from tapelab.bellwether.learning.learner import Schedule
from tapelab.bellwether.learning.model_file import dump_model, read_card
from tapelab.bellwether.learning.settings import SearchSettings
from tapelab.bellwether.learning.shards import Labelled, Sample, write_shards
from tapelab.bellwether.learning.training import train_network
from tapelab.errors import InputError
from tapelab.progress import track


class Fitted(NamedTuple):
    model: bytes
    fit: Fit


def train(
    windows: Mapping[str, pl.DataFrame],
    spans: pl.DataFrame,
    architecture: Architecture,
    settings: SearchSettings,
    seed: int,
    workspace: Path,
) -> Fitted:
    schedule = Schedule(settings.max_epochs, settings.patience, settings.memory_gb, settings.epoch_trades)
    with FileLock(workspace / "training.lock"), sharded(windows, spans, settings.memory_gb, workspace) as sample:
        trained = train_network(architecture, sample, schedule, seed, workspace)
    return Fitted(trained.model, trained.fit)


def untrain(model: bytes, seed: int) -> bytes:
    """The same architecture and scaling with fresh weights, whose scores show what the shape alone produces."""
    card = read_card(model)
    with hardware.repeatable():
        return dump_model(card, card.build(seed))


@contextmanager
def sharded(
    windows: Mapping[str, pl.DataFrame], spans: pl.DataFrame, memory_gb: float | None, workspace: Path
) -> Iterator[Sample]:
    """The sample as shards, which an earlier or a fellow worker may have written. They go once the work is done."""
    folder, lock, adapter = workspace / "shards", FileLock(workspace / "shards.lock"), TypeAdapter(Sample)
    manifest = folder / "sample.json"
    with lock:
        if not manifest.exists():
            sample = _write_sample(windows, spans, memory_gb, folder)
            manifest.with_suffix(".partial").write_bytes(adapter.dump_json(sample))
            manifest.with_suffix(".partial").replace(manifest)
        sample = adapter.validate_json(manifest.read_bytes())
    yield sample
    with lock:
        manifest.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)


def _write_sample(
    windows: Mapping[str, pl.DataFrame], spans: pl.DataFrame, memory_gb: float | None, folder: Path
) -> Sample:
    if missing := {"train", "validation"} - set(spans["split"]):
        raise InputError(f"a network cannot be trained with no {' and no '.join(sorted(missing))} window")
    size = window_size_of(windows[spans["stock_day"][0]])

    def parts(split: str, label: str) -> Iterator[Labelled]:
        for span in track(spans.filter(split=split).rows(named=True), label):
            frame = windows[span["stock_day"]].slice(span["first"] * size, span["windows"] * size)
            yield Labelled(*compact(frame, size), torch.tensor(frame["up"].gather_every(size).to_list()).byte())

    scaling = fit_scaling(Compact(part.values, part.venue) for part in parts("train", "scaling, stock-days"))
    budget = hardware.memory_budget(hardware.best_device(), memory_gb)
    shards = (
        write_shards(parts(split, f"{split} shards, stock-days"), scaling, size, folder / split, budget)
        for split in ("train", "validation")
    )
    return Sample(size, scaling, *shards)
