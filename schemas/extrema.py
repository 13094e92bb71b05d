"""The extrema study's tables. `bid` volume is what sellers took; a tick's number is its row in the contract."""

import pandera.polars as pa
import polars as pl

from tapelab.schemas.table import Table, UtcTime

OUTCOMES = ["live", "passed", "unfilled", "rebound", "crossing"]
EXITS = ["none", "target", "stop", "end"]


class Ticks(Table):
    """Everything between two changes of the trade price."""

    day: pl.Date  # the trading day of its first trade
    start: UtcTime
    end: UtcTime  # its last trade
    price: pl.Int64  # in price steps
    bid_volume: pl.Float32
    ask_volume: pl.Float32
    bid_trades: pl.Int32
    ask_trades: pl.Int32
    bid_largest_trade: pl.Float32
    ask_largest_trade: pl.Float32
    bid_changes: pl.Int32
    ask_changes: pl.Int32
    bid_max_size: pl.Float32 = pa.Field(nullable=True)
    ask_max_size: pl.Float32 = pa.Field(nullable=True)
    bid_min_size: pl.Float32 = pa.Field(nullable=True)
    ask_min_size: pl.Float32 = pa.Field(nullable=True)
    bid: pl.Int64 = pa.Field(nullable=True)  # these four: the book before its first trade
    ask: pl.Int64 = pa.Field(nullable=True)
    bid_size: pl.Float32 = pa.Field(nullable=True)
    ask_size: pl.Float32 = pa.Field(nullable=True)


class DayTicks(Ticks):
    """One UTC day's ticks. The tick rule needs the day before, so the trades that are left to it wait here."""

    price: pl.Int64 = pa.Field(nullable=True)  # null: book changes before the day's first trade
    unsigned_volume: pl.Float32
    unsigned_trades: pl.Int32
    unsigned_largest_trade: pl.Float32


class Activity(Table):
    """A partition's trades, by trading day."""

    day: pl.Date
    first: UtcTime
    last: UtcTime
    trades: pl.Int64
    volume: pl.Float64
    with_book: pl.Int64  # trades that came with the book's sizes


class Level(Table):
    contract: pl.String
    peak: pl.Int64  # the tick of the extremum, which names the level


class Levels(Level):
    """A row for each level and rebound size: a level that is still live keeps out a second one at its price."""

    rebound_size: pl.Int32
    kind: pl.Int8 = pa.Field(isin=[-1, 1])  # 1 a peak, -1 a trough
    price: pl.Float64  # points
    qualified: pl.Int64  # the tick at which it became a level
    left: pl.Float64  # its bases, in ticks
    right: pl.Float64
    prominence: pl.Int64  # price steps
    approached: pl.Int64 = pa.Field(nullable=True)
    touched: pl.Int64 = pa.Field(nullable=True)
    ended: pl.Int64 = pa.Field(nullable=True)
    outcome: pl.String = pa.Field(isin=OUTCOMES)
    time: UtcTime = pa.Field(nullable=True)  # of the approach
    day: pl.Date = pa.Field(nullable=True)
    end_time: UtcTime = pa.Field(nullable=True)
    end_day: pl.Date = pa.Field(nullable=True)


class NumberedTicks(Ticks):
    number: pl.Int64  # its row in the whole contract


class TickNumbers(Table):
    """For each row of a series that leaves ticks out, its row in the whole contract."""

    number: pl.Int64


class WaitingLevels(Table):
    """Levels that price has neither approached nor passed."""

    peak: pl.Int64
    kind: pl.Int8
    price: pl.Int64  # in price steps
    left: pl.Float64
    right: pl.Float64
    prominence: pl.Int64
    kept_on: pl.Date  # the day of the checkpoint that has the ticks between its bases


class Features(Level):
    """The paper's Table 1, the oriented features and `headroom`. `PL8_1` is PL8 one price step from the level."""

    values: pl.Float32 = pa.Field(alias=r"^((PL|MS)\d+(_\d+)?|oriented_\w+|headroom)$", regex=True, nullable=True)

    class Config:
        strict = False  # a user's own features may have any name

    @pa.dataframe_check(error="a feature must hold single-precision floats")
    @classmethod
    def own_are_floats(cls, data: pa.PolarsData) -> bool:
        return set(data.lazyframe.drop("contract", "peak").collect_schema().values()) == {pl.Float32()}


