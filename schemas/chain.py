"""The tables of the chain study."""

from typing import Any

import pandera.polars as pa
import polars as pl

from tapelab.schemas.table import OwnColumns, Table

TRENDS = ("down", "flat", "up")  # a trend's place here is its class in XGBoost
OUTCOME_COLUMNS = ("outcome_date", "next_return", "outcome")  # of `Indicators`; the others are known at the day's close


class Keys(Table):
    """One day's distinct addresses, as 64-bit hashes in ascending order."""

    key: pl.UInt64


class Pairs(Keys):
    """One day's distinct (sender, receiver) pairs, hashed and ordered alike."""

    transactions: pl.UInt32


class Sightings(Keys):
    """A block of days' distinct keys in one range, ascending, and the first and last of its days that have each."""

    first: pl.Date
    last: pl.Date


class Recurrences(Table):
    """How many of a day's keys occurred on each earlier day, taking each key's latest sighting."""

    date: pl.Date
    previous: pl.Date = pa.Field(nullable=True)  # null: never before
    keys: pl.Int64 = pa.Field(gt=0)


class Dated(Table):
    date: pl.Date = pa.Field(unique=True)


class NetworkFeatures(Dated):
    nodes: pl.Int64 = pa.Field(nullable=True, ge=0)
    links: pl.Int64 = pa.Field(nullable=True, ge=0)
    active_ratio: pl.Float64 = pa.Field(nullable=True)
    degree_mean: pl.Float64 = pa.Field(nullable=True)
    degree_std: pl.Float64 = pa.Field(nullable=True)
    neighbour_degree_mean: pl.Float64 = pa.Field(nullable=True)
    neighbour_degree_std: pl.Float64 = pa.Field(nullable=True)
    degree_slope: pl.Float64 = pa.Field(nullable=True)
    assortativity: pl.Float64 = pa.Field(nullable=True)
    clustering: pl.Float64 = pa.Field(nullable=True)
    clustering_std: pl.Float64 = pa.Field(nullable=True)
    modularity: pl.Float64 = pa.Field(nullable=True)
    communities: pl.Int64 = pa.Field(nullable=True)
    reciprocity: pl.Float64 = pa.Field(nullable=True)
    pagerank_mean: pl.Float64 = pa.Field(nullable=True)
    pagerank_std: pl.Float64 = pa.Field(nullable=True)
    lcc_nodes: pl.Int64 = pa.Field(nullable=True)
    lcc_share: pl.Float64 = pa.Field(nullable=True)


class NetworkDaily(NetworkFeatures):
    """Every calendar day from the first whole one to the last. A day missing from the input is all null."""

    transactions: pl.Int64 = pa.Field(nullable=True)
    self_transfers: pl.Int64 = pa.Field(nullable=True)
    contract_creations: pl.Int64 = pa.Field(nullable=True)
    addresses_seen: pl.Int64 = pa.Field(nullable=True)


class TechnicalFeatures(Dated):
    price_trend: pl.Float64 = pa.Field(nullable=True)
    price_range: pl.Float64 = pa.Field(nullable=True)
    ema_7: pl.Float64 = pa.Field(nullable=True)
    ema_25: pl.Float64 = pa.Field(nullable=True)
    ema_99: pl.Float64 = pa.Field(nullable=True)
    macd: pl.Float64 = pa.Field(nullable=True)
    macd_signal: pl.Float64 = pa.Field(nullable=True)
    rsi: pl.Float64 = pa.Field(nullable=True)
    volume: pl.Float64 = pa.Field(nullable=True)
    volume_change: pl.Float64 = pa.Field(nullable=True)  # %
    obv: pl.Float64 = pa.Field(nullable=True)
    volatility_7: pl.Float64 = pa.Field(nullable=True)
    volatility_14: pl.Float64 = pa.Field(nullable=True)
    volatility_21: pl.Float64 = pa.Field(nullable=True)
    atr: pl.Float64 = pa.Field(nullable=True)
    bollinger_width: pl.Float64 = pa.Field(nullable=True)  # % of the middle band
    bollinger_upper: pl.Float64 = pa.Field(nullable=True)  # this and the next two: close − band, in % of the close
    bollinger_middle: pl.Float64 = pa.Field(nullable=True)
    bollinger_lower: pl.Float64 = pa.Field(nullable=True)


