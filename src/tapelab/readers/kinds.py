"""For each kind of input: how its rows are read, put in order and known for repeats."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import polars as pl

from tapelab.readers import daily, equities, futures, transactions
from tapelab.readers.rows import Rows

FILE = "file"  # in a merge, the column that says which file a row is from


@dataclass(frozen=True)
class Kind:
    # Gives the schema's columns, and those that name a partition: `day` and `group`, where the kind has them.
    normalise: Callable[[Rows], pl.DataFrame]
    arrange: Callable[[pl.DataFrame], pl.DataFrame]
    repeated: Callable[[pl.DataFrame], pl.Series]
    repeat: str  # the reason given for leaving a repeat out
    compact: Callable[[pl.DataFrame], pl.DataFrame] = lambda rows: rows  # for the store, dropping what only people read


def in_time_order(rows: pl.DataFrame) -> pl.DataFrame:
    """By time, then sequence number, else as in the file, which may run from the newest to the oldest."""
    time = rows["time"].to_physical()
    if time[0] > time[-1] and time.is_sorted(descending=True) and FILE not in rows.columns:
        rows, time = rows.reverse(), time.reverse()
    if time.is_sorted() and (not rows["sequence"].count() or rows["sequence"].is_sorted()):
        return rows
    return rows.sort("time", "sequence", maintain_order=True)


def same_identity(number: str, *others: str, rows: pl.DataFrame) -> pl.Series:
    """Rows whose number came before. `others` must match too, since a correction reuses its trade's number.

    Between files, a row repeats only its like in turn: of two fills in a packet that both files hold, two count.
    """
    numbers = rows[number]
    rising = not numbers.has_nulls() and (numbers[1:] > numbers[:-1]).all()
    if rising or numbers.drop_nulls().n_unique() == numbers.count():
        return pl.Series([False]).new_from_index(0, rows.height)
    key = [number, *others]
    if FILE in rows.columns:
        rows = rows.with_columns(turn=pl.int_range(pl.len()).over(*key, FILE))
        key.append("turn")
    return rows.select(pl.col(number).is_not_null() & ~pl.struct(key).is_first_distinct()).to_series()


def _identified(*key: str) -> Callable[[pl.DataFrame], pl.Series]:
    return lambda rows: same_identity(*key, rows=rows)


def _by(*columns: str) -> Callable[[pl.DataFrame], pl.DataFrame]:
    return partial(pl.DataFrame.sort, by=columns, maintain_order=True)


SEQUENCE = "repeated sequence number"
KINDS = {
    "trades": Kind(
        equities.trades, in_time_order, _identified("sequence", "venue", "price", "size", "correction"), SEQUENCE
    ),
    "quotes": Kind(equities.quotes, in_time_order, _identified("sequence", "venue", "bid", "ask"), SEQUENCE),
    # The master comes daily, and the last file by name is the newest.
    "master": Kind(
        equities.securities, _by("symbol"), lambda rows: ~rows["symbol"].is_last_distinct(), "repeated symbol"
    ),
    "ticks": Kind(futures.events, in_time_order, _identified("sequence", "time", "price", "size"), SEQUENCE),
    "transactions": Kind(
        transactions.transactions,
        transactions.in_fixed_order,
        _identified("identity", "sender", "receiver"),
        "repeated hash",
        transactions.numbered,
    ),
    "prices": Kind(daily.prices, _by("date"), daily.repeated_days, "repeated day"),
    "social": Kind(daily.social, _by("date"), daily.repeated_days, "repeated day"),
    "blocks": Kind(transactions.blocks, _by("block"), _identified("block"), "repeated block"),
}
