"""A stock-day's `Windows` table as tensors."""

import polars as pl
import torch

from tapelab.bellwether.attributes import INPUTS
from tapelab.bellwether.learning.channels import Compact


def window_size_of(windows: pl.DataFrame) -> int:
    return int((windows["window"] == windows["window"][0]).sum())


def compact(windows: pl.DataFrame, window_size: int) -> Compact:
    count = windows.height // window_size
    by_input = torch.from_numpy(windows.select(INPUTS).to_numpy(order="fortran", writable=True).T)
    venue = torch.from_numpy(windows["venue"].to_numpy(writable=True))
    return Compact(by_input.view(len(INPUTS), count, window_size).permute(1, 2, 0), venue.view(count, window_size))
