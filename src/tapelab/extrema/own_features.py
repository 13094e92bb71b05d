"""A user's own features: their function of a contract's ticks, read at each approach."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from tapelab.errors import InputError
from tapelab.extrema.card import oriented_name
from tapelab.extrema.features import KEY
from tapelab.extrema.levels import in_points
from tapelab.own.code import Code
from tapelab.own.features import own_columns, require_columns
from tapelab.schemas.extrema import Features, Levels, Ticks
from tapelab.schemas.table import DataFrame

PRICES = ["price", "bid", "ask"]
MEASURES = ["volume", "trades", "largest_trade", "changes", "size", "max_size", "min_size"]
SHOWN = ["day", "start", "end", *PRICES, *(f"{side}_{measure}" for measure in MEASURES for side in ("bid", "ask"))]


class WithOwn(NamedTuple):
    features: DataFrame[Features]
    columns: list[str]  # as the function named them


def add_own_features(
    ticks: DataFrame[Ticks],
    levels: DataFrame[Levels],
    features: DataFrame[Features],
    function: Code,
    contract: str,
    tick_size: float,
    oriented: bool,
    needed: Sequence[str] | None = None,
    check: bool = True,
) -> WithOwn:
    """Each approach gets the function's row for the tick before its own, which is the last one that was complete.

    The function cannot know which level will be approached, so each column also comes `oriented`, times 1 at a peak
    and −1 at a trough. `needed` are the columns of a saved model. `check` tests for look-ahead.
    """
    table = ticks.select(SHOWN).with_columns(in_points(ticks[name], tick_size) for name in PRICES)
    own: pl.DataFrame = own_columns(function, table, contract, taken=[*features.columns, "headroom"], check=check)
    if needed is not None:
        require_columns(own, needed, contract)
        own = own.select(needed)
    own = own.select(sorted(own.columns))  # so that every contract's table has one order
    rows = features.select(KEY).join(levels.drop_nulls("approached").unique(KEY), on=KEY, maintain_order="left")
    values = own[rows["approached"] - 1].cast(pl.Float32).select(pl.when(pl.all().is_finite()).then(pl.all()))
    added = values.get_columns()
    for column in values.get_columns() if oriented else []:
        if (name := oriented_name(column.name)) in (*features.columns, *values.columns):
            raise InputError(
                f"--features: the study adds {name!r} beside {column.name!r}, but has it already; rename it"
            )
        added.append((column * rows["kind"]).alias(name))
    return WithOwn(Features.typed(features.hstack(added)), own.columns)
