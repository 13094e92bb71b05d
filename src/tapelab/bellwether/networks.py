"""The search and the training, on windows that are cut from the stored tapes as they are needed."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from tapelab.bellwether.attributes import Label
from tapelab.bellwether.learning import fitting
from tapelab.bellwether.learning import search as searching
from tapelab.bellwether.learning.architecture import Architecture
from tapelab.bellwether.learning.settings import SearchSettings
from tapelab.bellwether.windows import Cut


def search(
    tapes: Mapping[str, pl.DataFrame],
    window_size: int,
    label: Label,
    spans: pl.DataFrame,
    settings: SearchSettings,
    seed: int,
    workspace: Path,
) -> searching.SearchResult:
    return searching.search(Cut(tapes, window_size, label), spans, settings, seed, workspace)


def train(
    tapes: Mapping[str, pl.DataFrame],
    window_size: int,
    label: Label,
    spans: pl.DataFrame,
    architecture: Architecture,
    settings: SearchSettings,
    seed: int,
    workspace: Path,
) -> fitting.Fitted:
    return fitting.train(Cut(tapes, window_size, label), spans, architecture, settings, seed, workspace)
