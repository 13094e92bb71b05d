"""Going on from the end of a day, with the same result as a replay of the whole contract.

A replay can restart at a *quiet* tick, when no approach or order is under way. All that it needs from before is the
ticks of the features' windows, and the levels that are still waiting, each with the ticks between its bases. A resumed
series is those levels' ticks and then the latest days', so its rows have other numbers than in the whole contract.
"""

from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl
from pydantic import BaseModel

from tapelab.extrema.card import ExtremaCard
from tapelab.extrema.ticks import join_contract_ticks
from tapelab.schemas.extrema import DayTicks, Levels, NumberedTicks, Orders, TickNumbers, Ticks, WaitingLevels
from tapelab.schemas.table import DataFrame

NOT_YET = 2**62  # the end of what is still under way


class Restart(BaseModel):
    day: date  # the checkpoint's, whose ticks and all earlier ones it depends on
    ticks: int  # in the contract up to then
    tick: int  # the quiet one
    whole_from: date  # the first day whose every approach comes after it; all of an earlier day's are settled
    read_from: date  # the first day whose ticks the windows need


class Checkpoint(NamedTuple):
    restart: Restart
    waiting: DataFrame[WaitingLevels]
    bases: DataFrame[NumberedTicks]  # of the waiting levels that no earlier checkpoint has


class Resumed(NamedTuple):
    ticks: DataFrame[Ticks]
    numbers: DataFrame[TickNumbers]
    since: int  # the row of the quiet tick
    waiting: DataFrame[WaitingLevels]  # those that these ticks come near, by their rows
    out_of_reach: DataFrame[WaitingLevels]  # the others, by their numbers


def resume_ticks(
    pieces: Mapping[str, DataFrame[DayTicks]],
    contract: str,
    approach: int,
    restart: Restart | None,
    waiting: DataFrame[WaitingLevels] | None,
    bases: Mapping[str, DataFrame[NumberedTicks]],
) -> Resumed:
    """`pieces` run from `restart.read_from`, or with no restart from the contract's first day."""
    ticks, none = join_contract_ticks(pieces, contract, date.min, date.max), WaitingLevels.build([])
    if restart is None or waiting is None:
        return Resumed(ticks, TickNumbers.build({"number": np.arange(len(ticks))}), 0, none, none)
    # The first tick may be the rest of the day before's last, so the ticks are numbered from the checkpoint's end.
    first = restart.ticks - int((ticks["day"] <= restart.day).sum())
    price = ticks["price"].to_numpy()
    in_reach = pl.col("price").is_between(price.min() - approach, price.max() + approach)
    near = waiting.filter(in_reach)
    needed = pl.col("number").is_in(_between_bases(near).implode())
    kept = [bases[str(day)].filter(needed) for day in near["kept_on"].unique().sort()]
    joined = ticks.with_columns(number=pl.int_range(first, first + pl.len()))
    series = pl.concat([*kept, NumberedTicks.build(joined)]).unique("number", keep="first").sort("number")
    numbers = series["number"]
    return Resumed(
        Ticks.build(series),
        TickNumbers.build(series),
        int(numbers.search_sorted(restart.tick)),
        _moved(near, numbers.search_sorted(near["peak"])),
        WaitingLevels.typed(waiting.filter(~in_reach)),
    )


def take_checkpoint(
    resumed: Resumed,
    levels: DataFrame[Levels],
    outcomes: DataFrame[Levels],
    orders: DataFrame[Orders],
    card: ExtremaCard,
    day: date,
) -> Checkpoint:
    """At the end of `day`. `outcomes` are the `levels` as the model's strategy sees them.

    Later days' ticks change nothing here: whatever ends near the day's last tick counts as still under way.
    """
    days, numbers = resumed.ticks["day"], resumed.numbers["number"]
    spans = [
        table.select("approached", pl.col("ended").fill_null(NOT_YET)).drop_nulls() for table in (levels, outcomes)
    ]
    spans += [orders.select(approached="sent", ended=pl.max_horizontal("free", "exit_tick"))]
    under_way = pl.concat(spans).sort("approached", descending=True).rows()

    def quiet_by(tick: int) -> int:
        for begun, ended in under_way:
            tick = begun if begun < tick <= ended + 1 else tick
        return tick

    last = int(days.search_sorted(day, "right")) - 1
    whole_from = days[quiet_by(last)]
    quiet = quiet_by(int(days.search_sorted(whole_from, "left")))
    # A peak qualifies within a window of its tick, and is measured against the window before that.
    needed = max(2 * card.levels.window, card.features.long_window) + 2
    restart = Restart(
        day=day,
        ticks=numbers[last] + 1,
        tick=numbers[quiet],
        whole_from=whole_from,
        read_from=days[max(quiet - needed, 0)],
    )

    first_event = pl.coalesce("approached", "ended", NOT_YET)
    waiting = levels.filter(pl.col("qualified") < quiet, first_event >= quiet)
    waiting = waiting.join(resumed.waiting.select("peak", "kept_on"), on="peak", how="left", maintain_order="left")
    rows = _between_bases(waiting.filter(pl.col("kept_on").is_null()))
    waiting = waiting.with_columns(
        pl.col("kept_on").fill_null(day), price=resumed.ticks["price"].gather(waiting["peak"])
    )
    return Checkpoint(
        restart,
        WaitingLevels.concat([resumed.out_of_reach, _moved(waiting, numbers.gather(waiting["peak"]))]),
        NumberedTicks.build(resumed.ticks[rows].with_columns(numbers.gather(rows))),
    )


def _between_bases(levels: pl.DataFrame) -> pl.Series:
    """The ticks from each level's left base to its right, in order and each once."""
    between = pl.int_ranges(pl.col("left").floor().cast(pl.Int64), pl.col("right").ceil().cast(pl.Int64) + 1)
    return levels.select(between.explode().drop_nulls().unique().sort()).to_series()


def _moved(levels: pl.DataFrame, peaks: pl.Series) -> DataFrame[WaitingLevels]:
    """The same levels, with their peaks at other rows. No tick between a level's bases is ever left out."""
    shift = peaks.cast(pl.Int64) - levels["peak"]
    return WaitingLevels.build(levels.with_columns(pl.col("peak", "left", "right") + shift))
