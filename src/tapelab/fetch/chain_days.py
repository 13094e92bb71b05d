"""The file in which a whole day of a chain's transactions is kept, whichever service gave it."""

from datetime import date

import polars as pl

COLUMNS = pl.Schema(
    {
        "hash": pl.String(),
        "from_address": pl.String(),
        "to_address": pl.String(),
        "block_number": pl.Int64(),
        "block_timestamp": pl.Datetime("ms", "UTC"),
    }
)


def day_name(chain_id: int, day: date) -> str:
    """`.whole` tells the readers that the day is complete, even if it is the input's last."""
    return f"chain-{chain_id}-{day}.whole.parquet"
