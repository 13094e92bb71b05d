"""The rows of an xlsx workbook."""

import re
import zipfile
from typing import IO, Any

from python_calamine import CalamineWorkbook

from tapelab.errors import InputError
from tapelab.progress import log
from tapelab.readers import limits
from tapelab.readers.archives import Member

FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]+)(\d+)["'][^>/]*>""")


def first_sheet(member: Member) -> list[list[Any]]:
    with member.open() as stream, zipfile.ZipFile(stream) as archive:
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):
                with archive.open(name) as sheet:
                    _require_small(sheet)
    with member.open() as stream:
        workbook = CalamineWorkbook.from_filelike(stream)
    sheets = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names)
    filled = (sheet for sheet in sheets if sheet.height)
    if (first := next(filled, None)) is None:
        return []
    name, rows = first.name, first.to_python()
    if next(filled, None):
        log.warning("%s: only the sheet %r is read, of %d", member.name, name, len(workbook.sheet_names))
    return rows


def _require_small(sheet: IO[bytes]) -> None:
    """A sheet is loaded as the whole rectangle up to its furthest cell, however few of its cells are filled."""
    column, row, tail = "", 0, b""
    while piece := sheet.read(limits.MIB):
        if cells := FILLED_CELL.findall(tail + piece):
            letters, numbers = zip(*cells, strict=True)
            column = max({column, *map(bytes.decode, set(letters))}, key=lambda name: (len(name), name))
            row = max(row, *map(int, set(numbers)))
        tail = piece[-200:]
    width = sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(column)))
    if row * width > limits.DOCUMENT_CELLS:
        raise InputError(
            f"a sheet reaches to {column}{row}, over the limit of {limits.DOCUMENT_CELLS:,} cells. "
            "Delete any stray cell there, or save it as CSV"
        )
