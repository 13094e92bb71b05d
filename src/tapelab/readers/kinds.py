"""For each kind of input: how its rows are read, put in order, known for repeats and checked."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import itemgetter

import polars as pl

from tapelab.readers import daily, equities, futures, orders, plausibility, prices, transactions
from tapelab.readers.audit import Audit
from tapelab.readers.layout import Layout
from tapelab.readers.repeats import FILE, Identity, no_rows
from tapelab.readers.rows import Rows


@dataclass(frozen=True)
class Kind:
    # Gives the schema's columns, and those that name a partition: `day` and `group`, where the kind has them.
    normalise: Callable[[Rows], pl.DataFrame]
    arrange: Callable[[pl.DataFrame], pl.DataFrame]
    repeated: Callable[[pl.DataFrame], pl.Series]
    repeat: str  # the reason given for leaving a repeat out
    identity: Identity | None = None  # for events, which may look alike and still be two
    complete: Callable[[pl.DataFrame, Layout, Audit], pl.DataFrame] = lambda rows, *_: rows  # needs the whole partition
    check: Callable[[str, pl.DataFrame, Audit], pl.DataFrame] = lambda _, rows, __: rows
    compact: Callable[[pl.DataFrame], pl.DataFrame] = lambda rows: rows  # for the store, dropping what only people read


def in_time_order(rows: pl.DataFrame) -> pl.DataFrame:
    """By time, then sequence number, else as in the file, which may run from the newest to the oldest."""
    time = rows["time"].to_physical()
    if time[0] > time[-1] and time.is_sorted(descending=True) and FILE not in rows.columns:
        rows, time = rows.reverse(), time.reverse()
    if time.is_sorted() and (not rows["sequence"].count() or rows["sequence"].is_sorted()):
        return rows
    return rows.sort("time", "sequence", maintain_order=True)


def _by(*columns: str) -> Callable[[pl.DataFrame], pl.DataFrame]:
    return partial(pl.DataFrame.sort, by=columns, maintain_order=True)


def _with_known_lots(master: pl.DataFrame) -> pl.DataFrame:
    """A master of the days since quotes changed to shares has no round lots, and takes an earlier one's."""
    return _by("symbol")(master).with_columns(pl.col("round_lot").forward_fill().over("symbol"))


def _with_book(events: pl.DataFrame, layout: Layout, _: Audit) -> pl.DataFrame:
    return futures.carry_book(in_time_order(events)) if layout.one_sided else events


DIGITS = 12  # that a price can mean
SEQUENCE = "repeated sequence number"
NUMBER, TIME = itemgetter("sequence"), pl.col("time")
# A correction reuses its trade's number. A trade may come with its book in one file and without in another.
# One export may have 13.939999999999998 where another has 13.94.
TRADE = Identity(NUMBER, TIME, [pl.col("venue", "size", "correction"), pl.col("price").round_sig_figs(DIGITS)])
QUOTE = Identity(
    NUMBER, TIME, [pl.col("venue"), pl.col("bid", "ask").round_sig_figs(DIGITS)], [pl.col("bid_size", "ask_size")]
)
TICK = Identity(
    NUMBER, TIME, [pl.col("time", "price", "size")], [pl.when(pl.col("price").is_null()).then(pl.col(futures.BOOK))]
)
TRANSFER = Identity(transactions.hashes, pl.col("identity"), [pl.col("sender", "receiver")])

KINDS = {
    "trades": Kind(equities.trades, in_time_order, TRADE.same_number, SEQUENCE, TRADE, check=plausibility.stock_trades),
    "quotes": Kind(equities.quotes, in_time_order, QUOTE.same_number, SEQUENCE, QUOTE, check=plausibility.stock_quotes),
    # The master comes daily, and the last file by name is the newest.
    "master": Kind(
        equities.securities, _with_known_lots, lambda rows: ~rows["symbol"].is_last_distinct(), "repeated symbol"
    ),
    "ticks": Kind(
        futures.events, in_time_order, TICK.same_number, SEQUENCE, TICK, _with_book, plausibility.futures_events
    ),
    # Two events can be alike in every column, so within a file none is taken for a repeat.
    "orders": Kind(orders.events, lambda rows: rows, no_rows, "", complete=orders.in_venue_order),
    "transactions": Kind(
        transactions.transactions,
        transactions.in_fixed_order,
        TRANSFER.same_number,
        "repeated hash",
        TRANSFER,
        compact=transactions.numbered,
    ),
    "prices": Kind(
        prices.prices,
        _by("date"),
        daily.repeated_days,
        "repeated day",
        complete=prices.to_days,
        check=plausibility.candles,
    ),
    "social": Kind(daily.social, _by("date"), daily.repeated_days, "repeated day"),
    "blocks": Kind(
        transactions.blocks, _by("block"), lambda rows: ~rows["block"].is_first_distinct(), "repeated block"
    ),
}
