"""The tables of the bellwether study. A stock-day's partition is named `SYMBOL/YYYY-MM-DD`."""

import pandera.polars as pa
import polars as pl

from tapelab.schemas.table import Table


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


class Spans(Table):
    """Runs of consecutive windows and their split, in time order. A stock-day has at most one span in a split."""

    stock_day: pl.String
    split: pl.String = pa.Field(isin=["train", "validation", "test"])
    first: pl.Int32 = pa.Field(ge=0)  # window
    windows: pl.Int32 = pa.Field(gt=0)
