"""A run folder's model/, loaded and ready to predict."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from tapelab.bellwether.card import CARD_FILE, NETWORK_FILE, BellwetherCard
from tapelab.bellwether.learning.frames import compact, window_size_of
from tapelab.bellwether.learning.influence import Scorer
from tapelab.models import SavedModel


@dataclass(frozen=True)
class Model(SavedModel):
    card: BellwetherCard
    scorer: Scorer  # its `network` is the torch module, and its `card` holds the architecture and the scaling

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        return cls(BellwetherCard.from_bytes(files[CARD_FILE]), Scorer(files[NETWORK_FILE]))

    def probability(self, windows: pl.DataFrame) -> np.ndarray:
        """That the price rises after each of the windows, which `windows.cut_windows` makes."""
        return self.scorer.predict(compact(windows, window_size_of(windows))).numpy()

    def predict(self, windows: pl.DataFrame) -> pl.DataFrame:
        """`up` or `down` for each window."""
        rise = self.probability(windows).astype(np.float64)
        numbers, calls = windows["window"].gather_every(window_size_of(windows)), np.where(rise > 0.5, "up", "down")
        return pl.DataFrame({"window": numbers, "prediction": calls, "probability": np.maximum(rise, 1 - rise)})
