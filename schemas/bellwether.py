"""The tables of the bellwether study. A stock-day is named `SYMBOL/YYYY-MM-DD`."""

import pandera.polars as pa
import polars as pl

from tapelab.schemas.table import MarketTime, OwnColumns, Table


class StockDays(Table):
    """Every stock-day that has trades, and whether its security and quotes let it in."""

    stock_day: pl.String = pa.Field(unique=True)
    etf: pl.Boolean
    outcome: pl.String  # `kept`, or the reason for leaving it out
    trades: pl.Int64


class Tape(OwnColumns):
    """A stock-day's kept trades, each with the quotes from strictly before it. A quote of 0 is no quote.

    The tape that a network reads also has the user's own columns, if there are any.
    """

    time: MarketTime
    elapsed: pl.Int64  # nanoseconds of trading since the open, which leave out a lunch break
    time_of_day: pl.Float32  # `elapsed` as a share of the market's usual day
    trade_id: pl.UInt32  # its row in the stock-day as read, from 0
    venue: pl.Enum  # of the market's venues
    price: pl.Int64 = pa.Field(gt=0)  # in whole units, as the quotes
    price_units: pl.Int64  # units to the currency: a power of ten, which is the same all day
    size: pl.Float64 = pa.Field(gt=0)
    conditions: pl.UInt8  # bit n is set for the n-th of attributes.CONDITIONS
    etf: pl.Boolean
    bid: pl.Int64
    bid_size: pl.Float64
    ask: pl.Int64
    ask_size: pl.Float64
    national_bid: pl.Int64
    national_bid_size: pl.Float64
    national_ask: pl.Int64
    national_ask_size: pl.Float64
    side: pl.Int8 = pa.Field(isin=[-1, 0, 1])  # 1 a buy, -1 a sell, 0 when neither quotes nor earlier prices tell


class LaterMidpoints(Table):
    """The NBBO's midpoint so long after each trade of a tape, in its units. Null if it lacks a side or is crossed.

    These come after the trade, and so are kept apart from the tape, where nothing may.
    """

    after_100_ms: pl.Float64 = pa.Field(nullable=True)  # this and the next four are attributes.HORIZONS
    after_1_s: pl.Float64 = pa.Field(nullable=True)
    after_10_s: pl.Float64 = pa.Field(nullable=True)
    after_1_min: pl.Float64 = pa.Field(nullable=True)
    after_5_min: pl.Float64 = pa.Field(nullable=True)


class Sample(Table):
    """Where every stock-day's trades went."""

    stock_day: pl.String
    outcome: pl.String  # `kept`, or the reason for leaving them out
    trades: pl.Int64
    one_venue: pl.Boolean  # all of the stock-day's quotes are one venue's own, so their best is no NBBO


class Influence(OwnColumns):
    """A span's scored trades, in time order, and then the values of any own features.

    `symbol`, `time` and `trade_id` name a row of `tapelab.read("trades")`.
    """

    symbol: pl.String
    time: MarketTime
    trade_id: pl.UInt32
    window: pl.Int32  # within the stock-day
    position: pl.Int16 = pa.Field(ge=0)  # within the window
    venue: pl.Enum  # of the market's venues, in alphabetical order
    size: pl.Float64  # shares
    price: pl.Float64  # in the market's currency
    side: pl.Int8 = pa.Field(isin=[-1, 0, 1])  # as in `Tape`
    midpoint: pl.Float64 = pa.Field(nullable=True)  # of the NBBO before the trade; null if none is live
    sweep: pl.Boolean  # this and the next five are attributes.CONDITIONS
    odd_lot: pl.Boolean
    auction: pl.Boolean
    reported_late: pl.Boolean
    derived_price: pl.Boolean
    special_settlement: pl.Boolean
    etf: pl.Boolean
    time_of_day: pl.Float32
    log_gap: pl.Float32
    predicted: pl.Int8 = pa.Field(isin=[0, 1])  # 1: the network expects the next window to be higher
    influence: pl.Float32 = pa.Field(ge=0)  # × 1000
    position_free: pl.Float32  # a score that does not depend on where the trade falls in its window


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

    start: MarketTime
    group: pl.String = pa.Field(isin=["venue", "size"])
    attribute: pl.String
    trades: pl.Int64
    influence: pl.Float64
