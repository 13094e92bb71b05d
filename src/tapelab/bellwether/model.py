"""A run folder's model/, loaded and ready to predict."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from tapelab.bellwether.card import CARD_FILE, NETWORK_FILE, BellwetherCard
from tapelab.bellwether.learning.frames import compact, window_size_of
from tapelab.bellwether.learning.influence import Scorer
from tapelab.models import SavedModel
from tapelab.own.code import Code, code_for
from tapelab.own.features import require_columns


@dataclass(frozen=True)
class Model(SavedModel):
    card: BellwetherCard
    weights: bytes = field(repr=False)
    code: Code | None = None  # the user's module, if it won the search

    @classmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        return cls(BellwetherCard.from_bytes(files[CARD_FILE]), files[NETWORK_FILE])

    def with_network(self, network: object) -> Self:
        """`network` is the study's option of that name. It is needed only if it won the search."""
        return replace(self, code=code_for(self.card.own_network, network, "network"))

    @cached_property
    def scorer(self) -> Scorer:
        """Its `network` is the torch module, and its `card` holds the architecture and the scaling."""
        return Scorer(self.weights, network=code_for(self.card.own_network, self.code, "network"))

    def probability(self, windows: pl.DataFrame) -> np.ndarray:
        """That the price rises after each of the windows, which `windows.cut_windows` makes, with any own columns."""
        own = self.scorer.card.scaling.own
        require_columns(windows, own, "these windows")
        windows = windows.with_columns(windows[name].cast(pl.Float32) for name in own)
        return self.scorer.predict(compact(windows, window_size_of(windows), own)).numpy()

    def predict(self, windows: pl.DataFrame) -> pl.DataFrame:
        """`up` or `down` for each window."""
        rise = self.probability(windows).astype(np.float64)
        numbers, calls = windows["window"].gather_every(window_size_of(windows)), np.where(rise > 0.5, "up", "down")
        return pl.DataFrame({"window": numbers, "prediction": calls, "probability": np.maximum(rise, 1 - rise)})
