"""The search and the training, on windows that are cut from the stored tapes as they are needed."""

from collections.abc import Mapping
from pathlib import Path

from tapelab.bellwether.attributes import Label
from tapelab.bellwether.learning import fitting
from tapelab.bellwether.learning import search as searching
from tapelab.bellwether.learning.architecture import Architecture
from tapelab.bellwether.learning.settings import SearchSettings
from tapelab.bellwether.windows import Cut
from tapelab.schemas.bellwether import Tape
from tapelab.schemas.bellwether_learning import Spans
from tapelab.schemas.table import DataFrame


def search(
    tapes: Mapping[str, DataFrame[Tape]],
    window_size: int,
    label: Label,
    spans: DataFrame[Spans],
    settings: SearchSettings,
    seed: int,
    workspace: Path,
) -> searching.SearchResult:
    return searching.search(Cut(tapes, window_size, label), spans, settings, seed, workspace)


def train(
    tapes: Mapping[str, DataFrame[Tape]],
    window_size: int,
    label: Label,
    spans: DataFrame[Spans],
    architecture: Architecture,
    settings: SearchSettings,
    seed: int,
    workspace: Path,
) -> fitting.Fitted:
    return fitting.train(Cut(tapes, window_size, label), spans, architecture, settings, seed, workspace)
