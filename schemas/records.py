"""The dated record of what saved models predicted."""

import pandera.polars as pa
import polars as pl

from tapelab.schemas.table import Table, UtcTime

VOID = "unfilled"  # the outcome when price never came to what was predicted, which was then neither right nor wrong


class Predictions(Table):
    """What a study's scoring hands to the record."""

    as_of: UtcTime  # the last moment of the data behind the prediction
    subject: pl.String  # with `as_of`, it tells the predictions apart: a symbol, or a contract and level
    prediction: pl.String
    probability: pl.Float64 = pa.Field(ge=0, le=1)
    outcome: pl.String = pa.Field(nullable=True)  # in the words of `prediction`; null until it is known


class Record(Predictions):
    model: pl.String
    model_verdict: pl.String
    live: pl.Boolean  # recorded within a day of `as_of`; otherwise backfilled
    simulated: pl.Boolean  # the input or the model's
    recorded_at: UtcTime


class Outcomes(Table):
    """What came to pass, for any model's predictions of the same subject and time."""

    as_of: UtcTime
    subject: pl.String
    outcome: pl.String
