"""A chain's transactions or token transfers, and the blocks that date those which have no time."""

import polars as pl

from tapelab.errors import InputError
from tapelab.readers import clocks
from tapelab.readers.rows import Rows

NO_ADDRESS = ["", "null", "none", "na", "nan", "\\n"]


def transactions(rows: Rows) -> pl.DataFrame:
    moments = rows.moments() if "time" in rows else _block_times(rows)
    sender = _hex(rows.cells["sender"])
    rows.unreadable(sender.is_null(), "sender")
    identity = rows.constant(None, pl.UInt64)
    if "hash" in rows:
        parts = pl.DataFrame({"hash": _hex(rows.cells["hash"]), "log": rows.number("log_index", exact=True)})
        identity = parts.select(pl.when(pl.col("hash").is_not_null()).then(pl.struct(pl.all()).hash())).to_series()
    receiver = _hex(rows.cells["receiver"])
    return rows.keep(day=clocks.days_in(moments, "UTC"), sender=sender, receiver=receiver, identity=identity)


def blocks(rows: Rows) -> pl.DataFrame:
    return rows.keep(block=rows.number("block", required=True, exact=True), moment=rows.moments())


def _block_times(rows: Rows) -> pl.Series:
    known = rows.context.block_times
    if known is None:
        raise InputError(
            "its rows have block numbers but no time. Pass the blocks file too, as another --transactions, "
            "or export them with the block's timestamp"
        )
    numbers = rows.number("block", required=True, exact=True)
    moments = known["moment"].gather(known["block"].search_sorted(numbers).clip(0, known.height - 1))
    if absent := rows.unexplained(~numbers.is_in(known["block"].implode()), "block"):
        raise InputError(f"block {absent[0]} is in none of the blocks files, so its transactions have no time")
    return moments


def _hex(cells: pl.Series) -> pl.Series:
    """Addresses and hashes as lower-case text, whether they came as text, numbers or bytes."""
    if cells.dtype == pl.Binary:
        return ("0x" + cells.bin.encode("hex")).replace("0x", None)
    text = cells.cast(pl.String).str.strip_chars(' \t"').str.to_lowercase()
    return text.set(text.is_in(NO_ADDRESS).fill_null(False), None)
