"""The tables of bellwether's networks: their windows, their search, and their calls."""

from typing import Annotated

import pandera.polars as pa
import polars as pl

from tapelab.schemas.table import MarketTime, Table


class Windows(Table):
    """A stock-day's complete windows, a row a trade: with n trades a window, window w is rows w·n to (w + 1)·n.

    An offset is asinh(basis points), which keeps the sign and tames stub quotes. It is 0 where there is no quote.
    Any own columns of the tape follow these.
    """

    window: pl.Int32 = pa.Field(ge=0)
    up: pl.Int8 = pa.Field(nullable=True, isin=[0, 1])  # the window's label; the day's last window has none
    venue: pl.UInt8  # its place among the market's venues
    time_of_day: pl.Float32  # 0 at 09:30, 1 at 16:00
    log_gap: pl.Float32  # log(1 + nanoseconds since the previous trade)
    log_size: pl.Float32  # log(1 + shares), as all sizes
    price_offset: pl.Float32  # from the window's last price
    bid_offset: pl.Float32  # from this trade's price, as all quotes
    ask_offset: pl.Float32
    log_bid_size: pl.Float32
    log_ask_size: pl.Float32
    national_bid_offset: pl.Float32
    national_ask_offset: pl.Float32
    log_national_bid_size: pl.Float32
    log_national_ask_size: pl.Float32
    etf: pl.Float32
    year: pl.Float32  # since 2017, the paper's first
    side: pl.Float32  # 1 for a buy, -1 for a sale, 0 if unknown
    sweep: pl.Float32  # 0 or 1, as the other sale conditions
    odd_lot: pl.Float32
    auction: pl.Float32
    reported_late: pl.Float32
    derived_price: pl.Float32
    special_settlement: pl.Float32


class Labels(Table):
    """A row for each of a stock-day's windows, size by size: its times, its label and the baselines' inputs."""

    window_size: pl.Int32
    window: pl.Int32
    start: MarketTime
    end: MarketTime
    label_end: MarketTime = pa.Field(nullable=True)  # when the label is known: the next window's end
    up: pl.Int8 = pa.Field(nullable=True, isin=[0, 1])
    quoted: pl.Boolean  # the last trade has a live NBBO
    midpoint_gap: pl.Float64  # midpoint minus last price, in cents; with no live NBBO, the tick gap
    imbalance: pl.Float64  # (bid size - ask size) / their sum, at the NBBO
    tick_gap: pl.Float64  # half of the last different price minus the last, in cents
    mean_gap_4: pl.Float64  # the mean of the last 4 prices minus the last, in cents
    mean_gap_16: pl.Float64
    mean_gap_64: pl.Float64
    mean_gap_256: pl.Float64
    last_side: pl.Float64
    flow_4: pl.Float64  # the mean side of the last 4 trades
    flow_16: pl.Float64
    flow_64: pl.Float64
    flow_all: pl.Float64
    volume_flow: pl.Float64  # (shares bought - shares sold) / shares traded
    log_volume: pl.Float64
    return_4: pl.Float64  # from the first of the last 4 trades, in basis points, as the rest
    return_16: pl.Float64
    return_64: pl.Float64
    return_all: pl.Float64
    price_range: pl.Float64
    midpoint_rise_4: pl.Float64  # the last midpoint above the mean of the last 4 trades' midpoints
    midpoint_rise_16: pl.Float64
    midpoint_rise_64: pl.Float64
    spread: pl.Float64  # of the last NBBO; 0 if it is not live, as its sizes
    log_bid_size: pl.Float64
    log_ask_size: pl.Float64
    imbalance_4: pl.Float64  # its mean over the last 4 trades
    imbalance_16: pl.Float64
    imbalance_64: pl.Float64


class Spans(Table):
    """Runs of consecutive windows and their split, in time order. A stock-day has at most one span in a split."""

    stock_day: pl.String
    split: pl.String = pa.Field(isin=["train", "validation", "test"])
    first: pl.Int32 = pa.Field(ge=0)  # window
    windows: pl.Int32 = pa.Field(gt=0)


