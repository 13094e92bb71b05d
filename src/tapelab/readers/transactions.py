"""A chain's transactions or token transfers, and the blocks that date those which have no time."""

import numpy as np
import polars as pl
import pyarrow as pa

from tapelab.errors import InputError
from tapelab.readers import clocks
from tapelab.readers.numerals import MISSING
from tapelab.readers.rows import Rows
from tapelab.readers.symbols import wanted
from tapelab.schemas.inputs import LEAST_HASH

USUAL = r"^(0x[0-9a-f]+|[0-9]+)$"
NO_HASH = pl.Series("identity", [None], pl.UInt64)
NO_ADDRESS = [word.lower() for word in MISSING]


def transactions(rows: Rows) -> pl.DataFrame:
    if "token" in rows:
        rows.note_series(rows.chosen(_hex(rows, "token")))
    elif wanted(rows.options.symbols, "transactions"):
        rows.chosen(rows.constant(""))  # a token is asked for, and these are no token's transfers
    moments = rows.moments() if "time" in rows else _block_times(rows)
    sender = _hex(rows, "sender")
    rows.unreadable(sender.is_null(), "sender")
    identity = (moments // clocks.SECOND % LEAST_HASH).cast(pl.UInt64)
    if "hash" in rows:
        parts = pl.DataFrame({"hash": _hex(rows, "hash"), "log": rows.optional("log_index", exact=True)})
        hashed = pl.when(pl.col("hash").is_not_null()).then(pl.struct(pl.all()).hash())
        identity = parts.select(hashed).to_series().fill_null(identity)
    receiver = _hex(rows, "receiver")
    days = clocks.days_in(moments, "UTC")
    return rows.keep(day=days, sender=sender, receiver=receiver, identity=identity, **rows.ids())


def numbered(rows: pl.DataFrame) -> pl.DataFrame:
    """Each address as its 64-bit hash, in a seventh of the memory."""
    return rows.with_columns(
        pl.when(pl.col(end).is_not_null()).then(pl.col(end).hash()) for end in ("sender", "receiver")
    )


def in_fixed_order(rows: pl.DataFrame) -> pl.DataFrame:
    """So that a day has the same bytes however it was exported. One number sorts far faster than three columns."""
    order = pl.DataFrame([rows["sender"], rows["receiver"], hashes(rows)]).hash_rows().to_numpy()
    # Transfers with no hash can have the same parties. Their seconds of the day, in the last 17 bits, break the tie.
    identity = rows["identity"].to_numpy()
    if identity.min() < LEAST_HASH:
        order = np.where(identity < LEAST_HASH, order >> 17 << 17 | identity % 86_400, order)
    return rows[pl.Series(np.argsort(order).astype(np.uint32))]


def hashes(rows: pl.DataFrame) -> pl.Series:
    """The identities that come from a hash, and null for the others."""
    identity = rows["identity"]
    timed = identity.to_numpy() < LEAST_HASH
    if timed.all():
        return NO_HASH.new_from_index(0, len(identity))
    return identity.set(pl.Series(timed), None) if timed.any() else identity


def blocks(rows: Rows) -> pl.DataFrame:
    rows.leave_out(rows.glance("time", exact=True) == 0, "genesis block, which has no time")
    return rows.keep(block=rows.number("block", required=True, exact=True), moment=rows.moments())


def _block_times(rows: Rows) -> pl.Series:
    known = rows.context.block_times
    if known is None:
        raise InputError(
            "its rows have block numbers but no time. Pass the blocks file too, with those blocks, as another "
            "--transactions, or export them with the block's timestamp"
        )
    numbers = rows.number("block", required=True, exact=True)
    places = known["block"].search_sorted(numbers).clip(0, known.height - 1)
    if absent := rows.unexplained(known["block"].gather(places).ne_missing(numbers), "block"):
        raise InputError(f"block {absent[0]} is in none of the blocks files, so its transactions have no time")
    return known["moment"].gather(places)


def _hex(rows: Rows, role: str) -> pl.Series:
    """Addresses and hashes as lower-case text, whether they came as text, numbers or bytes."""
    cells = rows.cells[role]
    if cells.dtype == pl.Binary:
        return ("0x" + cells.bin.encode("hex")).replace("0x", None)
    text = cells.cast(pl.String)
    if _as_nodes_write(text):
        return text
    text = text.str.to_lowercase()
    if _as_nodes_write(text) or text.str.contains(USUAL).all():
        return text
    text = text.str.normalize("NFKC").str.strip_chars(' \t"').str.replace(r"^(\d+)\.0$", "$1")
    rows.unreadable(text.str.contains(r"0x[0-9a-f]{40}|^#[^n]") & ~text.str.contains(USUAL), role)  # or a sheet's #REF!
    return text.set(text.is_in(NO_ADDRESS).fill_null(False), None)


def _as_nodes_write(text: pl.Series) -> bool:
    """All are addresses, or all hashes, with no capital. As a table of bytes, that is seen in a quarter of the time."""
    lengths = text.str.len_bytes()
    if (lengths.min(), lengths.max()) not in ((42, 42), (66, 66)):
        return False
    length = 42 if lengths.min() == 42 else 66
    array = text.drop_nulls().to_arrow().cast(pa.binary(length))
    letters = np.frombuffer(array.buffers()[1], (np.uint8, length), len(array), length * array.offset)
    prefixed = (letters[:, 0] == ord("0")) & (letters[:, 1] == ord("x"))
    return bool(prefixed.all() and letters.max() < 128 and (letters - ord("A")).min() > ord("Z") - ord("A"))
