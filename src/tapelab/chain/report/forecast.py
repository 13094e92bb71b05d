"""The report of a daily forecast."""

import polars as pl

from tapelab.chain.card import ChainCard
from tapelab.chain.features import COLUMNS
from tapelab.chain.spans import DAY
from tapelab.report.model import Comparison, Report, Section, Table
from tapelab.schemas.chain import TRENDS, Forecasts, Indicators
from tapelab.schemas.table import DataFrame

ROWS_SHOWN = 60


def write_forecast_report(
    forecasts: DataFrame[Forecasts], indicators: DataFrame[Indicators], card: ChainCard
) -> Report:
    latest = forecasts.row(-1, named=True)
    chances = {f"p_{trend}": latest[f"p_{trend}"] for trend in TRENDS}
    inputs = indicators.filter(date=latest["date"]).row(0, named=True)
    used = [
        {"feature": name, "value": inputs[name], "family": family}
        for family, names in {**COLUMNS, "own": tuple(card.own_columns)}.items()
        for name in names
        if name in card.features
    ]
    learner = "your classifier" if card.classifier else "the linear model" if card.linear else "XGBoost"
    horizon = card.target.horizon
    section = Section(
        title="The forecast",
        text=f"From the close of {latest['date']} (UTC), by the {card.model} model, which is {learner}, trained "
        f"through {card.trained_through}. {card.target.sentence()}",
        items=[Table.of(pl.DataFrame(used, schema_overrides={"value": pl.Float64}), "What the model was given.")]
        if used
        else [],
    )
    if len(forecasts) > 1:
        formats = dict.fromkeys(chances, ".1%")
        section.items.append(Table.of(forecasts.reverse(), "All, by the day of the close.", formats, ROWS_SHOWN))
    if seen := int((forecasts["date"] <= card.trained_through).sum()):
        section.text += f"\n\nThe model was trained on {seen:,} of these days; being right on those shows nothing."
    return Report(
        title="The next day’s price trend" if horizon == 1 else f"The price trend of the next {horizon} days",
        counts={"forecasts": len(forecasts), "in_training": seen},
        scored_days=(forecasts["date"][0], latest["date"]),
        metrics=chances,
        headline=[
            Comparison(measure=f"Forecast for {latest['date'] + horizon * DAY}", here=latest["prediction"]),
            *(Comparison(measure=f"Probability of “{trend}”", here=f"{latest[f'p_{trend}']:.1%}") for trend in TRENDS),
        ],
        sections=[section],
    )
