"""The regressions again on other networks' scores, all in one pass over the scored trades."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from tapelab.bellwether.regression import cells
from tapelab.bellwether.regression.agreement import TERM, Agreement, compare
from tapelab.bellwether.regression.ols import Fit
from tapelab.bellwether.regression.terms import MODELS, SAMPLES
from tapelab.progress import track
from tapelab.schemas.bellwether import Coefficients, Influence, Positions
from tapelab.schemas.bellwether_learning import OtherScores
from tapelab.schemas.table import DataFrame


class ComparedNetworks(NamedTuple):
    coefficients: DataFrame[Coefficients]
    agreement: Agreement
    untrained_positions: DataFrame[Positions]


def compare_networks(
    coefficients: DataFrame[Coefficients],
    influence: Mapping[str, DataFrame[Influence]],
    other_scores: Mapping[str, DataFrame[OtherScores]],
    networks: int,
    window_size: int,
) -> ComparedNetworks:
    """`other_scores` are those of so many other networks, of which the last is untrained."""
    means = np.zeros((networks, window_size))
    for part in other_scores.values():
        means += part["influence"].to_numpy().reshape(networks, -1, window_size).sum(axis=1, dtype=np.float64)
    means /= coefficients["observations"][0] / window_size
    sums = [cells.MomentSums() for _ in range(networks)]
    for name, trades in track(influence.items(), "Other networks' regressions"):
        scores = other_scores[name]
        for network, moments in enumerate(sums):
            theirs = scores.slice(network * trades.height, trades.height)
            moments.add(pl.DataFrame(trades.to_dict() | theirs.to_dict()), means[network])
    *retrained, untrained = (_coefficients(moments.total()) for moments in sums)
    positions = Positions.build({"position": np.arange(window_size), "influence": means[-1]})
    compared, agreement = compare(coefficients, retrained, untrained)
    return ComparedNetworks(Coefficients.typed(compared), agreement, positions)


def _coefficients(moments: cells.Moments) -> pl.DataFrame:
    fits = (Fit(model, sample, moments) for model in MODELS for sample in SAMPLES)
    rows = [
        (fit.model, fit.sample, fit.terms[term].name, fit.terms[term].group, value)
        for fit in fits
        for term, value in zip(fit.kept, fit.coefficients, strict=True)
    ]
    return pl.DataFrame(rows, [*TERM, "group", "coefficient"], orient="row")
