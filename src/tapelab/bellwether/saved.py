"""A run folder's model/, loaded and ready to predict."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from tapelab.bellwether.card import CARD_FILE, NETWORK_FILE, Card
from tapelab.bellwether.learning.frames import compact, window_size_of
from tapelab.bellwether.learning.influence import Scorer


class SavedModel(NamedTuple):
    card: Card
    scorer: Scorer  # its `network` is the torch module, and its `card` holds the architecture and the scaling

    def probability(self, windows: pl.DataFrame) -> np.ndarray:
        """That the price rises after each of the windows, which `windows.cut_windows` makes."""
        return self.scorer.predict(compact(windows, window_size_of(windows))).numpy()


def load(files: Mapping[str, bytes]) -> SavedModel:
    return SavedModel(Card.from_bytes(files[CARD_FILE]), Scorer(files[NETWORK_FILE]))
