"""What the readers make of users' files, whatever their layout."""

import pandera.polars as pa
import polars as pl

from tapelab.schemas.orders import OrderEvents, QuotedOrderEvents
from tapelab.schemas.table import DataFrame, MarketTime, Table, UtcTime

FUTURES_PRICE_UNITS = 1_000_000_000  # to the point
PART_OF_NBBO = "*"  # the venue of rows from TAQ's NBBO table, which lacks each quote that is itself the NBBO
LEAST_HASH = 2**32  # a smaller identity is a second since 1970


class EquityTrades(Table):
    """One stock-day, named `SYMBOL/YYYY-MM-DD`, by time, then sequence number, else file order."""

    time: MarketTime
    sequence: pl.Int64 = pa.Field(nullable=True)
    venue: pl.String  # any text; in the US market, TAQ's letter where it has one; `?` if none is given
    price: pl.Float64  # in the market's currency
    size: pl.Float64  # shares, which can be fractional
    conditions: pl.String  # TAQ's sale conditions, a character each
    correction: pl.Int16
    suspicious: pl.Boolean  # the vendor's own flag


class EquityQuotes(Table):
    """One stock-day, named and ordered as its trades. A null side is unchanged; a price or size of 0 withdraws it."""

    time: MarketTime
    sequence: pl.Int64 = pa.Field(nullable=True)
    venue: pl.Categorical  # as a trade's; there are twenty quotes for each, and text would be slower to match
    bid: pl.Float64 = pa.Field(nullable=True)
    bid_size: pl.Float64 = pa.Field(nullable=True)  # shares
    ask: pl.Float64 = pa.Field(nullable=True)
    ask_size: pl.Float64 = pa.Field(nullable=True)
    firm: pl.Boolean
    best_only: pl.Boolean  # the feed gives the market's best quote, not each venue's


class Securities(Table):
    """The master file: one partition, named `all`, with a row a symbol."""

    symbol: pl.String = pa.Field(unique=True)
    kind: pl.String = pa.Field(isin=["common", "etf", "other"])
    test: pl.Boolean
    round_lot: pl.Int64 = pa.Field(nullable=True, gt=0)  # shares, on the days on which quote sizes were in lots


class FuturesEvents(Table):
    """One contract's UTC day, named `CONTRACT/YYYY-MM-DD`, in time order. Spreads are left out.

    A row with a price is a trade, and its book is the one before it; a row without is a change of the book.
    A file that names no contract has the contract `unnamed`.
    """

    time: UtcTime
    sequence: pl.Int64 = pa.Field(nullable=True)
    price: pl.Int64 = pa.Field(nullable=True)
    size: pl.Float64 = pa.Field(nullable=True, gt=0)
    side: pl.Int8 = pa.Field(isin=[-1, 0, 1])  # the aggressor: 1 the buyer, -1 the seller, 0 not given
    bid: pl.Int64 = pa.Field(nullable=True)
    ask: pl.Int64 = pa.Field(nullable=True)
    bid_size: pl.Float64 = pa.Field(nullable=True)
    ask_size: pl.Float64 = pa.Field(nullable=True)


class Transactions(Table):
    """One UTC day, named `YYYY-MM-DD`, with each transaction once."""

    sender: pl.UInt64  # a hash of the address in lower case
    receiver: pl.UInt64 = pa.Field(nullable=True)  # null when a contract is created
    identity: pl.UInt64 = pa.Field(nullable=True)  # of the hash and log index; with no hash, the Unix time


class Prices(Table):
    """Daily candles: one partition, named `all`, by date."""

    date: pl.Date = pa.Field(unique=True)
    open: pl.Float64 = pa.Field(nullable=True, gt=0)
    high: pl.Float64 = pa.Field(nullable=True, gt=0)
    low: pl.Float64 = pa.Field(nullable=True, gt=0)
    close: pl.Float64 = pa.Field(gt=0)
    volume: pl.Float64 = pa.Field(nullable=True, ge=0)


class Social(Table):
    """Social series: one partition, named `all`. Values compare only within an export, which has its own scale."""

    series: pl.String = pa.Field(isin=["tweets", "google_trends"])
    export: pl.String  # the file's name
    date: pl.Date  # the first day of the period
    days: pl.Int32 = pa.Field(ge=1)  # the period's length: 1, 7 or a month
    value: pl.Float64 = pa.Field(ge=0)


class RowCounts(Table):
    """Where each file's rows went: those of all its outcomes add up to the rows read."""

    file: pl.String
    layout: pl.String
    outcome: pl.String  # `kept`, or the reason for leaving the rows out
    rows: pl.Int64 = pa.Field(ge=0)


class InputChecks(Table):
    """Whether each file's values can be a market's, with notes on it and the columns that were not used."""

    input: pl.String  # the kind
    file: pl.String
    check: pl.String
    rows: pl.Int64 = pa.Field(nullable=True, ge=0)  # those that the check found; null for a note
    of: pl.Int64 = pa.Field(nullable=True, ge=0)  # those that it could judge
    detail: pl.String


KIND_OF: dict[type[Table], str] = {
    EquityTrades: "trades",
    EquityQuotes: "quotes",
    Securities: "master",
    FuturesEvents: "ticks",
    Transactions: "transactions",
    Prices: "prices",
    Social: "social",
}
AnyInput = (
    DataFrame[EquityTrades]
    | DataFrame[EquityQuotes]
    | DataFrame[Securities]
    | DataFrame[FuturesEvents]
    | DataFrame[OrderEvents]
    | DataFrame[QuotedOrderEvents]
    | DataFrame[Transactions]
    | DataFrame[Prices]
    | DataFrame[Social]
)
