"""Databento's binary encoding, as a table with the columns of its CSV export."""

from collections.abc import Callable, Iterator, Mapping
from datetime import date, timedelta
from functools import partial
from typing import IO, Any

import databento_dbn as dbn
import numpy as np
import polars as pl

from tapelab.errors import InputError
from tapelab.readers import limits
from tapelab.readers.archives import Member
from tapelab.readers.clocks import DAY
from tapelab.readers.recognition import layout_of
from tapelab.readers.table import Block, Table

RECORDS: dict[str, Any] = {"trades": dbn.TradeMsg, "tbbo": dbn.MBP1Msg, "mbp-1": dbn.MBP1Msg, "mbp-10": dbn.MBP10Msg}
RECORDS |= {"tcbbo": dbn.CMBP1Msg, "cmbp-1": dbn.CMBP1Msg, "mbo": dbn.MBOMsg}
BLOCK_RECORDS = 2**17


def dbn_table(member: Member, kind: str | None) -> Table:
    with member.open() as stream:
        metadata = _metadata(stream)
    if str(metadata.schema) not in RECORDS:
        raise InputError(f"its DBN schema is {metadata.schema or 'mixed'}; request one of {', '.join(RECORDS)}")
    # `_dtypes` is the record layout that Databento's own client hands to NumPy.
    record = np.dtype(RECORDS[str(metadata.schema)]._dtypes + [("ts_out", "u8")] * metadata.ts_out)
    header = [*(name for name in record.names or () if name != "length" and not name.startswith("_")), "symbol"]
    contracts = _contracts(metadata)

    def parse(data: bytes, columns: Mapping[str, int]) -> Block:
        if len(data) % record.itemsize:
            raise InputError("it is cut off in the middle of a record")
        records: np.ndarray = np.frombuffer(data, record)
        if (records["length"].astype(int) * 4 != record.itemsize).any():
            raise InputError(f"it holds records other than {metadata.schema}, as a live recording does")
        return Block(pl.DataFrame({role: _column(records, header[at], contracts) for role, at in columns.items()}))

    def blocks(columns: Mapping[str, int]) -> Iterator[Callable[[], Block]]:
        with member.open() as stream:
            _metadata(stream)
            while data := stream.read(BLOCK_RECORDS * record.itemsize):
                yield partial(parse, data, columns)

    return Table(member.name, layout_of(header, kind, {}), header, blocks)


def _metadata(stream: IO[bytes]) -> dbn.Metadata:
    prelude = stream.read(8)  # `DBN`, the version, and the length of what follows
    length = int.from_bytes(prelude[4:], "little")
    if length > limits.DOCUMENT_BYTES:
        raise InputError("its DBN metadata is damaged")
    try:
        return dbn.Metadata.decode(prelude + stream.read(length))
    except dbn.DBNError as error:
        raise InputError(f"its DBN metadata is cut off or damaged ({error})") from error


Contracts = dict[int, list[tuple[date, date, str]]]


def _contracts(metadata: dbn.Metadata) -> Contracts:
    """Each instrument's names, by the days on which they hold."""
    contracts: Contracts = {}
    for symbol, intervals in metadata.mappings.items():
        for interval in intervals:
            number = interval["symbol"]
            if number.isdecimal():
                contracts.setdefault(int(number), []).append((interval["start_date"], interval["end_date"], symbol))
    return contracts


def _column(records: np.ndarray, name: str, contracts: Contracts) -> pl.Series:
    if name == "symbol":
        keys = pl.Series(records["instrument_id"].astype(np.int64) << 20 | (records["ts_recv"] // DAY).astype(np.int64))
        names = {key: _contract(contracts, key >> 20, key % 2**20) for key in keys.unique()}
        return keys.replace_strict(names, return_dtype=pl.String)
    if records.dtype[name].kind == "S":
        return pl.Series([chr(code) for code in range(256)]).gather(records[name].view(np.uint8))
    return pl.Series(np.ascontiguousarray(records[name]))


def _contract(contracts: Contracts, instrument: int, days: int) -> str:
    day = date(1970, 1, 1) + timedelta(days)
    return next((name for first, end, name in contracts.get(instrument, []) if first <= day < end), f"#{instrument}")
