"""The report of a daily forecast."""

import polars as pl

from tapelab.chain.card import Card
from tapelab.chain.features import FAMILY_OF
from tapelab.chain.spans import DAY
from tapelab.report.model import Report, Section, Table
from tapelab.schemas.chain import TRENDS

ROWS_SHOWN = 60


def forecast_report(forecasts: pl.DataFrame, record: pl.DataFrame, indicators: pl.DataFrame, card: Card) -> Report:
    latest, settled = forecasts.row(-1, named=True), record.drop_nulls("outcome")
    chances = {f"p_{trend}": latest[f"p_{trend}"] for trend in TRENDS}
    inputs = indicators.filter(date=latest["date"]).select(pl.col(card.choice.features).cast(pl.Float64))
    used = inputs.unpivot(variable_name="feature").with_columns(family=pl.col("feature").replace_strict(FAMILY_OF))
    forecast = Section(
        title=f"Forecast for {latest['date'] + DAY}: {latest['prediction']}",
        text=f"From the close of {latest['date']} (UTC), by the {card.model} model, trained through "
        f"{card.trained_through}. Up is a log return above 1%, and down one below −1%.",
        items=[
            Table.of(forecasts.reverse(), "By the day of the close.", dict.fromkeys(chances, ".1%"), ROWS_SHOWN),
            Table.of(used, "What the model was given."),
        ],
    )
    if seen := (forecasts["date"] <= card.trained_through).sum():
        forecast.text += f"\n\nThe model was trained on {seen:,} of these days; being right on those shows nothing."
    return Report(
        title="The next day’s price trend",
        counts={
            "forecasts": len(forecasts),
            "recorded": len(record),
            "settled": len(settled),
            "in_training": int(seen),
        },
        metrics=chances,
        sections=[forecast, _record(record, settled)],
    )


def _record(record: pl.DataFrame, settled: pl.DataFrame) -> Section:
    past = record.reverse().select(
        pl.col("as_of").dt.date().alias("for_day"), "subject", "model", "prediction", "probability", "outcome", "live"
    )
    caption = "A forecast stands as first made. It is live if it was recorded before its day ended."
    section = Section(title="The record", items=[Table.of(past, caption, {"probability": ".1%"}, ROWS_SHOWN)])
    if len(settled):
        outcome = pl.col("outcome")
        hits = settled.group_by("subject", "model", "live", maintain_order=True).agg(
            days=pl.len(), accuracy=(pl.col("prediction") == outcome).mean(), always_up=(outcome == "up").mean()
        )
        formats = {"accuracy": ".1%", "always_up": ".1%"}
        section.items.insert(0, Table.of(hits, "Forecasts whose outcome is known.", formats))
    return section
