"""The real order-by-order samples, in the folder that TAPELAB_REAL_DATA names."""

import bz2
import json
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

import polars as pl

from tapelab.readers.frames import read_frames

CENT, DOLLAR = 10**7, 10**9


class Sample(NamedTuple):
    name: str
    days: dict[str, pl.DataFrame]  # as the reader gives them
    step: int


def folder() -> Path:
    return Path(os.environ["TAPELAB_REAL_DATA"], "orders")


def arca() -> Sample:
    return Sample("USO on Arca", read_frames("orders", folder() / "arcx-*.mbo.dbn.zst").parts, CENT)


def nasdaq() -> Sample:
    return Sample("AMZN on Nasdaq", read_frames("orders", folder() / "AMZN_*").parts, CENT)


def bitstamp() -> Sample:
    return Sample("Bitstamp, 2026", read_frames("orders", folder() / "bitstamp-2026/orders.csv.gz").parts, DOLLAR)


def bitstamp_log() -> list[tuple[int, str, dict]]:
    """The milliseconds, kind and content of each line of the recording of 2015."""
    with bz2.open(folder() / "bitstamp-2015/2015-05-01.log.bz2", "rt") as file:
        return [(int(time), kind, json.loads(text)) for time, kind, text in (line.split(" ", 2) for line in file)]


def old_bitstamp(log: list[tuple[int, str, dict]]) -> Sample:
    """Its order events as a plain table, read through a mapping."""
    rows = [
        {"time": time, "action": kind} | content for time, kind, content in log if kind[:6] == "order_" != kind[:-4]
    ]
    with tempfile.TemporaryDirectory() as scratch:
        pl.DataFrame(rows).drop("datetime").write_csv(path := Path(scratch, "orders.csv"))
        options = {"columns": {"order": "id", "side": "order_type"}, "sides": {"0": "buy", "1": "sell"}}
        return Sample("Bitstamp, 2015", read_frames("orders", path, **options).parts, CENT)
