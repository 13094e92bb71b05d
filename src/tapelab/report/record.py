"""The section of every scoring report on the study's record of predictions."""

import polars as pl

from tapelab.report.model import Section, Table
from tapelab.schemas.records import VOID

ROWS_SHOWN = 30


def record_section(record: pl.DataFrame) -> Section:
    outcome, settled = pl.col("outcome"), record.drop_nulls("outcome")
    hits = (
        settled.filter(outcome != VOID)
        .group_by("model", "live", "simulated", maintain_order=True)
        .agg(
            predictions=pl.len(),
            right=(pl.col("prediction") == outcome).mean(),
            commonest_outcome=outcome.unique_counts().max() / pl.len(),
        )
    )
    latest = record.reverse().select(
        pl.col("as_of").alias("as_of_(UTC)"), "subject", "model", "prediction", "probability", "outcome", "live"
    )
    return Section(
        title="The record",
        text=f"This store has recorded {len(record):,} predictions, and the outcome of {len(settled):,}. "
        "A prediction stands as first made. It is live if it was recorded within a day of its data’s end.",
        items=[
            Table.of(
                hits,
                "Predictions whose outcome is known, beside always saying the commonest outcome.",
                {"right": ".1%", "commonest_outcome": ".1%"},
            ),
            Table.of(latest, "The latest predictions.", {"probability": ".1%"}, ROWS_SHOWN),
        ],
    )
