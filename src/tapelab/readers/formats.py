"""From a stream to a table, in any of the file formats."""

import csv
import io
from dataclasses import replace
from functools import partial
from typing import Any

from tapelab.errors import InputError
from tapelab.readers import json_text
from tapelab.readers.archives import Member
from tapelab.readers.columnar import arrow_table, parquet_table
from tapelab.readers.dbn import dbn_table
from tapelab.readers.delimited import delimited_table
from tapelab.readers.options import ReadOptions
from tapelab.readers.table import Table
from tapelab.readers.text import Text
from tapelab.readers.workbooks import first_sheet


def open_table(member: Member, kind: str | None, options: ReadOptions) -> Table | None:
    """The table in `member`, or None if it holds nothing."""
    if member.workbook:
        return _from_rows(member, first_sheet(member), kind, options)
    if member.head.startswith(b"PAR1"):
        return parquet_table(member, kind, options.columns)
    if member.head.startswith((b"ARROW1", b"\xff\xff\xff\xff")):
        return arrow_table(member, kind, options.columns)
    if member.head.startswith(b"DBN") and member.head[3:4] < b"\t":
        return dbn_table(member, kind)
    text = Text(member, options.encoding)
    if not text.start.strip():
        if any(not block.isspace() for block in text.blocks()):
            raise InputError("it starts with thousands of blank lines")
        return None
    if json_text.is_lines(text):
        return json_text.lines_table(text, kind, options.columns)
    if json_text.is_document(text):
        return _from_rows(member, json_text.document_rows(text), kind, options)
    return delimited_table(text, kind, options)


def _from_rows(member: Member, rows: list[list[Any]], kind: str | None, options: ReadOptions) -> Table | None:
    """A document that was read whole goes on as CSV, so that titles and typed-in text get the same treatment."""
    if not any(rows):
        return None
    buffer = io.StringIO()
    csv.writer(buffer).writerows(
        [int(c) if isinstance(c, float) and c.is_integer() else c for c in row] for row in rows
    )
    text = Text(replace(member, open=partial(io.BytesIO, buffer.getvalue().encode(errors="replace"))))
    return delimited_table(text, kind, options)
