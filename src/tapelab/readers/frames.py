"""Users' files as frames in memory, with no store: for notebooks, tests and small inputs."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from tapelab.readers import combine
from tapelab.readers.files import contents, read_file
from tapelab.readers.options import KindName, ReadOptions
from tapelab.sources import expand


class Frames(NamedTuple):
    parts: dict[str, pl.DataFrame]
    rows: pl.DataFrame  # RowCounts


def read_frames(
    kind: KindName,
    paths: str | Path | Sequence[str | Path],
    start: date | None = None,
    end: date | None = None,
    **options: Any,
) -> Frames:
    """What a flow would read. `options` are those of `ReadOptions`."""
    settings = ReadOptions(**options)
    files = combine.labelled(expand([str(paths)] if isinstance(paths, str | Path) else list(map(str, paths))))
    held = {label: contents(file, kind, settings) for label, file in files.items() if kind == "transactions"}
    blocks = combine.blocks_for(files, held)
    readings = {label: read_file(file, kind, settings, blocks[label]) for label, file in files.items()}
    pieces = {label: dict(reading.parts) for label, reading in readings.items()}
    plan = combine.plan(kind, files, {label: reading.counts() for label, reading in readings.items()}, start, end)
    plan.require_rows()
    parts = {name: pieces[labels[0]][name] for name, labels in plan.sources.items()}
    for name, labels in plan.shared().items():
        parts[name], repeats = combine.merge(kind, {label: pieces[label][name] for label in labels}, labels)
        plan.merged(repeats)
    return Frames(parts, combine.row_counts(plan.counts()))