class SocialFeatures(Dated):
    tweets_change: pl.Float64 = pa.Field(nullable=True)  # %
    google_trends_change: pl.Float64 = pa.Field(nullable=True)  # %


class RecentPrices(Dated):
    """The last days' returns and their size, which the linear model needs and the paper's indicators only imply."""

    return_today: pl.Float64 = pa.Field(nullable=True)  # logarithmic, as are those below
    return_lag_1: pl.Float64 = pa.Field(nullable=True)
    return_lag_2: pl.Float64 = pa.Field(nullable=True)
    return_lag_3: pl.Float64 = pa.Field(nullable=True)
    return_lag_4: pl.Float64 = pa.Field(nullable=True)
    return_7: pl.Float64 = pa.Field(nullable=True)  # this and the next two: over so many candles
    return_14: pl.Float64 = pa.Field(nullable=True)
    return_30: pl.Float64 = pa.Field(nullable=True)
    absolute_return_7: pl.Float64 = pa.Field(nullable=True)  # this and the next two: the mean over so many candles
    absolute_return_21: pl.Float64 = pa.Field(nullable=True)
    absolute_return_60: pl.Float64 = pa.Field(nullable=True)
    volume_excess: pl.Float64 = pa.Field(nullable=True)  # of its logarithm, over the mean of the four weeks before


# Each network property's change from the day before, and its excess over the mean of the four weeks before.
_MOVES = [f"{name}_{move}" for name in NetworkFeatures.dtypes() if name != "date" for move in ("change", "excess")]
NetworkMoves: Any = type(
    "NetworkMoves",
    (Dated,),
    {"__module__": __name__, "__annotations__": dict.fromkeys(_MOVES, pl.Float64)}
    | {name: pa.Field(nullable=True) for name in _MOVES},
)


class Extra(Table):
    """The values of the user's daily tables."""

    series: pl.String  # the column's name
    date: pl.Date
    known: pl.Date  # the first day at whose close it was known
    value: pl.Float64


class OwnDays(OwnColumns, Dated):
    """The user's own columns, for each day with a price."""


class Indicators(OwnColumns, NetworkMoves, RecentPrices, NetworkFeatures, SocialFeatures, TechnicalFeatures):
    """A row for each day with a price: all that is known at its close, the move that follows, and any own columns."""

    close: pl.Float64 = pa.Field(gt=0)
    outcome_date: pl.Date  # the day whose close ends the move
    next_return: pl.Float64 = pa.Field(nullable=True)  # logarithmic
    outcome: pl.String = pa.Field(nullable=True, isin=TRENDS)


class Slices(Table):
    start: pl.Date
    end: pl.Date  # the day after the slice
    start_day: pl.Int32  # this and the next: days from the first
    end_day: pl.Int32
    events: pl.Int64  # transactions
    jaccard: pl.Float64 = pa.Field(ge=0, le=1)  # with the previous slice; for a first slice, with as many days after
    restart: pl.Boolean
    close: pl.Float64 = pa.Field(nullable=True)  # the mean over the slice


class Correlations(Table):
    first: pl.String
    second: pl.String
    of: pl.String = pa.Field(isin=["levels", "changes"])
    observations: pl.Int64
    r: pl.Float64
    p_value: pl.Float64  # for changes, adjusted for autocorrelation and false discoveries
    significant: pl.Boolean


