"""Users' files as frames in memory, with no store: for notebooks, tests and small inputs."""

from collections.abc import Mapping, Sequence
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from tapelab.markets.options import US_CALENDAR, calendar_code
from tapelab.progress import log
from tapelab.readers import combine
from tapelab.readers.equities import unusual_round_lots
from tapelab.readers.files import list_contents, read_file
from tapelab.readers.merge import merge_overlaps
from tapelab.readers.options import KindName, ReadOptions
from tapelab.readers.spill import WHOLE
from tapelab.schemas.inputs import FUTURES_PRICE_UNITS, Securities
from tapelab.sources import expand

Paths = str | Path | Sequence[str | Path]
NAMED_BY = {"trades": ["symbol", "day"], "quotes": ["symbol", "day"], "ticks": ["contract", "day"]}
NAMED_BY |= {"orders": ["contract", "day"], "transactions": ["day"]}


class Frames(NamedTuple):
    parts: dict[str, pl.DataFrame]
    rows: pl.DataFrame  # RowCounts


def read(
    kind: KindName, paths: Paths, *, start: date | str | None = None, end: date | str | None = None, **options: Any
) -> pl.DataFrame:
    """Files, folders or globs of one kind as one frame, with prices in the currency or in points.

    `options` are those of `ReadOptions`, such as `timezone`, `symbols` and `columns`. Rows left out are logged.
    For quotes, `master` names a master file, which has each stock's round lot. For stocks outside the US,
    `calendar` names their market's, such as XTKS.
    Trades also get `trade_id`, their row in the stock-day, as in bellwether's table of influence.
    """
    first, last = (date.fromisoformat(str(day)) if day else None for day in (start, end))
    parts, rows = read_frames(kind, paths, first, last, **options)
    for reason, count in rows.group_by("outcome", maintain_order=True).agg(pl.sum("rows")).rows():
        if reason != combine.KEPT and count:
            log.warning("%s of %s rows left out: %s", f"{count:,}", f"{rows['rows'].sum():,}", reason)
    table = pl.concat(_with_name(part, kind, name) for name, part in parts.items())
    if "date" in table.columns:
        table = table.filter(pl.col("date").is_between(first or date.min, last or date.max))
    return with_plain_prices(table.cast({pl.Categorical: pl.String}))


def with_plain_prices(table: pl.DataFrame) -> pl.DataFrame:
    """Futures' prices in points. NumPy divides exactly, where Polars would give 13.939999999999998."""
    names = [name for name in ("price", "bid", "ask") if table.schema.get(name) == pl.Int64]
    return table.with_columns(pl.Series(n, table[n].to_numpy() / FUTURES_PRICE_UNITS, nan_to_null=True) for n in names)


def _with_name(part: pl.DataFrame, kind: str, name: str) -> pl.DataFrame:
    values = zip(NAMED_BY.get(kind, []), name.split("/"), strict=False)
    named = part.select(*(pl.lit(date.fromisoformat(v) if c == "day" else v).alias(c) for c, v in values), pl.all())
    return named.with_columns(trade_id=pl.row_index()) if kind == "trades" else named


def read_frames(
    kind: KindName,
    paths: Paths,
    start: date | None = None,
    end: date | None = None,
    master: Paths | None = None,
    calendar: str = US_CALENDAR,
    **options: Any,
) -> Frames:
    """The partitions as the steps get them, but with addresses as text; and what became of each file's rows."""
    settings, calendar = ReadOptions(**options), calendar_code(calendar)
    files = combine.labelled(expand([str(paths)] if isinstance(paths, str | Path) else list(map(str, paths))))
    held = {label: list_contents(file, kind, settings) for label, file in files.items() if kind == "transactions"}
    blocks = combine.blocks_for(files, held)
    lots = (
        unusual_round_lots(Securities.typed(read_frames("master", master, **options).parts[WHOLE])) if master else None
    )
    readings = {
        label: read_file(file, kind, settings, blocks[label], round_lots=lots, calendar=calendar)
        for label, file in files.items()
    }
    pieces = {label: dict(reading.parts) for label, reading in readings.items()}
    plan = combine.plan(kind, files, {label: reading.counts() for label, reading in readings.items()}, start, end)
    plan.require_rows()
    parts = {name: pieces[labels[0]][name] for name, labels in plan.sources.items()}
    for name, labels in plan.shared().items():
        parts[name], repeats = merge_overlaps(plan.kind, {label: pieces[label][name] for label in labels})
        plan.merged(repeats)
    return Frames(_replayed(parts) if plan.kind != kind else dict(parts), plan.row_counts())


def _replayed(orders: Mapping[str, Any]) -> dict[str, pl.DataFrame]:
    from tapelab.readers.replay import replay_orders  # only this needs Numba

    ticks: dict[str, pl.DataFrame] = {}
    for contract, names in groupby(orders, lambda name: name.rpartition("/")[0]):
        days = replay_orders({name: orders[name] for name in names}, contract).days
        ticks |= {name: day.events for name, day in days.pairs}
    return ticks
