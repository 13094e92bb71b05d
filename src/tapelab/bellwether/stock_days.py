"""Stock-days, named `SYMBOL/YYYY-MM-DD`: which ones enter the sample, and passes over them in time order."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from itertools import groupby

import polars as pl

from tapelab.readers.symbols import spelt, symbol_key
from tapelab.schemas.bellwether import Sample, StockDays
from tapelab.schemas.inputs import Securities
from tapelab.schemas.table import DataFrame

THIN_DAY = "its stock-day has under"
NO_QUOTES = "its stock-day has no quotes"
UNFAMILIAR = "unlike the model's training data"


@dataclass(frozen=True)
class QuoteFaults:
    """Of the `trades` that were matched to quotes, those with no NBBO, with a crossed one, and far outside theirs."""

    trades: int = 0
    unquoted: int = 0
    crossed: int = 0
    far: int = 0


@dataclass(frozen=True)
class Tally:
    outcomes: dict[str, int]  # a stock-day's trades: `kept`, and by the reason for leaving them out
    one_venue: bool  # all of its quotes are one venue's own, so their best is no NBBO
    quote_faults: QuoteFaults


def thin_day(min_trades: int) -> str:
    """The reason for leaving out a stock-day with too few trades."""
    return f"{THIN_DAY} {min_trades:,} trades"


def symbol_of(stock_day: str) -> str:
    return stock_day.rpartition("/")[0]


def day_of(stock_day: str) -> date:
    return date.fromisoformat(stock_day.rpartition("/")[2])


def in_time_order(stock_days: Iterable[str]) -> list[str]:
    return sorted(stock_days, key=lambda name: (day_of(name), name))


def by_day(stock_days: Iterable[str]) -> Iterator[list[str]]:
    """All symbols of one date together."""
    return (list(names) for _, names in groupby(in_time_order(stock_days), day_of))


def choose_stock_days(
    trades: dict[str, int],
    master: DataFrame[Securities] | None,
    etfs: list[str],
    min_trades: int = 0,
) -> DataFrame[StockDays]:
    """`trades` counts each stock-day's rows."""
    names = in_time_order(trades)
    days = pl.DataFrame(
        {"stock_day": names, "symbol": map(symbol_of, names), "trades": map(trades.get, names)},
        schema={"stock_day": pl.String, "symbol": pl.String, "trades": pl.Int64},
    )
    days = days.with_columns(key=_keys(days["symbol"]))  # vendors spell a share class in different ways
    if master is None:
        listed = pl.col("key").is_in([symbol_key(spelt(symbol)) for symbol in etfs])
        days = days.with_columns(kind=pl.when(listed).then(pl.lit("etf")).otherwise(pl.lit("common")), test=False)
    else:
        known = master.select("kind", "test", key=_keys(master["symbol"])).unique("key", keep="last")
        days = days.join(known, "key", "left", validate="m:1", maintain_order="left")
    reasons = {
        "not in the master file": pl.col("kind").is_null(),
        "a test symbol": pl.col("test"),
        "neither a common stock nor an ETF": pl.col("kind") == "other",
        thin_day(min_trades): pl.col("trades") < min_trades,
        "kept": pl.lit(True),
    }
    outcome = pl.coalesce(pl.when(applies).then(pl.lit(reason)) for reason, applies in reasons.items())
    return StockDays.build(days.with_columns(etf=pl.col("kind").eq_missing("etf"), outcome=outcome))


def _keys(symbols: pl.Series) -> pl.Series:
    return pl.Series([symbol_key(symbol) for symbol in symbols], dtype=pl.String)


def count_sample(
    stock_days: DataFrame[StockDays],
    tallies: Mapping[str, Tally],
    quoted: list[str] | None = None,
    misfits: dict[str, str | None] | None = None,
) -> DataFrame[Sample]:
    """`quoted` names the stock-days that have quotes, if any were given. `misfits` says which a model cannot score."""
    if quoted is not None:
        eligible = (pl.col("outcome") == "kept") | pl.col("outcome").str.starts_with(THIN_DAY)
        stock_days = StockDays.typed(_left_out(stock_days, eligible & ~pl.col("stock_day").is_in(quoted), NO_QUOTES))
    refused = Sample.build(stock_days.filter(pl.col("outcome") != "kept").with_columns(one_venue=False))
    rows = [(name, *counted, tally.one_venue) for name, tally in tallies.items() for counted in tally.outcomes.items()]
    sampled = pl.DataFrame(rows, refused.schema, orient="row")
    unfamiliar = pl.col("stock_day").is_in([name for name, misfit in (misfits or {}).items() if misfit])
    return Sample.concat([refused, _left_out(sampled, unfamiliar & (pl.col("outcome") == "kept"), UNFAMILIAR)])


def _left_out(outcomes: pl.DataFrame, applies: pl.Expr, reason: str) -> pl.DataFrame:
    return outcomes.with_columns(outcome=pl.when(applies).then(pl.lit(reason)).otherwise("outcome"))
