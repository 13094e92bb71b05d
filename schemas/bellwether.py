"""The tables of the bellwether study. A stock-day's partition is named `SYMBOL/YYYY-MM-DD`."""

import pandera.polars as pa
import polars as pl

from tapelab.schemas.table import NewYorkTime, Table


class Tape(Table):
    """A stock-day's kept trades, each with the quotes from strictly before it. A quote of 0 is no quote."""

    time: NewYorkTime
    venue: pl.UInt8  # its place in attributes.VENUES
    price: pl.Int64 = pa.Field(gt=0)  # in EQUITY_PRICE_UNITS, as the quotes
    size: pl.Float64 = pa.Field(gt=0)
    bid: pl.Int64
    bid_size: pl.Int64
    ask: pl.Int64
    ask_size: pl.Int64
    national_bid: pl.Int64
    national_bid_size: pl.Int64
    national_ask: pl.Int64
    national_ask_size: pl.Int64


class SampleCounts(Table):
    """Where a stock-day's trades went."""

    outcome: pl.String  # `kept`, or the reason for leaving them out
    trades: pl.Int64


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
    """A row for each of a stock-day's windows: its times, its label and the baselines' two inputs."""

    window: pl.Int32
    start: NewYorkTime
    end: NewYorkTime
    label_end: NewYorkTime = pa.Field(nullable=True)  # when the label is known: the next window's end
    up: pl.Int8 = pa.Field(nullable=True, isin=[0, 1])
    midpoint_gap: pl.Float64  # midpoint minus last price, in basis points
    imbalance: pl.Float64  # (bid size - ask size) / their sum, at the NBBO


class Spans(Table):
    """Runs of consecutive windows and their split, in time order. A stock-day has at most one span in a split."""

    stock_day: pl.String
    split: pl.String = pa.Field(isin=["train", "validation", "test"])
    first: pl.Int32 = pa.Field(ge=0)  # window
    windows: pl.Int32 = pa.Field(gt=0)
