"""JSON Lines, which stream, and JSON documents, which are read whole."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import polars as pl

from tapelab.errors import InputError
from tapelab.readers import limits
from tapelab.readers.recognition import layout_of
from tapelab.readers.table import Block, Table
from tapelab.readers.text import Text

ENVELOPES = ("result", "results", "trades", "quotes")  # the keys under which APIs put their records
ENVELOPE = re.compile(rf'"({"|".join(ENVELOPES)}|prices|market_caps|total_volumes)"\s*:\s*[\[{{]')
ARRAY = re.compile(r"\s*\[\s*([\[{\]]|$)")


def is_document(text: Text) -> bool:
    return bool(ARRAY.match(text.start)) or text.start.lstrip().startswith("{")


def is_lines(text: Text) -> bool:
    """Whether a first line is a record in itself, and no API's reply."""
    if ARRAY.match(text.start) or "{" not in text.start or ENVELOPE.search(text.start.lstrip().partition("\n")[0]):
        return False
    first = [line for line in text.head if line.strip()][:3]
    return any(record is not None and "result" not in record for record in map(_record, first))


def lines_table(text: Text, kind: str | None, mapping: Mapping[str, str]) -> Table:
    header = list(dict.fromkeys(key for line in text.head for key in _record(line) or ()))

    def parse(data: bytes, columns: Mapping[str, int]) -> Block:
        schema = {header[at]: pl.String for at in columns.values()}
        ragged: list[str] = []
        try:
            cells = pl.read_ndjson(data, schema=schema)
        except pl.exceptions.PolarsError:
            records = [(line, _record(line)) for line in data.decode().split("\n") if line.strip()]
            ragged = [line for line, record in records if record is None]
            rows = [[_text(record.get(key)) for key in schema] for _, record in records if record is not None]
            cells = pl.DataFrame(rows, schema=schema, orient="row")
        return Block(pl.DataFrame({role: cells[header[at]] for role, at in columns.items()}), ragged)

    def blocks(columns: Mapping[str, int]) -> Iterator[Callable[[], Block]]:
        return (partial(parse, data, columns) for data in text.blocks())

    return Table(text.member.name, layout_of(header, kind, mapping), header, blocks)


def document_rows(text: Text) -> list[list[Any]]:
    """An array of records or rows, bare or in an API's reply."""
    items = _unwrapped(_loaded(text))
    if isinstance(items, list) and all(isinstance(row, list) for row in items):
        return items
    if not (isinstance(items, list) and all(isinstance(record, dict) for record in items)):
        raise InputError("its JSON is neither an array of records, JSON Lines, nor the reply of a known API")
    header = list(dict.fromkeys(key for record in items for key in record))
    _require_within(len(header) * len(items), limits.DOCUMENT_CELLS, "values")
    return [header, *([record.get(key) for key in header] for record in items)]


def _loaded(text: Text) -> Any:
    """The limits are checked on the text, since each value takes some 70 bytes once it is parsed."""
    pieces, size, records, values = [], 0, 0, 0
    with text.open() as stream:
        while piece := stream.read(limits.MIB):
            pieces.append(piece)
            size, values = size + 1, values + piece.count(",")
            records += piece.count("{") + piece.count("[")
            _require_within(size, limits.DOCUMENT_BYTES // limits.MIB, "MiB")
            _require_within(values, limits.DOCUMENT_CELLS, "values")
            _require_within(records, limits.DOCUMENT_RECORDS, "objects and arrays")
    content = "".join(pieces)
    del pieces
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"its JSON is cut off or damaged ({error})") from error


def _require_within(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"a JSON document may hold {limit:,} {what}; save it as JSON Lines")


def _unwrapped(reply: Any) -> Any:
    """The records of a reply from a node, Etherscan, Polygon, Alpaca or CoinGecko."""
    if not isinstance(reply, dict):
        return reply
    if _all_are(list, reply.get("prices")):  # CoinGecko's pairs of a moment and a value are its site's `snapped_at`
        volumes = reply["total_volumes"] if _all_are(list, reply.get("total_volumes")) else []
        volume_at = {str(pair[0]): pair[-1] for pair in volumes if pair}
        rows = ([pair[0], pair[-1], volume_at.get(str(pair[0]))] for pair in reply["prices"] if pair)
        return [["snapped_at", "price", "total_volume"], *rows]
    inner = next((reply[key] for key in ENVELOPES if key in reply), reply)
    if _all_are(dict, inner):
        return [{"symbol": reply["symbol"]} | record for record in inner] if "symbol" in reply else inner
    if isinstance(inner, dict) and _all_are(dict, inner.get("transactions")):  # a block, which has the time
        return [entry | {"timestamp": inner.get("timestamp")} for entry in inner["transactions"]]
    if isinstance(inner, dict) and inner is not reply and all(_all_are(dict, some) for some in inner.values()):
        return [{"symbol": symbol} | record for symbol, some in inner.items() for record in some]
    return inner


def _all_are(kind: type, items: Any) -> bool:
    return isinstance(items, list) and all(isinstance(item, kind) for item in items)


def _record(line: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(line), dict):
            return record
    return None


def _text(value: object) -> str | None:
    return None if value is None else str(value)
