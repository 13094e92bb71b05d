"""Polars columns as the compiled passes take them."""

import numpy as np
import polars as pl


def read_only(column: pl.Series) -> np.ndarray:
    """Polars returns read-only views and writable copies, and Numba would compile a pass for each mixture."""
    values = column.to_numpy()
    values.flags.writeable = False
    return values
