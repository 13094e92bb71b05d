"""A stock-day's `Windows` table as tensors."""

from collections.abc import Sequence

import polars as pl
import torch

from tapelab.bellwether.attributes import INPUTS
from tapelab.bellwether.learning.channels import Compact
from tapelab.schemas.bellwether_learning import Windows


def window_size_of(windows: pl.DataFrame) -> int:
    return int((windows["window"] == windows["window"][0]).sum())


def own_inputs(windows: pl.DataFrame) -> tuple[str, ...]:
    return tuple(name for name in windows.columns if name not in Windows.column_names())


def compact(windows: pl.DataFrame, window_size: int, own: Sequence[str] = ()) -> Compact:
    """The `own` columns follow the study's inputs, with NaN where they are missing."""
    count, names = windows.height // window_size, [*INPUTS, *own]
    by_input = torch.from_numpy(windows[names].to_numpy(order="fortran", writable=True).T)
    venue = torch.from_numpy(windows["venue"].to_numpy(writable=True))
    return Compact(by_input.view(len(names), count, window_size).permute(1, 2, 0), venue.view(count, window_size))
