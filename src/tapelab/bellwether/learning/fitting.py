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
from tapelab.bellwether.learning.frames import compact, own_inputs, window_size_of
from tapelab.bellwether.learning.learner import Schedule
from tapelab.bellwether.learning.model_file import dump_model, read_card
from tapelab.bellwether.learning.settings import SearchSettings
from tapelab.bellwether.learning.shards import LabelledWindows, ShardedSample, write_shards
from tapelab.bellwether.learning.training import train_network
from tapelab.bellwether.spans import draw_spans
from tapelab.errors import CacheLostError, InputError
from tapelab.own.code import Code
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
    with FileLock(workspace / "training.lock"), sharded(windows, spans, settings, workspace) as sample:
        trained = train_network(architecture, sample, Schedule.of(settings), seed, workspace)
    return Fitted(trained.model, trained.fit)


def untrain(model: bytes, seed: int, network: Code | None = None) -> bytes:
    """The same architecture and scaling with fresh weights, whose scores show what the shape alone produces."""
    card = read_card(model, network)
    with hardware.repeatable():
        return dump_model(card, card.build(seed))


@contextmanager
def sharded(
    windows: Mapping[str, pl.DataFrame], spans: pl.DataFrame, settings: SearchSettings, workspace: Path
) -> Iterator[ShardedSample]:
    """The sample as shards, which an earlier or a fellow worker may have written. They go once the work is done."""
    folder, lock, adapter = workspace / "shards", FileLock(workspace / "shards.lock"), TypeAdapter(ShardedSample)
    manifest = folder / "sample.json"
    with lock:
        if not manifest.exists():
            sample = _write_sample(windows, spans, Schedule.of(settings), folder)
            manifest.with_suffix(".partial").write_bytes(adapter.dump_json(sample))
            manifest.with_suffix(".partial").replace(manifest)
        sample = adapter.validate_json(manifest.read_bytes())
    try:
        yield sample
    except CacheLostError:
        manifest.unlink(missing_ok=True)  # so that the shards are written again
        raise
    with lock:
        manifest.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)


def _write_sample(
    windows: Mapping[str, pl.DataFrame], spans: pl.DataFrame, schedule: Schedule, folder: Path
) -> ShardedSample:
    """Only as many windows as the schedule can use, so that a capped training takes no longer on a larger sample."""
    if missing := {"train", "validation"} - set(spans["split"]):
        raise InputError(f"a network cannot be trained with no {' and no '.join(sorted(missing))} window")
    first_day = windows[spans["stock_day"][0]]
    size, own = window_size_of(first_day), own_inputs(first_day)
    training, validation = spans.filter(split="train"), spans.filter(split="validation")
    if schedule.epoch_trades:
        training = draw_spans(training, schedule.max_epochs * schedule.epoch_trades / size)
    every = schedule.measured_one_in(int(validation["windows"].sum()), size)

    def parts(chosen: pl.DataFrame, label: str, every: int = 1) -> Iterator[LabelledWindows]:
        passed = 0
        for stock_day, first, count in track(chosen["stock_day", "first", "windows"].rows(), f"{label}, stock-days"):
            if (start := -passed % every) < count:
                frame = windows[stock_day].slice(first * size, count * size)
                up = torch.tensor(frame["up"].gather_every(size).to_list()).byte()
                yield LabelledWindows(*(column[start::every] for column in (*compact(frame, size, own), up)))
            passed += count

    scaling = fit_scaling((Compact(part.values, part.venue) for part in parts(training, "scaling")), own)
    budget = hardware.memory_budget(hardware.best_device(), schedule.memory_gb)
    return ShardedSample(
        size,
        scaling,
        write_shards(parts(training, "training shards"), scaling, size, folder / "train", budget),
        write_shards(parts(validation, "validation shards", every), scaling, size, folder / "validation", budget),
    )
