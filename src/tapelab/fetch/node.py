"""Transactions from any Ethereum JSON-RPC node, by whole UTC days of finalised blocks."""

import json
import os
import shutil
from bisect import bisect_left
from calendar import timegm
from contextlib import suppress
from datetime import date, timedelta
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import polars as pl

from tapelab.errors import InputError
from tapelab.fetch.chain_days import COLUMNS, day_name
from tapelab.fetch.client import Client, FetchError, Passing, Refused
from tapelab.fetch.folder import Fetched, Incomplete, by_day, session, unfinished
from tapelab.fetch.params import NODE_VARIABLE, EthereumNode
from tapelab.progress import track

Block = dict[str, Any]
SEGMENT = 200  # blocks that are saved together, and the most that a stopped fetch loses
LASTING_ERRORS = (-32601, -32602, 4444)  # no such method, bad parameters, history pruned (EIP-4444)


class Node:
    def __init__(self, client: Client, batch: int) -> None:
        self._client, self._batch = client, batch
        self.finalised = self.call("eth_getBlockByNumber", "finalized", False)
        self._time = cache(lambda number: int(self.call("eth_getBlockByNumber", hex(number), False)["timestamp"], 16))

    def call(self, method: str, *arguments: Any) -> Any:
        request = {"jsonrpc": "2.0", "id": 0, "method": method, "params": arguments}
        return self._client.persist(lambda: self._result(self._client.json("", "POST", json=request)))

    def first_block(self, day: date) -> int | None:
        """None if none is final yet. The search goes back from the newest, since many nodes lack the oldest."""
        midnight, newest = timegm(day.timetuple()), int(self.finalised["number"], 16)
        if int(self.finalised["timestamp"], 16) < midnight:
            return None
        reach = 1
        while reach < newest and self._time(newest - reach) >= midnight:
            reach *= 2
        return bisect_left(range(newest), midnight, max(0, newest - reach), key=self._time)

    def blocks(self, numbers: range) -> list[Block]:
        found: dict[int, Block] = {}
        while missing := [number for number in numbers if number not in found]:
            found |= self._client.persist(lambda: self._some(missing[: self._batch]))
        blocks = [found[number] for number in numbers]
        for parent, child in pairwise(blocks):
            if child["parentHash"] != parent["hash"]:
                raise FetchError(
                    f"{self._client.host}: block {int(child['number'], 16)} does not follow the one before"
                )
        return blocks

    def _some(self, numbers: list[int]) -> dict[int, Block]:
        """The blocks that one request brings. Replies come in any order, and some may be null or errors."""
        calls = [
            {"jsonrpc": "2.0", "id": n, "method": "eth_getBlockByNumber", "params": [hex(n), True]} for n in numbers
        ]
        try:
            replies = self._client.json("", "POST", json=calls if len(calls) > 1 else calls[0])
        except Refused as refusal:
            if refusal.status not in (400, 413) or len(calls) == 1:
                raise
            replies = {}
        except Passing as failure:  # some nodes send their errors, and any results beside them, with HTTP 500
            if len(calls) == 1 or (replies := _rpc_replies(failure.body)) is None:
                raise
        replies = replies if isinstance(replies, list) else [replies]
        blocks = [reply["result"] for reply in replies if isinstance(reply, dict) and reply.get("result")]
        found = {int(block["number"], 16): block for block in blocks if int(block["number"], 16) in numbers}
        # Erigon and Geth refuse a long batch with one error, and other nodes with an error for each call.
        refused = len(replies) <= 1 or all(isinstance(reply, dict) and reply.get("error") for reply in replies)
        if not found and refused and len(calls) > 1:
            self._batch = len(calls) // 2
        elif not found:
            self._result(replies[0] if replies else None)
            raise Passing(f"the node gave another block than {numbers[0]}")
        return found

    def _result(self, reply: Any) -> Any:
        reply = reply if isinstance(reply, dict) else {}
        if reply.get("result") is not None:
            return reply["result"]
        error = reply.get("error")
        if isinstance(error, dict) and error.get("code") in LASTING_ERRORS:
            raise FetchError(f"{self._client.host} answered: {error.get('message')}")
        raise Passing(f"the node answered {error or 'null'}")


def _rpc_replies(body: bytes) -> list[Any] | None:
    """None unless the node itself answered, and not some server in front of it."""
    with suppress(ValueError):
        replies = json.loads(body)
        replies = replies if isinstance(replies, list) else [replies]
        if any(isinstance(reply, dict) and isinstance(reply.get("error"), dict) for reply in replies):
            return replies
    return None


def transactions(params: EthereumNode) -> Fetched:
    url = params.url or os.environ.get(NODE_VARIABLE, "")
    if not url.startswith(("http://", "https://")):
        raise InputError(f"name the node's http or https address with --url or {NODE_VARIABLE}")
    with session(url, params) as client:
        node = Node(client, params.batch)
        chain_id = int(node.call("eth_chainId"), 16)
        return by_day(params, lambda day: day_name(chain_id, day), lambda day, part: _write_day(node, day, part))


def _write_day(node: Node, day: date, part: Path) -> None:
    stop = node.first_block(day + timedelta(1))
    if stop is None:
        raise Incomplete("the node has not finalised all its blocks")
    numbers = range(node.first_block(day) or 0, stop)
    if not numbers:
        raise Incomplete("the chain has no block on that day")
    folder = part.with_suffix(".blocks")
    folder.mkdir(exist_ok=True)
    segments = {folder / f"{numbers[at]}.parquet": numbers[at : at + SEGMENT] for at in range(0, len(numbers), SEGMENT)}
    for path, segment in track(segments.items(), f"{day}, segments of {SEGMENT} blocks"):
        if not path.exists():
            _table(node.blocks(segment)).write_parquet(unfinished(path))
            unfinished(path).replace(path)
    pl.concat(pl.read_parquet(path.read_bytes()) for path in segments).write_parquet(part)
    shutil.rmtree(folder)


def _table(blocks: list[Block]) -> pl.DataFrame:
    rows = [
        (entry["hash"], entry["from"], entry.get("to"), int(block["number"], 16), int(block["timestamp"], 16) * 1000)
        for block in blocks
        for entry in block["transactions"]
    ]
    return pl.DataFrame(rows, schema=COLUMNS, orient="row")
