"""Ethereum's transactions from AWS's public blockchain data: Parquet by day, in a bucket that needs no account."""

import io
from datetime import date, datetime, timedelta
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

import polars as pl
import pyarrow as pa
from pyarrow import parquet

from tapelab.fetch.chain_days import COLUMNS, day_name
from tapelab.fetch.client import Client, FetchError, Passing
from tapelab.fetch.folder import Fetched, Incomplete, by_day, session
from tapelab.fetch.params import EthereumAws

MAINNET = 1
SLOT = timedelta(seconds=12)  # since the Merge, no two blocks are closer
MERGE = date(2022, 9, 15)


class RemoteFile(io.RawIOBase):
    """An object read by ranges, so that `input`, which is most of each file, is never downloaded."""

    def __init__(self, client: Client, key: str, size: int, etag: str) -> None:
        self.key, self._client, self._size, self._etag, self._at = key, client, size, etag, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        length = min(len(buffer), self._size - self._at)
        if length <= 0:
            return 0
        buffer[:length] = self._client.persist(partial(self._range, length))
        self._at += length
        return length

    def _range(self, length: int) -> bytes:
        headers = {"Range": f"bytes={self._at}-{self._at + length - 1}", "If-Match": self._etag}  # refused if rewritten
        data = self._client.request(f"/{quote(self.key)}", headers=headers).content
        if len(data) != length:
            raise Passing(f"{self.key} came with {len(data)} bytes for a range of {length}")
        return data


def transactions(params: EthereumAws) -> Fetched:
    @lru_cache(3)
    def blocks(day: date) -> pl.DataFrame:
        return _read(client, "blocks", day, ["number", "transaction_count"]).unique("number").sort("number")

    def write(day: date, part: Path) -> None:
        """A day is whole if its blocks run from the day before's to its end, each with all its transactions."""
        own = blocks(day)
        first = own["number"][0]
        before = first - 1 if first <= 1 else blocks(day - timedelta(1))["number"][-1]  # the genesis is dated 1970
        expected = dict(own.filter(pl.col("transaction_count") > 0).rows())
        rows = _read(client, "transactions", day, list(COLUMNS)) if expected else COLUMNS.to_frame()
        rows = rows.unique("hash", keep="first", maintain_order=True).cast(COLUMNS)
        after = own["number"][-1] + 1 if _fills_last_slot(rows, day) else blocks(day + timedelta(1))["number"][0]
        if own["number"].to_list() != list(range(before + 1, after)):
            raise Incomplete("the bucket lacks some of its blocks")
        if dict(rows["block_number"].value_counts().rows()) != expected:
            raise Incomplete(
                f"the bucket has {rows.height:,} transactions, and its blocks count {sum(expected.values()):,}"
            )
        rows.sort("block_number", "hash").write_parquet(part)

    with session(params.url, params) as client:
        return by_day(params, partial(day_name, MAINNET), write)


def _fills_last_slot(transactions: pl.DataFrame, day: date) -> bool:
    """If so, the day has no later block, and need not wait a day longer for the next one's first."""
    last = transactions["block_timestamp"].max()
    return day > MERGE and isinstance(last, datetime) and (last + SLOT).date() > day


def _read(client: Client, table: str, day: date, columns: list[str]) -> pl.DataFrame:
    frames = []
    for file in _listed(client, f"v1.0/eth/{table}/date={day}/"):
        try:
            found = parquet.ParquetFile(file, pre_buffer=False).read(columns, use_threads=False)
            frames.append(pl.DataFrame(found).select(columns))
        except (pa.ArrowInvalid, pl.exceptions.ColumnNotFoundError) as error:
            raise FetchError(f"{client.host}/{file.key} is not the Parquet table expected: {error}") from None
    if not any(frame.height for frame in frames):
        raise Incomplete(f"the bucket has no {table} for {day}")
    return pl.concat(frames, how="vertical_relaxed")


def _listed(client: Client, prefix: str) -> list[RemoteFile]:
    """S3's ListObjectsV2, page by page."""

    def page() -> ElementTree.Element:
        try:
            return ElementTree.fromstring(client.request("/", params=query).content)
        except ElementTree.ParseError:
            raise Passing("the listing is not XML") from None

    files, query = [], {"list-type": "2", "prefix": prefix}
    while True:
        listing = client.persist(page)
        for entry in listing.iterfind("{*}Contents"):
            key, size, etag = (entry.findtext(f"{{*}}{name}", "") for name in ("Key", "Size", "ETag"))
            if key.endswith(".parquet"):
                files.append(RemoteFile(client, key, int(size), etag))
        if listing.findtext("{*}IsTruncated") != "true":
            return files
        query["continuation-token"] = listing.findtext("{*}NextContinuationToken", "")
