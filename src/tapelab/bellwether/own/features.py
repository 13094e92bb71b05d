"""A user's own features: their function of a stock-day's matched trades, as further columns of the tape."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from tapelab.bellwether.attributes import NBBO, VENUE_QUOTE
from tapelab.bellwether.sides import midpoints
from tapelab.bellwether.stock_days import symbol_of
from tapelab.bellwether.traits import condition_flags
from tapelab.own.code import Code
from tapelab.own.features import own_columns, require_columns
from tapelab.schemas.bellwether import Influence, Tape
from tapelab.schemas.bellwether_learning import Windows
from tapelab.schemas.table import DataFrame

TAKEN = Tape.column_names() | Windows.column_names() | Influence.column_names()


class OwnTape(NamedTuple):
    tape: DataFrame[Tape]
    columns: list[str]


def add_own_features(
    tape: DataFrame[Tape], function: Code, stock_day: str, check: bool, needed: Sequence[str] | None = None
) -> OwnTape:
    """`check` tests for look-ahead, and `needed` are the columns of a saved model."""
    own = own_columns(function, matched_trades(tape, symbol_of(stock_day)), stock_day, taken=TAKEN, check=check)
    require_columns(own, needed or [], stock_day)
    names = sorted(needed or own.columns)  # so that every stock-day has one order
    return OwnTape(Tape.typed(tape.hstack([own[name] for name in names])), names)


def matched_trades(tape: pl.DataFrame, symbol: str) -> pl.DataFrame:
    """The tape as the function gets it: prices in the currency, null for no quote, and a flag for each condition."""
    units = tape["price_units"][0]
    quotes = {
        name: pl.col(name) if name.endswith("size") else pl.Series(tape[name].to_numpy() / units).replace(0, None)
        for name in (*VENUE_QUOTE, *NBBO)
    }
    return tape.select(
        symbol=pl.lit(symbol),
        time="time",
        time_of_day="time_of_day",
        venue=pl.col("venue").cast(pl.String),
        price=pl.Series(tape["price"].to_numpy() / units),
        size="size",
        side=pl.col("side").cast(pl.Int64),  # whose sums and products cannot overflow
        **quotes,
        midpoint=pl.Series(midpoints(tape) / units, nan_to_null=True),
        **{name: pl.Series(flags) for name, flags in condition_flags(tape["conditions"].to_numpy()).items()},
        etf="etf",
    )