class Orders(Level):
    """What would become of an order at each approach, if it were sent."""

    rebound_size: pl.Int32
    fills: pl.String
    sent: pl.Int64
    free: pl.Int64  # the first tick at which another order may be sent
    exit: pl.String = pa.Field(isin=EXITS)  # `none`: never filled; `end`: open at the contract's last tick
    direction: pl.Int8  # 1 long, -1 short
    quantity: pl.Int64  # the contracts that were filled
    entry_tick: pl.Int64 = pa.Field(nullable=True)
    exit_tick: pl.Int64 = pa.Field(nullable=True)
    entry_time: UtcTime = pa.Field(nullable=True)
    exit_time: UtcTime = pa.Field(nullable=True)
    entry_price: pl.Float64 = pa.Field(nullable=True)  # points; of several contracts, the mean
    exit_price: pl.Float64 = pa.Field(nullable=True)
    day: pl.Date  # the trading day on which it is over
    profit: pl.Float64  # in the instrument's currency, after the fee


class Trades(Orders):
    """The orders that were sent and filled, one position at a time."""


class Examples(Level):
    """The touches to train on, by time."""

    rebound_size: pl.Int32
    time: UtcTime
    known: UtcTime  # when both its outcome and its profit were settled
    won: pl.Boolean  # the level's outcome was the one that the strategy trades for
    profit: pl.Float64


class Selection(Table):
    """Every candidate of the searches, with its precision over the folds."""

    model: pl.String
    rebound_size: pl.Int32
    stage: pl.String = pa.Field(isin=["elimination", "grid", "own"])  # the last is a user's classifier
    features: pl.Int32
    depth: pl.Int32 = pa.Field(nullable=True)
    iterations: pl.Int32 = pa.Field(nullable=True)
    l2: pl.Float64 = pa.Field(nullable=True)
    learning_rate: pl.Float64 = pa.Field(nullable=True)
    has_time: pl.Boolean = pa.Field(nullable=True)
    precision: pl.Float64
    chosen: pl.Boolean


class Decisions(Level):
    """What the model says at each approach."""

    rebound_size: pl.Int32
    time: UtcTime
    day: pl.Date
    kind: pl.Int8
    price: pl.Float64
    probability: pl.Float64 = pa.Field(ge=0, le=1)
    threshold: pl.Float64
    take: pl.Boolean


class Predictions(Decisions):
    """Out-of-sample decisions, with what followed."""

    model: pl.String
    headline: pl.Boolean  # this is the rebound size that the training data chose
    outcome: pl.String = pa.Field(isin=OUTCOMES)


class Shuffled(Level):
    """The approaches taken by models that were trained on shuffled labels."""

    rebound_size: pl.Int32
    shuffle: pl.Int32


class Shap(Level):
    """Each feature's share of the headline model's log odds."""

    model: pl.String
    feature: pl.String
    value: pl.Float64 = pa.Field(nullable=True)
    shap: pl.Float64
    base: pl.Float64


class Profits(Table):
    """Profit by trading day, days without a trade included."""

    name: pl.String = pa.Field(alias="strategy")
    rebound_size: pl.Int32 = pa.Field(nullable=True)  # null: the headline's, which each model chose for itself
    fills: pl.String
    day: pl.Date
    trades: pl.Int64
    profit: pl.Float64


class Placebos(Table):
    """What each random choice of approaches made of the test days, under the verdict's fills."""

    placebo: pl.Int32
    trades: pl.Int64
    profit: pl.Float64


class Costs(Table):
    """The headline's trades on the test days, with one term of trading set to `value`."""

    name: pl.String = pa.Field(alias="strategy")
    term: pl.String = pa.Field(isin=["order_size", "latency_ms", "fee"])
    value: pl.Float64
    trades: pl.Int64
    contracts: pl.Int64  # filled
    profit: pl.Float64


class Moves(Table):
    """The change of price in each tested minute that has a tick."""

    day: pl.Date  # the trading day
    date: pl.Date  # on the trading clock, where Friday's night session is not yet part of Monday
    minute: pl.Int32  # on that clock
    gain: pl.Float64  # of one contract that is held


class Statistics(Table):
    """`paper` rows are its Table 4 over all contracts; `backtesting.py` rows are of one contract each."""

    source: pl.String = pa.Field(isin=["paper", "backtesting.py"])
    fills: pl.String
    scope: pl.String  # winners, losers, all, or a contract
    statistic: pl.String  # with its unit
    value: pl.Float64 = pa.Field(nullable=True)


class Bars(Table):
    """Candles for the interactive chart."""

    time: UtcTime
    open: pl.Float64
    high: pl.Float64
    low: pl.Float64
    close: pl.Float64
    profit: pl.Float64  # since the contract's first bar, the open position included
