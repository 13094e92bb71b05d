"""Small files, and what the readers make of them."""

import random
from collections import Counter
from datetime import UTC, date, datetime, timedelta

import polars as pl

from tapelab.readers.files import read_file
from tapelab.readers.frames import read_frames
from tapelab.readers.kinds import KINDS
from tapelab.readers.options import ReadOptions
from tapelab.schemas.inputs import KIND_OF
from tapelab.sources import expand

SCHEMAS = {kind: schema for schema, kind in KIND_OF.items()}
TAQ_TRADES = "Time|Exchange|Symbol|Sale Condition|Trade Volume|Trade Price|Trade Correction Indicator|Sequence Number"
WRDS_TRADES = "DATE,TIME_M,EX,SYM_ROOT,SYM_SUFFIX,TR_SCOND,SIZE,PRICE,TR_CORR,TR_SEQNUM"
WRDS_QUOTES = "DATE,TIME_M,EX,SYM_ROOT,BID,BIDSIZ,ASK,ASKSIZ,QU_COND,QU_CANCEL,QU_SEQNUM"


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def read(kind, paths, **options):
    """The partitions, each checked against its schema, and the rows by outcome."""
    parts, rows = read_frames(kind, paths, **options)
    outcomes = Counter()
    for outcome, count in rows.select("outcome", "rows").rows():
        outcomes[outcome] += count
    for part in parts.values():
        SCHEMAS[kind].validate(KINDS[kind].compact(part))
    return parts, dict(outcomes)


def table(kind, paths, **options):
    return pl.concat(read(kind, paths, **options)[0].values())


def checks(kind, path, **options):
    """A file's figures and notes, by their names."""
    reading = read_file(expand([str(path)])[0], kind, ReadOptions(**options), [])
    dict(reading.parts)
    return {figure.check: figure for figure in reading.counts().figures}


def utc(*fields):
    return datetime(*fields, tzinfo=UTC)


def wrds_trades(count, symbols=("AA", "BB", "CC"), days=(2, 3)):
    """Rows in time order, so that the symbols are interleaved."""
    rng = random.Random(0)
    return [
        f"202401{day:02},{34_200 + row / 8},{rng.choice('NPT')},{rng.choice(symbols)},,@,"
        f"{rng.randint(1, 900)},{rng.randint(1000, 9999) / 100},00,{row}"
        for day in days
        for row in range(count)
    ]


def candles(count=40, seed=0):
    rng = random.Random(seed)
    days = []
    for day in range(count):
        low, *within, high = sorted(rng.randint(50_000, 300_000) / 100 for _ in range(4))
        opened, close = rng.sample(within, 2)
        days.append((date(2024, 1, 1) + timedelta(day), opened, high, low, close, rng.randint(1, 10**7)))
    return days