class Calls(Table):
    """What each predictor says of a span's windows (true: up), beside the outcome."""

    symbol: pl.String
    window: pl.Int32
    end: MarketTime
    split: pl.String
    after_training: pl.Boolean  # a test window that follows every training and validation window
    up: pl.Boolean = pa.Field(nullable=True)
    probability: pl.Float32  # the network's
    network: pl.Boolean
    paper_network: pl.Boolean = pa.Field(nullable=True)  # null when scoring with a saved model
    majority: pl.Boolean
    bounce: pl.Boolean
    logistic: pl.Boolean
    symbol_majority: pl.Boolean
    symbol_logistic: pl.Boolean
    price_logistic: pl.Boolean
    trees: pl.Boolean = pa.Field(nullable=True)  # null when the saved model has none
    paper_network_probability: pl.Float32 = pa.Field(nullable=True)  # of a rise, as the rest; null if not known
    majority_probability: pl.Float32 = pa.Field(nullable=True)
    bounce_probability: pl.Float32 = pa.Field(nullable=True)
    logistic_probability: pl.Float32 = pa.Field(nullable=True)
    symbol_majority_probability: pl.Float32 = pa.Field(nullable=True)
    symbol_logistic_probability: pl.Float32 = pa.Field(nullable=True)
    price_logistic_probability: pl.Float32 = pa.Field(nullable=True)
    trees_probability: pl.Float32 = pa.Field(nullable=True)


class Forecasts(Table):
    """The probability of a rise after each of a span's windows."""

    probability: pl.Float32 = pa.Field(ge=0, le=1)


class Accuracy(Table):
    """Each predictor on each held-out split: pooled, by year and by symbol. `all` marks a pooled row."""

    split: pl.String = pa.Field(isin=["validation", "test", "verdict"])  # verdict: test, after all training
    year: pl.String
    symbol: pl.String
    predictor: pl.String
    windows: pl.Int64
    accuracy: pl.Float64
    precision: pl.Float64 = pa.Field(nullable=True)
    recall: pl.Float64 = pa.Field(nullable=True)
    f1: pl.Float64 = pa.Field(nullable=True)
    log_loss: pl.Float64 = pa.Field(nullable=True)  # nats a window


class WindowSizes(Table):
    """The paper's Table 2."""

    window_size: pl.Int64
    chosen: pl.Boolean
    train_windows: pl.Int64
    validation_windows: pl.Int64
    train_accuracy: pl.Float64
    validation_accuracy: pl.Float64


class OtherScores(Table):
    """A span's trades as in `Influence`, once for each network that controls the winner, one after another."""

    predicted: pl.Int8 = pa.Field(isin=[0, 1])
    influence: pl.Float32 = pa.Field(ge=0)


class Shifts(Table):
    """How far each window's probability moves when a tenth of its trades is masked."""

    end: MarketTime
    top: pl.Float32 = pa.Field(ge=0, le=1)  # its most influential trades
    matched: pl.Float32 = pa.Field(ge=0, le=1)  # those at the positions of another window's most influential


class Trials(Table):
    """The search's history. Trial 0 is the paper's network. A failed trial has no measurements."""

    number: pl.Int32 = pa.Field(ge=0, unique=True)
    family: pl.String = pa.Field(isin=["grid", "flow", "sequence", "own"])
    state: pl.String = pa.Field(isin=["complete", "pruned", "failed"])
    winner: pl.Boolean
    validation_accuracy: pl.Float64 = pa.Field(ge=0, le=1, nullable=True)
    train_accuracy: pl.Float64 = pa.Field(ge=0, le=1, nullable=True)
    validation_loss: pl.Float64 = pa.Field(ge=0, nullable=True)
    epochs: pl.Int32 = pa.Field(gt=0, nullable=True)
    train_windows: pl.Int64 = pa.Field(gt=0, nullable=True)
    epoch_windows: pl.Int64 = pa.Field(gt=0, nullable=True)  # drawn from them for each epoch
    parameters: pl.Int64 = pa.Field(gt=0, nullable=True)
    learning_rate: pl.Float64 = pa.Field(gt=0)
    clip: pl.Float64 = pa.Field(gt=0)
    decay: pl.Float64 = pa.Field(ge=0)
    initialiser: pl.String
    layers: pl.String


class Layers(Table):
    """The layers of the winner and of the paper's network, from input to output."""

    network: pl.String = pa.Field(isin=["winner", "paper"])
    layer: pl.String
    detail: pl.String
    output: pl.String  # its shape for one window, such as "8 × 8 × 96"
    parameters: pl.Int64 = pa.Field(ge=0)


class Shuffles(Table):
    """For each trait and test window, the network's probability of a rise with the trait in place and shuffled."""

    trait: pl.String
    end: MarketTime
    up: pl.Int8 = pa.Field(isin=[0, 1])
    moved: pl.Boolean  # whether any shuffle changed the window
    probability: pl.Float32
    shuffled: Annotated[pl.List, pl.Float32()]


class OwnLosses(Table):
    """The summed log loss of the test windows that end in each five minutes, with and without a user's own features."""

    end: MarketTime  # the start of those minutes
    windows: pl.Int64
    loss_with: pl.Float64  # the network's
    loss_without: pl.Float64  # that of the mean forecast of the study's seeds
    loss_trees: pl.Float64