class Candidates(Table):
    """Each setting that the search tried, and its mean ROC AUC on the forward folds."""

    model: pl.String
    stage: pl.String = pa.Field(isin=["grid", "selection"])
    n_estimators: pl.Int64
    max_depth: pl.Int64
    colsample_bytree: pl.Float64
    min_child_weight: pl.Float64
    learning_rate: pl.Float64
    gamma: pl.Float64
    subsample: pl.Float64
    features: pl.Int64
    auc: pl.Float64 = pa.Field(nullable=True)


class Forecasts(Table):
    """Of the day after `date`, made at the close of `date`."""

    date: pl.Date
    model: pl.String
    p_down: pl.Float64 = pa.Field(ge=0, le=1)
    p_flat: pl.Float64 = pa.Field(ge=0, le=1)
    p_up: pl.Float64 = pa.Field(ge=0, le=1)
    prediction: pl.String = pa.Field(isin=TRENDS)


class Predictions(Forecasts):
    """The test days' forecasts. Probabilities and losses are means over the seeds."""

    outcome: pl.String = pa.Field(isin=TRENDS)
    log_loss: pl.Float64 = pa.Field(ge=0)


class PairedPredictions(Dated):
    """The two models' `Predictions` side by side. Without transactions the full model's are null."""

    outcome: pl.String = pa.Field(isin=TRENDS)
    base_p_down: pl.Float64
    base_p_flat: pl.Float64
    base_p_up: pl.Float64
    base_prediction: pl.String
    base_log_loss: pl.Float64
    full_p_down: pl.Float64 = pa.Field(nullable=True)
    full_p_flat: pl.Float64 = pa.Field(nullable=True)
    full_p_up: pl.Float64 = pa.Field(nullable=True)
    full_prediction: pl.String = pa.Field(nullable=True)
    full_log_loss: pl.Float64 = pa.Field(nullable=True)


class SeedScores(Table):
    model: pl.String
    seed: pl.Int64
    accuracy: pl.Float64
    log_loss: pl.Float64


class Placebos(Table):
    shift_days: pl.Int64
    accuracy: pl.Float64
    log_loss: pl.Float64
    learner: pl.String = pa.Field(isin=["linear", "xgboost", "classifier"])
    direction_t: pl.Float64  # this and the next: the t statistic of the finding's effect
    volatility_t: pl.Float64


class Scores(Table):
    """A row for each model and each rule that needs no model. Precision, recall and F1 are means over the classes."""

    model: pl.String = pa.Field(unique=True)
    accuracy: pl.Float64
    seed_mean: pl.Float64 = pa.Field(nullable=True)  # this and the next two: of single seeds' accuracies
    seed_min: pl.Float64 = pa.Field(nullable=True)
    seed_max: pl.Float64 = pa.Field(nullable=True)
    log_loss: pl.Float64 = pa.Field(nullable=True)
    auc: pl.Float64 = pa.Field(nullable=True)
    precision: pl.Float64
    recall: pl.Float64
    f1: pl.Float64


class ClassScores(Table):
    model: pl.String
    outcome: pl.String = pa.Field(isin=TRENDS)
    said_down: pl.Int64  # this and the next two: the row of the confusion matrix
    said_flat: pl.Int64
    said_up: pl.Int64
    precision: pl.Float64
    recall: pl.Float64
    f1: pl.Float64


class Importance(Table):
    """Means over the seeds. Permutation and SHAP are measured on the test days."""

    feature: pl.String = pa.Field(unique=True)
    family: pl.String
    gain: pl.Float64
    cover: pl.Float64
    weight: pl.Float64
    impurity: pl.Float64  # the share of all the splits' decrease in loss
    permutation: pl.Float64  # the decrease in accuracy
    shap: pl.Float64  # the mean absolute value, in log-odds


class FamilyShap(Table):
    family: pl.String
    outcome: pl.String = pa.Field(isin=TRENDS)
    shap: pl.Float64  # the mean absolute value of the family's sum, in log-odds
