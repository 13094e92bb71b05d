"""Whether the coefficients belong to the data or to one network: other training seeds, and no training at all."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from tapelab.schemas.bellwether import Coefficients, Estimates

TERM = ["model", "sample", "term"]


class Agreement(NamedTuple):
    """Rank correlations of the full model's coefficients; None where there are too few to rank."""

    seeds: int
    across_seeds: float | None  # the mean over pairs of seeds
    with_untrained: float | None


def compare(
    coefficients: pl.DataFrame, retrained: list[pl.DataFrame], untrained: pl.DataFrame
) -> tuple[pl.DataFrame, Agreement]:
    seeds = [table.select(*TERM, "group", "coefficient") for table in (coefficients, *retrained)]
    ranges = pl.concat(seeds).group_by(TERM).agg(seed_min=pl.min("coefficient"), seed_max=pl.max("coefficient"))
    table: pl.DataFrame = Estimates.build(coefficients)
    for control in (ranges, untrained.select(*TERM, untrained="coefficient")):
        table = table.join(control, TERM, "left", validate="1:1", maintain_order="left")
    pairs = [_rank_correlation(one, other) for one, other in combinations(seeds, 2)]
    across_seeds = float(np.mean([pair or 0.0 for pair in pairs])) if set(pairs) - {None} else None
    agreement = Agreement(len(seeds), across_seeds, _rank_correlation(coefficients, untrained))
    return Coefficients.build(table), agreement


def _rank_correlation(one: pl.DataFrame, other: pl.DataFrame) -> float | None:
    slopes = one.filter(pl.col("group") != "constant", model="full", sample="all")
    both = slopes.join(other, TERM, validate="1:1", maintain_order="left")
    both = both.drop_nulls(["coefficient", "coefficient_right"])
    if both.height < 3:
        return None
    return both.select(pl.corr("coefficient", "coefficient_right", method="spearman").fill_nan(None)).item()
