"""Order-by-order data, and what replaying it leaves. Prices are in `FUTURES_PRICE_UNITS`."""

from typing import Annotated

import pandera.polars as pa
import polars as pl

from tapelab.schemas.table import Table, UtcTime

# What an event does. `docs/order-books.md` defines each.
ACTIONS = ["add", "modify", "cancel", "delete", "execute", "trade", "fill", "clear", "ignore"]
DEPTH = 5  # prices on each side of the book that are kept for market orders

Action = Annotated[pl.Enum, ACTIONS]
DepthPrices = Annotated[pl.Array, pl.Int64, DEPTH]
DepthSizes = Annotated[pl.Array, pl.Float32, DEPTH]


class OrderEvents(Table):
    """One contract's day, named `CONTRACT/YYYY-MM-DD`, in the order in which the venue handled it."""

    time: UtcTime
    action: Action
    order: pl.Int64 = pa.Field(nullable=True)  # its id, or a hash of an id that is text
    side: pl.Int8 = pa.Field(isin=[-1, 0, 1])  # 1 buys and -1 sells: the order's, or for a `trade` the aggressor's
    price: pl.Int64 = pa.Field(nullable=True)
    size: pl.Float64 = pa.Field(nullable=True, ge=0)


class QuotedOrderEvents(OrderEvents):
    """Events near the best prices only, as LOBSTER gives them, each with the best quotes after it."""

    bid: pl.Int64 = pa.Field(nullable=True)
    ask: pl.Int64 = pa.Field(nullable=True)
    bid_size: pl.Float64 = pa.Field(nullable=True)  # 0 for an empty side; null until the two files are joined
    ask_size: pl.Float64 = pa.Field(nullable=True)


class RestingOrders(Table):
    """A book, as one day hands it to the next."""

    order: pl.Int64
    side: pl.Int8 = pa.Field(isin=[-1, 1])
    price: pl.Int64
    size: pl.Float64
    since: UtcTime  # when it took its place in the queue


class QueueLog(Table):
    """All that can fill an order: each trade, each execution of a resting order, and each change of a best price.

    A moment is all the events of one timestamp. Every row has the book as its moment leaves it.
    """

    time: UtcTime
    price: pl.Int64 = pa.Field(nullable=True)  # null where only a best price has changed
    traded: pl.Float32  # the size of the print
    filled: pl.Float32  # the size that a resting order lost to it; some feeds give the two in rows of their own
    side: pl.Int8 = pa.Field(isin=[-1, 0, 1])  # that order's
    since: UtcTime  # when that order took its place in the queue; 1970 if it was before the input
    bids: DepthPrices  # best first
    asks: DepthPrices
    bid_sizes: DepthSizes  # 0 past the last price of the book
    ask_sizes: DepthSizes
