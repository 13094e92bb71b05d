"""The dated record of what saved models predicted."""

import pandera.polars as pa
import polars as pl

from tapelab.schemas.table import Table, UtcTime

VOID = "unfilled"  # the outcome when price never came to what was predicted, which was then neither right nor wrong
BASELINE = "baseline_"  # starts the name of each baseline's column


class ScoredDays(Table):
    """What a scoring covers. It replaces all that its model said before of each of these, even with no prediction."""

    day: pl.Date  # the market's trading day
    series: pl.String  # what can be scored apart from the rest of the day, such as a stock; else empty


class Outcomes(ScoredDays):
    """What came to pass, in a study that makes one prediction a day. It holds for every model."""

    outcome: pl.String


class Predictions(ScoredDays):
    """What every study's scoring hands to the record."""

    as_of: UtcTime  # the last moment of the data behind the prediction
    subject: pl.String  # what it is about: a symbol's window, or a contract's level
    prediction: pl.String
    probability: pl.Float64 = pa.Field(ge=0, le=1)  # of `prediction`
    outcome: pl.String = pa.Field(nullable=True)  # in the words of `prediction`; null until it is known


class DirectionPredictions(Predictions):
    """Judged by the log loss of `up` against `down`. Any other outcome is left out."""

    rise: pl.Float64 = pa.Field(ge=0, le=1)  # the probability of `up`, if it is one of the two
    baselines: pl.Float64 = pa.Field(alias=rf"^{BASELINE}\w+$", regex=True, nullable=True, ge=0, le=1, required=False)


class TradedPredictions(Predictions):
    """Judged by profit. The trade's columns are null if the prediction led to none."""

    direction: pl.Int8 = pa.Field(nullable=True)  # 1 long, -1 short
    entry_time: UtcTime = pa.Field(nullable=True)
    entry_price: pl.Float64 = pa.Field(nullable=True)
    exit_time: UtcTime = pa.Field(nullable=True)  # this and the next two: null while the position is open
    exit_price: pl.Float64 = pa.Field(nullable=True)
    exit: pl.String = pa.Field(nullable=True)
    profit: pl.Float64 = pa.Field(nullable=True)  # of an open position, at the last price that its model saw
    baseline_no_trading: pl.Float64
    baseline_random_approaches: pl.Float64


class Recorded(Predictions):
    """The columns that every record has. A study's own follow them."""

    model: pl.String
    model_verdict: pl.String
    live: pl.Boolean  # recorded within a day of `as_of`; otherwise backfilled
    simulated: pl.Boolean  # the input or the model's
    recorded_at: UtcTime
    status: pl.String = pa.Field(isin=["current", "superseded", "withdrawn"])
    in_sample: pl.Boolean = pa.Field(nullable=True)  # true, or null for unknown, only in rows of version 0.1.0
