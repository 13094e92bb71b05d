"""The daily graphs' properties as one table."""

from collections.abc import Mapping
from datetime import date

import polars as pl

from tapelab.schemas.chain import NetworkDaily, Recurrences
from tapelab.schemas.table import DataFrame


def tabulate_network(
    properties: Mapping[str, dict[str, float | None]], recurrences: Mapping[str, DataFrame[Recurrences]]
) -> DataFrame[NetworkDaily]:
    """`recurrences` are the addresses', by block, and may begin before the first day of `properties`."""
    if not properties:
        return NetworkDaily.build([])
    undefined = dict.fromkeys(NetworkDaily.dtypes())
    rows = [undefined | properties[day] | {"date": date.fromisoformat(day)} for day in properties]
    first_seen = pl.concat(recurrences.values()).filter(pl.col("previous").is_null()).sort("date")
    seen = first_seen.select("date", addresses_seen=pl.col("keys").cum_sum())
    days = NetworkDaily.build(rows).drop("addresses_seen").sort("date").join_asof(seen, on="date")
    days = days.with_columns(active_ratio=pl.col("nodes") / pl.col("addresses_seen"))
    return NetworkDaily.build(days.upsample("date", every="1d"))
