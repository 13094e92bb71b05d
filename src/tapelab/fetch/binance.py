"""Binance's daily candles, from its REST API, and its aggregate trades, from its archive."""

import csv
import io
from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial
from pathlib import Path

from tapelab.errors import InputError
from tapelab.fetch.client import Client, Refused
from tapelab.fetch.folder import Fetched, Incomplete, by_day, download_zip, session, unfinished
from tapelab.fetch.params import BinanceCandles, BinanceTrades

EPOCH = date(1970, 1, 1)
DAY_MS = 86_400_000
PAGE = 1000  # candles, the API's most
HEADER = ["date", "open", "high", "low", "close", "volume"]


def candles(params: BinanceCandles) -> Fetched:
    """One file, which gains the finished days that it lacks."""
    target = params.out / f"{params.symbol}-1d.csv"
    with session(params.url, params) as client:
        held = _held(target)
        now = client.persist(partial(client.json, "/api/v3/time"))["serverTime"]
        running = EPOCH + timedelta(now // DAY_MS)
        last = min(params.end or running, running - timedelta(1))
        rows = {row[0]: row for row in _pages(client, params.symbol, params.start or EPOCH, last)} | held
        pending = [running] if params.end and params.end >= running else []
        if not rows:
            raise InputError(f"{client.host} has no finished candle of {params.symbol} on those days")
        if rows == held:
            return Fetched(present=[target], pending=pending)
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([HEADER, *sorted(rows.values())])
        unfinished(target).write_text(text.getvalue(), encoding="utf-8")
        return Fetched(new=[unfinished(target).replace(target)], pending=pending)


def _held(target: Path) -> dict[str, list[str]]:
    if not target.exists():
        return {}
    rows = list(filter(None, csv.reader(target.read_text(encoding="utf-8", errors="replace").splitlines())))
    if rows[:1] != [HEADER]:
        raise InputError(f"{target} was not written by tapelab fetch; move it, or choose another --out")
    return {row[0]: row for row in rows[1:]}


def _pages(client: Client, symbol: str, first: date, last: date) -> Iterator[list[str]]:
    start, end = (first - EPOCH).days * DAY_MS, (last - EPOCH).days * DAY_MS
    while start <= end:
        query = {"symbol": symbol, "interval": "1d", "startTime": start, "endTime": end, "limit": PAGE}
        try:
            page = client.persist(partial(client.json, "/api/v3/klines", params=query))
        except Refused as refusal:
            if refusal.status == 400:
                raise InputError(f"{symbol}: {refusal}") from None
            raise
        page = [candle for candle in page if start <= candle[0] <= end]
        if not page:
            return
        yield from ([str(EPOCH + timedelta(opened // DAY_MS)), *prices[:5]] for opened, *prices in page)
        start = page[-1][0] + DAY_MS


def trades(params: BinanceTrades) -> Fetched:
    """The archive's own file for each day, checked against its `.CHECKSUM`."""
    market = "spot" if params.market == "spot" else f"futures/{params.market}"
    # Spot and futures have the same names in the archive, and must not pass for one another.
    prefix = "" if params.market == "spot" else f"{params.market}_"

    def name(day: date) -> str:
        return f"{params.symbol}-aggTrades-{day}.zip"

    def write(day: date, part: Path) -> None:
        path = f"/data/{market}/daily/aggTrades/{params.symbol}/{name(day)}"
        try:
            checksum = client.persist(partial(client.request, f"{path}.CHECKSUM")).text
            download_zip(client, path, part, checksum[:64].lower())
        except Refused as refusal:
            if refusal.status == 404:
                raise Incomplete(f"{client.host} has no {name(day)}") from None
            raise

    with session(params.url, params) as client:
        return by_day(params, lambda day: prefix + name(day), write)
