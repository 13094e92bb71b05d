"""The tables behind extrema's finding `own`."""

import pandera.polars as pa
import polars as pl

from tapelab.schemas.table import Table


class OwnLosses(Table):
    """The summed log loss on each test day's touches, of one learner with and without a user's own features."""

    name: pl.String = pa.Field(alias="strategy")
    rebound_size: pl.Int32
    day: pl.Date
    touches: pl.Int64
    loss_without: pl.Float64
    loss_with: pl.Float64
