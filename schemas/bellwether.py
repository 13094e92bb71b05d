"""The tables of the bellwether study. A stock-day is named `SYMBOL/YYYY-MM-DD`."""

from string import ascii_uppercase
from typing import Annotated

import pandera.polars as pa
import polars as pl

from tapelab.schemas.table import NewYorkTime, Table


class StockDays(Table):
    """Every stock-day that has trades, and whether its security and quotes let it in."""

    stock_day: pl.String = pa.Field(unique=True)
    etf: pl.Boolean
    outcome: pl.String  # `kept`, or the reason for leaving it out
    trades: pl.Int64


class Tape(Table):
    """A stock-day's kept trades, each with the quotes from strictly before it. A quote of 0 is no quote."""

    time: NewYorkTime
    venue: pl.UInt8  # its place in attributes.VENUES
    price: pl.Int64 = pa.Field(gt=0)  # in EQUITY_PRICE_UNITS, as the quotes
    size: pl.Float64 = pa.Field(gt=0)
    etf: pl.Boolean
    bid: pl.Int64
    bid_size: pl.Int64
    ask: pl.Int64
    ask_size: pl.Int64
    national_bid: pl.Int64
    national_bid_size: pl.Int64
    national_ask: pl.Int64
    national_ask_size: pl.Int64


class Sample(Table):
    """Where every stock-day's trades went."""

    stock_day: pl.String
    outcome: pl.String  # `kept`, or the reason for leaving them out
    trades: pl.Int64
    one_venue: pl.Boolean  # all of the stock-day's quotes are one venue's own, so their best is no NBBO


class Windows(Table):
    """A stock-day's complete windows, a row a trade: with n trades a window, window w is rows w·n to (w + 1)·n.

    An offset is asinh(basis points), which keeps the sign and tames stub quotes. It is 0 where there is no quote.
    """

    window: pl.Int32 = pa.Field(ge=0)
    up: pl.Int8 = pa.Field(nullable=True, isin=[0, 1])  # the window's label; the day's last window has none
    venue: pl.UInt8  # its place in attributes.VENUES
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


class Labels(Table):
    """A row for each of a stock-day's windows, size by size: its times, its label and the baselines' inputs."""

    window_size: pl.Int32
    window: pl.Int32
    start: NewYorkTime
    end: NewYorkTime
    label_end: NewYorkTime = pa.Field(nullable=True)  # when the label is known: the next window's end
    up: pl.Int8 = pa.Field(nullable=True, isin=[0, 1])
    quoted: pl.Boolean  # the last trade has a live NBBO
    midpoint_gap: pl.Float64  # midpoint minus last price, in cents; with no live NBBO, the tick gap
    imbalance: pl.Float64  # (bid size - ask size) / their sum, at the NBBO
    tick_gap: pl.Float64  # half of the last different price minus the last, in cents
    mean_gap_4: pl.Float64  # the mean of the last 4 prices minus the last, in cents
    mean_gap_16: pl.Float64
    mean_gap_64: pl.Float64
    mean_gap_256: pl.Float64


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
    end: NewYorkTime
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


class WindowSizes(Table):
    """The paper's Table 2."""

    window_size: pl.Int64
    chosen: pl.Boolean
    train_windows: pl.Int64
    validation_windows: pl.Int64
    train_accuracy: pl.Float64
    validation_accuracy: pl.Float64


class Influence(Table):
    """A span's scored trades, in time order."""

    symbol: pl.String
    time: NewYorkTime
    window: pl.Int32  # within the stock-day
    position: pl.Int16 = pa.Field(ge=0)  # within the window
    venue: Annotated[pl.Enum, [*ascii_uppercase, "?"]]
    size: pl.Float64  # shares
    price: pl.Float64  # dollars
    etf: pl.Boolean
    time_of_day: pl.Float32
    log_gap: pl.Float32
    predicted: pl.Int8 = pa.Field(isin=[0, 1])  # 1: the network expects the next window to be higher
    influence: pl.Float32 = pa.Field(ge=0)  # × 1000


class OtherScores(Table):
    """A span's trades as in `Influence`, once for each network that controls the winner, one after another."""

    predicted: pl.Int8 = pa.Field(isin=[0, 1])
    influence: pl.Float32 = pa.Field(ge=0)


class Shifts(Table):
    """How far each window's probability moves when a tenth of its trades is masked."""

    end: NewYorkTime
    top: pl.Float32 = pa.Field(ge=0, le=1)  # its most influential trades
    matched: pl.Float32 = pa.Field(ge=0, le=1)  # those at the positions of another window's most influential


class Positions(Table):
    """Mean influence at each place in the window."""

    position: pl.Int16
    influence: pl.Float64


class Estimates(Table):
    """A row for each term of each model in each sample. A dropped term has its reason and no numbers."""

    model: pl.String
    sample: pl.String
    group: pl.String  # the kind of term
    term: pl.String
    dropped: pl.String = pa.Field(nullable=True, isin=["empty", "collinear"])
    coefficient: pl.Float64 = pa.Field(nullable=True)
    window_error: pl.Float64 = pa.Field(nullable=True)  # clustered by window
    stock_day_error: pl.Float64 = pa.Field(nullable=True)
    p_value: pl.Float64 = pa.Field(nullable=True)  # from the larger error, as the 95% interval
    low: pl.Float64 = pa.Field(nullable=True)
    high: pl.Float64 = pa.Field(nullable=True)
    observations: pl.Int64
    r_squared: pl.Float64 = pa.Field(nullable=True)
    adjusted_r_squared: pl.Float64 = pa.Field(nullable=True)


class Coefficients(Estimates):
    """The estimates beside their controls."""

    seed_min: pl.Float64 = pa.Field(nullable=True)  # over networks trained from different seeds
    seed_max: pl.Float64 = pa.Field(nullable=True)
    untrained: pl.Float64 = pa.Field(nullable=True)  # from an untrained network's scores


class Robustness(Table):
    """The full model, fitted in other ways."""

    check: pl.String
    term: pl.String
    coefficient: pl.Float64
    window_error: pl.Float64 = pa.Field(nullable=True)
    observations: pl.Int64


class InfluenceSummary(Table):
    """The paper's Table 7. The median is exact; the other percentiles are within 1%."""

    group: pl.String
    attribute: pl.String
    count: pl.Int64
    max: pl.Float64
    min: pl.Float64
    mean: pl.Float64
    std: pl.Float64 = pa.Field(nullable=True)
    median: pl.Float64
    p5: pl.Float64
    p25: pl.Float64
    p75: pl.Float64
    p95: pl.Float64
    p99: pl.Float64


class Histogram(Table):
    """Trades by influence, in bins under 1% wide."""

    influence: pl.Float64  # the bin's lower edge
    trades: pl.Int64


class Correlations(Table):
    """The paper's Table 8, a row a pair. Attributes that do not vary are left out."""

    attribute: pl.String
    other: pl.String
    correlation: pl.Float64


class InfluenceOverTime(Table):
    """Mean influence in each half hour, all symbols together."""

    start: NewYorkTime
    group: pl.String = pa.Field(isin=["venue", "size"])
    attribute: pl.String
    trades: pl.Int64
    influence: pl.Float64
