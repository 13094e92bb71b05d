"""The social trends of section IV.3.3, each on the days when it was already known."""

import polars as pl

from tapelab.chain.technical import percent_change
from tapelab.schemas.chain import SocialFeatures

SERIES = ("tweets", "google_trends")
LONGEST_MONTH = 31


def social_trends(social: pl.DataFrame, dates: pl.Series) -> pl.DataFrame:
    """A daily change applies on its own day; a week's or month's, unaltered, through the period after it."""
    changes = _changes(social)
    trends = dates.to_frame("date")
    for series in SERIES:
        known = changes.filter(series=series).select("date", pl.col("change").alias(f"{series}_change"))
        trends = trends.join(known, on="date", how="left", validate="1:1", maintain_order="left")
    return SocialFeatures.build(trends)


def _changes(social: pl.DataFrame) -> pl.DataFrame:
    """Where exports overlap, the finer wins, then the one that began first: a later export alters no earlier day."""
    day, days, export = pl.col("date"), pl.col("days"), ("series", "export")
    after = day + pl.duration(days=days)
    known_from = pl.when(days == 1).then(day).otherwise(after)
    held = pl.when(days > 7).then(LONGEST_MONTH).otherwise(days)
    return (
        social.sort("series", "export", "date")
        .with_columns(
            change=pl.when(after.shift() == day).then(percent_change(pl.col("value"))).over(export),
            began=day.min().over(export),
            held=held,
            applies=pl.date_ranges(known_from, known_from + pl.duration(days=held), closed="left"),
        )
        .drop_nulls("change")
        .explode("applies")
        .sort("held", "began", "export", "date", descending=[False, False, False, True])
        .unique(["series", "applies"], keep="first", maintain_order=True)
        .select("series", "change", date="applies")
    )
