"""The user's own classifier as a third learner. It reads the linear model's inputs, standardised as they are there."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from pydantic import BaseModel

from tapelab.chain.regressors import centres_and_scales, columns_read, regressor_names, regressors, standardise
from tapelab.imports import importing
from tapelab.own.code import Code
from tapelab.schemas.chain import TRENDS


class Scaling(BaseModel):
    """The classifier's inputs in order, each with its mean and standard deviation in training."""

    inputs: dict[str, tuple[float, float]]

    @classmethod
    def of(cls, train: pl.DataFrame, model: str) -> Self:
        names = regressor_names(model, train)
        moments = zip(names, *centres_and_scales(regressors(train, names)), strict=True)
        return cls(inputs={name: (centre, scale) for name, centre, scale in moments if np.isfinite(scale)})

    @property
    def features(self) -> list[str]:
        """The indicators that a forecast needs."""
        return columns_read(list(self.inputs))

    def apply(self, days: pl.DataFrame) -> np.ndarray:
        """Days × inputs."""
        return standardise(regressors(days, list(self.inputs)), *np.array(list(self.inputs.values())).T)


@dataclass(frozen=True)
class OwnClassifier:
    scaling: Scaling
    pipeline: Any  # scikit-learn's, whose last step is the user's

    @classmethod
    def fit(cls, code: Code, train: pl.DataFrame, model: str, seed: int) -> Self:
        scaling, outcomes = Scaling.of(train, model), train["outcome"].cast(pl.Enum(TRENDS)).to_physical().to_numpy()
        return cls(scaling, _shared().fit(code, scaling.apply(train), outcomes, seed))

    @classmethod
    def load(cls, scaling: Scaling, saved: bytes, code: Code | None) -> Self:
        return cls(scaling, _shared().from_bytes(saved, code))

    def probabilities(self, days: pl.DataFrame) -> np.ndarray:
        """Days × trends."""
        return _shared().probabilities(self.pipeline, self.scaling.apply(days), len(TRENDS))


def _shared() -> Any:
    """A flow imports this module for a model's card, and must not wait for scikit-learn."""
    with importing():
        from tapelab.own import classifier
    return classifier
