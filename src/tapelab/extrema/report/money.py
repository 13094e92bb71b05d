"""Tables whose amounts are in the instrument's currency."""

from collections.abc import Mapping

import polars as pl

from tapelab.extrema.instruments import Instrument
from tapelab.report.model import Table


def money_table(
    frame: pl.DataFrame, caption: str, instrument: Instrument, formats: Mapping[str, str] | None = None
) -> Table:
    """A table in whose columns' names `$` stands for money, headed with the instrument's own sign."""
    table = Table.of(frame, caption, formats)
    table.columns = [name.replace("$", instrument.sign) for name in table.columns]
    return table
