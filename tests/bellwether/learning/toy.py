"""Small windows whose label is the net side of one venue's trades."""

from dataclasses import replace

import numpy as np
import torch

from tapelab.bellwether.attributes import CONDITIONS, PAPER_INPUTS
from tapelab.bellwether.learning.architecture import PAPER, PER_TRADE, WEIGHTED_FLOW
from tapelab.bellwether.learning.frames import compact
from tapelab.bellwether.learning.influence import Scorer
from tapelab.schemas.bellwether_learning import Spans, Windows

SIZE = 16
VENUE = 3
SMALL_GRID = replace(PAPER, filters=(12, 6), kernels=(2, 3), units=(16,), dropouts=(0.2,), learning_rate=0.01)
FAMILIES = {"grid": SMALL_GRID, "flow": WEIGHTED_FLOW, "sequence": PER_TRADE}


def stock_day(count, seed, size=SIZE):
    rng = np.random.default_rng(seed)
    columns = {name: 5 + 3 * rng.standard_normal(count * size) for name in PAPER_INPUTS}
    up, venue = rng.integers(2, size=count).repeat(size), rng.integers(6, size=count * size)
    side = np.where(venue == VENUE, up, rng.integers(2, size=count * size))
    known = {"window": np.arange(count).repeat(size), "up": up, "venue": venue, "bid_offset": side}
    known |= {"side": 2 * side - 1} | dict.fromkeys(CONDITIONS, 0 * up) | {"sweep": rng.integers(2, size=count * size)}
    return Windows.build(columns | known | {"etf": 0 * up, "year": 0 * up + 1})


def study(train=640, validation=160):
    """The `windows` and `spans` arguments."""
    counts = {"train": train, "validation": validation}
    spans = [{"stock_day": split, "split": split, "first": 0, "windows": count} for split, count in counts.items()]
    windows = {split: stock_day(count, seed) for seed, (split, count) in enumerate(counts.items())}
    return {"windows": windows, "spans": Spans.build(spans)}


def predict(model, windows):
    return Scorer(model).predict(compact(windows, SIZE)).numpy()


def accuracy(model, windows):
    return np.mean((predict(model, windows) > 0.5) == windows["up"].gather_every(SIZE).to_numpy())


def with_biases(network):
    """A fresh network's biases are zero, which would hide mistakes with them."""
    generator = torch.Generator().manual_seed(0)
    for weight in network.parameters():
        if weight.ndim == 1:
            weight.data.normal_(std=0.2, generator=generator)
    return network.eval()
