"""The trades and daily profits of the model and of its baselines, one contract at a time."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import NamedTuple, get_args

import polars as pl

from tapelab.extrema.fills import filled, one_position
from tapelab.extrema.rules import FillModel, Terms
from tapelab.schemas.extrema import Predictions, Profits, Shuffled, Trades

MODEL = "model"
EVERY = "every approach"
WHOLE = "every approach on its own"  # on training days too, and with no limit on positions
SHUFFLED = "shuffled labels"


class Traded(NamedTuple):
    trades: pl.DataFrame  # the headline model's, under each of the three fill models
    profits: pl.DataFrame


class Strategy(NamedTuple):
    name: str
    rebound_size: int | None  # None: the headline's
    taken: pl.DataFrame  # with `peak` and `rebound_size`
    fills: Sequence[str]


def trade(
    orders: pl.DataFrame,
    predictions: Mapping[str, pl.DataFrame],
    shuffled: Mapping[str, pl.DataFrame],
    days: Sequence[date],
    test_from: date | None,
    terms: Terms,
    shuffles: int,
) -> Traded:
    """`test_from` is the contract's first tested day, if it has one."""
    largest = max(terms.rebound_sizes)
    strategies = [Strategy(WHOLE, largest, orders.filter(rebound_size=largest), terms.ladder)]
    if test_from:
        decided = pl.concat([Predictions.build([]), *predictions.values()])
        at_random = pl.concat([Shuffled.build([]), *shuffled.values()])
        strategies += _tested(decided, at_random, terms, shuffles)
    by_fills = {name: orders.filter(fills=name) for name in terms.ladder}
    trades, profits = [Trades.build([])], []
    for strategy in strategies:
        shown = [day for day in days if strategy.name == WHOLE or day >= (test_from or date.max)]
        for name in strategy.fills:
            made = (
                filled(strategy.taken.filter(fills=name))
                if strategy.name == WHOLE
                else take(by_fills[name], strategy.taken)
            )
            profits.append(_daily(made, shown, strategy, name))
            if (strategy.name, strategy.rebound_size) == (MODEL, None) and name in get_args(FillModel):
                trades.append(made)
    return Traded(pl.concat(trades), pl.concat(profits))


def take(orders: pl.DataFrame, approaches: pl.DataFrame) -> pl.DataFrame:
    return one_position(orders.join(approaches, on=["peak", "rebound_size"], how="semi"))


def daily_profit(profits: pl.DataFrame, strategy: str, fills: str, rebound_size: int | None = None) -> pl.DataFrame:
    return profits.filter(pl.col("rebound_size").eq_missing(rebound_size), strategy=strategy, fills=fills).sort("day")


def _tested(decided: pl.DataFrame, shuffled: pl.DataFrame, terms: Terms, shuffles: int) -> Iterator[Strategy]:
    yield Strategy(MODEL, None, decided.filter("headline", "take"), terms.ladder)
    yield Strategy(EVERY, None, decided.filter("headline"), terms.ladder)
    for size in terms.rebound_sizes:
        yield Strategy(MODEL, size, decided.filter("take", rebound_size=size), ["paper", terms.fills])
        yield Strategy(EVERY, size, decided.filter(rebound_size=size), [terms.fills])
    for shuffle in range(1, shuffles + 1):
        yield Strategy(f"{SHUFFLED} {shuffle}", None, shuffled.filter(shuffle=shuffle), [terms.fills])


def _daily(trades: pl.DataFrame, days: Sequence[date], strategy: Strategy, fills: str) -> pl.DataFrame:
    # Summed in whole millionths of a dollar, so that the order of adding cannot change the result.
    micro = (pl.col("profit") * 1e6).round().cast(pl.Int64)
    totals = trades.group_by("day").agg(trades=pl.len(), profit=micro.sum() / 1e6)
    daily = pl.DataFrame({"day": days}).join(totals, on="day", how="left", maintain_order="left").fill_null(0)
    return Profits.build(
        daily.with_columns(strategy=pl.lit(strategy.name), rebound_size=strategy.rebound_size, fills=pl.lit(fills))
    )
