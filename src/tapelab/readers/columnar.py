"""Parquet, and Arrow's files (Feather) and streams."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import IO

import polars as pl
import pyarrow as pa
from pyarrow import ipc, parquet

from tapelab.readers.archives import Member
from tapelab.readers.recognition import layout_of
from tapelab.readers.table import Block, Table

BLOCK_ROWS = 2**17

Batches = Callable[[IO[bytes], list[str]], Iterable[pa.RecordBatch]]  # with at least the columns named


def parquet_table(member: Member, kind: str | None, mapping: Mapping[str, str]) -> Table:
    def batches(stream: IO[bytes], names: list[str]) -> Iterable[pa.RecordBatch]:
        return parquet.ParquetFile(stream, pre_buffer=False).iter_batches(BLOCK_ROWS, columns=names)

    with member.open() as stream:
        file = parquet.ParquetFile(stream)
        return _table(member, file.schema_arrow.names, file.metadata.num_rows, batches, kind, mapping)


def arrow_table(member: Member, kind: str | None, mapping: Mapping[str, str]) -> Table:
    def batches(stream: IO[bytes], names: list[str]) -> Iterable[pa.RecordBatch]:
        options = ipc.IpcReadOptions(included_fields=sorted(map(header.index, names)), use_threads=False)
        if not is_file:
            return ipc.open_stream(stream, options=options)
        file = ipc.open_file(stream, options=options)
        return map(file.get_batch, range(file.num_record_batches))

    is_file, height = member.head.startswith(b"ARROW1"), 0
    with member.open() as stream:
        header = (ipc.open_file if is_file else ipc.open_stream)(stream).schema.names
        if is_file:
            from pyarrow import dataset  # slow to import, and the one way to count rows without unpacking them

            height = dataset.IpcFileFormat().make_fragment(pa.PythonFile(stream)).count_rows()
    return _table(member, header, height, batches, kind, mapping)


def _table(
    member: Member, header: list[str], height: int, batches: Batches, kind: str | None, mapping: Mapping[str, str]
) -> Table:
    def blocks(columns: Mapping[str, int]) -> Iterator[Callable[[], Block]]:
        names = {role: header[at] for role, at in columns.items()}
        with member.open() as stream:
            for batch in batches(stream, sorted(set(names.values()))):
                for first in range(0, batch.num_rows, BLOCK_ROWS):
                    rows = batch.slice(first, BLOCK_ROWS)
                    yield partial(Block, pl.DataFrame({role: pl.Series(rows[name]) for role, name in names.items()}))

    return Table(member.name, layout_of(header, kind, mapping), header, blocks, height=height)
