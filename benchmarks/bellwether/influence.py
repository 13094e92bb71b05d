"""Influence by the paper's network against Captum, from windows on the host to scores on the host.

Captum is handed its dense, standardised input ready made, and gets its best of two runs at each of three batch sizes.
tapelab starts from the windows' own columns; best of three after a warm-up. Its scores are held to Captum's in float64.
"""

import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
from captum.attr import Saliency
from torch import Tensor, nn

from benchmarks.rows import Row, figure, speed_up
from benchmarks.timing import best_of
from tapelab.bellwether.learning import hardware
from tapelab.bellwether.learning.architecture import PAPER
from tapelab.bellwether.learning.channels import Compact, fit_scaling
from tapelab.bellwether.learning.influence import Scorer
from tapelab.bellwether.learning.learner import Schedule
from tapelab.bellwether.learning.model_file import load_model
from tapelab.bellwether.learning.shards import LabelledWindows, ShardedSample, write_shards
from tapelab.bellwether.learning.training import train_network
from tests.bellwether.plain_network import dense_channels, plain_grid, random_windows

GPU = torch.cuda.is_available()
CHECKED = 8192 if GPU else 512  # windows compared with float64
LARGEST_ERROR = 2  # percent, relative L2


def rows(small: bool) -> Iterator[Row]:
    count = 32 if small else 100_000 if GPU else 4_000
    windows, device = random_windows(count)[0], hardware.best_device()
    models = [trained_model(small, seed) for seed in range(3 if GPU else 1)]  # the error depends on the weights
    ours, _ = best_of(partial(Scorer(models[0]).influence, windows, "gradient"))
    card, network = load_model(models[0])
    with warnings.catch_warnings(action="ignore"):
        theirs = captum_seconds(plain_grid(card, network).eval().to(device), dense_channels(card, windows))
        checked = Compact(*(part[:CHECKED] for part in windows))
        error = max(percent_error(model, checked) for model in models)
    assert error < LARGEST_ERROR, error
    name = hardware.device_name(device)
    yield speed_up(f"Influence of {count:,} windows, {name}", ours, "Captum's Saliency", theirs, 10 if GPU else 2)
    if GPU:
        yield figure(f"Influence, time for a million windows, {name}", 1e6 * ours / count, "s", under=1)
    yield figure("Influence, error against float64 (relative L2)", error, "%", under=LARGEST_ERROR)


def trained_model(small: bool, seed: int = 0) -> bytes:
    windows, up = random_windows(32 if small else 20_000 if GPU else 1_000, seed=1)
    scaling = fit_scaling([windows])
    with tempfile.TemporaryDirectory() as folder:
        shards = write_shards([LabelledWindows(*windows, up)], scaling, 289, Path(folder), 10**9)
        return train_network(
            PAPER, ShardedSample(289, scaling, shards, shards), Schedule(2, 2), seed, Path(folder)
        ).model


def captum_scores(network: nn.Module, dense: Tensor, batch_size: int) -> Tensor:
    device, saliency = next(network.parameters()).device, Saliency(lambda windows: network(windows).sigmoid())
    batches = (batch.to(device).requires_grad_() for batch in dense.split(batch_size))
    return torch.cat([(1000 * saliency.attribute(batch, target=0).sum(1)).cpu() for batch in batches])


def captum_seconds(network: nn.Module, dense: Tensor) -> float:
    sizes = (512, 2048, 8192) if GPU else (32, 128, 512)
    return min(best_of(partial(captum_scores, network, dense, size), 2, warm_up=False)[0] for size in sizes)


def percent_error(model: bytes, windows: Compact) -> float:
    (card, network), scorer = load_model(model), Scorer(model)
    plain = plain_grid(card, network).eval().to(scorer.device, torch.float64)
    reference = captum_scores(plain, dense_channels(card, windows, torch.float64), 512)
    return float(100 * (scorer.influence(windows, "gradient").scores - reference).norm() / reference.norm())
