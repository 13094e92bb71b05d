"""From a stream to a table, in any of the file formats."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl
from pyarrow import parquet
from python_calamine import CalamineWorkbook

from tapelab.errors import InputError
from tapelab.progress import log
from tapelab.readers import limits
from tapelab.readers.archives import Member
from tapelab.readers.dbn import dbn_table
from tapelab.readers.delimited import delimited_table
from tapelab.readers.table import Block, Table, layout_of
from tapelab.readers.text import Text

PARQUET_ROWS = 2**17


def open_table(member: Member, kind: str | None, mapping: Mapping[str, str]) -> Table | None:
    """The table in `member`, or None if it holds nothing."""
    if member.workbook:
        return _from_rows(member, _worksheet(member), kind, mapping)
    if member.head.startswith(b"PAR1"):
        return _parquet_table(member, kind, mapping)
    if member.head.startswith(b"DBN") and member.head[3:4] < b"\t":
        return dbn_table(member)
    text = Text(member)
    first = [line.strip() for line in text.head if line.strip()][:3]
    if not first:
        if any(not block.isspace() for block in text.blocks()):
            raise InputError("it starts with thousands of blank lines")
        return None
    array = re.match(r"\[\s*([\[{\]]|$)", first[0])
    if not array and any(record and "result" not in record for record in map(_json_record, first)):
        return _json_lines_table(text, kind, mapping)
    if array or first[0].startswith("{"):
        return _from_rows(member, _json_rows(text), kind, mapping)
    return delimited_table(text, kind, mapping)


def _from_rows(member: Member, rows: list[list[Any]], kind: str | None, mapping: Mapping[str, str]) -> Table | None:
    """A document that was read whole goes on as CSV, so that titles and typed-in text get the same treatment."""
    if not rows:
        return None
    buffer = io.StringIO()
    csv.writer(buffer).writerows(
        [int(c) if isinstance(c, float) and c.is_integer() else c for c in row] for row in rows
    )
    text = Text(replace(member, open=partial(io.BytesIO, buffer.getvalue().encode())))
    return delimited_table(text, kind, mapping)


def _worksheet(member: Member) -> list[list[Any]]:
    with member.open() as stream:
        workbook = CalamineWorkbook.from_filelike(stream)
    sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names]
    sheets = [sheet for sheet in sheets if sheet.height]
    if len(sheets) > 1:
        log.warning("%s: only the sheet %r is read, of %d", member.name, sheets[0].name, len(sheets))
    return sheets[0].to_python() if sheets else []


def _parquet_table(member: Member, kind: str | None, mapping: Mapping[str, str]) -> Table:
    with member.open() as stream:
        header = parquet.ParquetFile(stream).schema_arrow.names

    def blocks(columns: Mapping[str, int]) -> Iterator[Callable[[], Block]]:
        names = {role: header[at] for role, at in columns.items()}
        with member.open() as stream:
            file = parquet.ParquetFile(stream, pre_buffer=False)
            for batch in file.iter_batches(PARQUET_ROWS, columns=sorted(set(names.values()))):
                yield partial(Block, pl.DataFrame({role: pl.Series(batch[name]) for role, name in names.items()}))

    return Table(member.name, layout_of(header, kind, mapping), header, blocks)


def _json_record(line: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(line), dict):
            return record
    return None


def _json_lines_table(text: Text, kind: str | None, mapping: Mapping[str, str]) -> Table:
    header = list(dict.fromkeys(key for line in text.head for key in _json_record(line) or ()))

    def parse(data: bytes, columns: Mapping[str, int]) -> Block:
        schema = {header[at]: pl.String for at in columns.values()}
        ragged: list[str] = []
        try:
            cells = pl.read_ndjson(data, schema=schema)
        except pl.exceptions.PolarsError:
            records = [(line, _json_record(line)) for line in data.decode().split("\n") if line.strip()]
            ragged = [line for line, record in records if record is None]
            rows = [[_text(record.get(key)) for key in schema] for _, record in records if record is not None]
            cells = pl.DataFrame(rows, schema=schema, orient="row")
        return Block(pl.DataFrame({role: cells[header[at]] for role, at in columns.items()}), ragged)

    def blocks(columns: Mapping[str, int]) -> Iterator[Callable[[], Block]]:
        return (partial(parse, data, columns) for data in text.blocks())

    return Table(text.member.name, layout_of(header, kind, mapping), header, blocks)


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def _json_rows(text: Text) -> list[list[Any]]:
    """An array of records or rows, bare or as an API's `result`; or a node's reply with a block."""
    with text.open() as stream:
        content = stream.read(limits.DOCUMENT_BYTES)
    if len(content) == limits.DOCUMENT_BYTES:
        raise InputError(f"a JSON document may hold {limits.DOCUMENT_BYTES // limits.MIB} MiB; save it as JSON Lines")
    try:
        found = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"its JSON is cut off or damaged ({error})") from error
    found = found.get("result", found) if isinstance(found, dict) else found
    if isinstance(found, dict) and isinstance(found.get("transactions"), list):
        time = {"timestamp": found.get("timestamp")}
        found = [entry | time if isinstance(entry, dict) else entry for entry in found["transactions"]]
    if isinstance(found, list) and all(isinstance(row, list) for row in found):
        return found
    if isinstance(found, list) and all(isinstance(record, dict) for record in found):
        header = list(dict.fromkeys(key for record in found for key in record))
        return [header, *([record.get(key) for key in header] for record in found)]
    raise InputError("its JSON is neither an array of records, JSON Lines, nor a block with whole transactions")
