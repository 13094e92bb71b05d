"""Stand-ins that answer as the services' documentation says."""

import hashlib
import io
import json
import random
import zipfile
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime

DAY = 86_400


def midnight(day: date) -> int:
    return int(datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp())


def zipped(name, text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, text)
    return buffer.getvalue()


@dataclass
class Reply:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut: int | None = None  # the connection drops after this many bytes


def as_json(value, status=200):
    return Reply(json.dumps(value).encode(), status)


def cut_after(length):
    return lambda reply: replace(reply, cut=length)


class Service:
    def __init__(self):
        self.requests, self.sent = [], 0
        self.faults = {}  # by the request's number: a reply, or a change to the true one

    def handle(self, request):
        fault = self.faults.get(len(self.requests), lambda reply: reply)
        self.requests.append(request)
        reply = fault(self.answer(request)) if callable(fault) else fault
        self.sent += len(reply.body)
        return reply


class Files(Service):
    """A static host with ranges, and S3's listing at one key a page."""

    def __init__(self, files):
        super().__init__()
        self.files = files

    def answer(self, request):
        if request.query.get("list-type") == "2":
            return self.listing(request.query["prefix"], int(request.query.get("continuation-token", 0)))
        if request.path not in self.files:
            return Reply(b"<Error><Code>NoSuchKey</Code></Error>", 404)
        data = self.files[request.path]
        if request.headers.get("If-Match", self.etag(request.path)) != self.etag(request.path):
            return Reply(status=412)
        if "Range" not in request.headers:
            return Reply(data)
        first, last = request.headers["Range"].removeprefix("bytes=").split("-")
        return (
            Reply(data[int(first) : int(last or len(data)) + 1], 206) if int(first) < len(data) else Reply(status=416)
        )

    def etag(self, path):
        return f'"{hashlib.md5(self.files[path]).hexdigest()}"'

    def listing(self, prefix, skip):
        paths = sorted(path for path in self.files if path.startswith(f"/{prefix}"))
        entries = "".join(
            f"<Contents><Key>{path[1:]}</Key><ETag>{self.etag(path)}</ETag><Size>{len(self.files[path])}</Size></Contents>"
            for path in paths[skip : skip + 1]
        )
        more = f"<IsTruncated>{str(skip + 1 < len(paths)).lower()}</IsTruncated>"
        more += f"<NextContinuationToken>{skip + 1}</NextContinuationToken>"
        namespace = "http://s3.amazonaws.com/doc/2006-03-01/"
        return Reply(f'<ListBucketResult xmlns="{namespace}">{more}{entries}</ListBucketResult>'.encode())


class Klines(Service):
    """A pair whose close is the day's number. The last candle is the running day's."""

    def __init__(self, listed, running):
        super().__init__()
        self.listed, self.running = listed, running

    def answer(self, request):
        if request.path == "/api/v3/time":
            return as_json({"serverTime": midnight(self.running) * 1000 + 3_600_000})
        query = request.query
        if query["symbol"] != "ETHUSDT":
            return as_json({"code": -1121, "msg": "Invalid symbol."}, 400)
        opens = range(midnight(self.listed) * 1000, midnight(self.running) * 1000 + 1, DAY * 1000)
        candles = [
            [at, "1.0", "99999.0", "1.0", f"{n}.00000000", "5.0", at + DAY * 1000 - 1, "1", 1, "1", "1", "0"]
            for n, at in enumerate(opens, 1)
            if int(query["startTime"]) <= at <= int(query.get("endTime", at))
        ]
        return as_json(candles[: min(int(query.get("limit", 500)), 1000)])


def chain(first_day, count, seconds=3600):
    """Blocks at a steady pace from a midnight on. Block n has n % 3 transactions, and each second one is a creation."""
    return [
        {
            "number": hex(n),
            "hash": f"0x{n + 1:064x}",
            "parentHash": f"0x{n:064x}",
            "timestamp": hex(midnight(first_day) + n * seconds),
            "transactions": [
                {"hash": f"0x{n:032x}{k:032x}", "from": f"0x{n:040x}", "to": None if k else f"0x{n + 1:040x}"}
                for k in range(n % 3)
            ],
        }
        for n in range(count)
    ]


class Node(Service):
    def __init__(self, blocks, finalised=-1, batch_limit=100, refuses_each_with=None):
        """`refuses_each_with` is the HTTP status of a refusal that has an error for each call."""
        super().__init__()
        self.refuses_each_with = refuses_each_with
        self.blocks = {int(block["number"], 16): block for block in blocks}
        self.finalised, self.batch_limit = blocks[finalised], batch_limit
        self.null_once, self.broken, self.served = set(), set(), []

    def answer(self, request):
        calls = json.loads(request.body)
        if isinstance(calls, dict):
            return as_json(self.call(calls))
        if len(calls) > self.batch_limit and self.refuses_each_with:
            error = {"jsonrpc": "2.0", "error": {"code": -32602, "message": "too many calls in a batch"}}
            return as_json([error | {"id": call["id"]} for call in calls], self.refuses_each_with)
        if len(calls) > self.batch_limit:
            return as_json({"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": "batch limit exceeded"}})
        return as_json(random.Random(0).sample([self.call(call) for call in calls], len(calls)))

    def call(self, call):
        reply = {"jsonrpc": "2.0", "id": call["id"]}
        if call["method"] == "eth_chainId":
            return reply | {"result": "0x1"}
        tag, whole = call["params"]
        block = self.finalised if tag == "finalized" else self.blocks.get(int(tag, 16))
        if not whole:
            return reply | {"result": block and block | {"transactions": [tx["hash"] for tx in block["transactions"]]}}
        if (number := int(tag, 16)) in self.broken:
            return reply | {"error": {"code": -32005, "message": "limit exceeded"}}
        if number in self.null_once:
            self.null_once.remove(number)
            return reply | {"result": None}
        self.served.append(number)
        return reply | {"result": block}
