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
        {"feature": name, "value": float(inputs[name]), "family": family}
        for family, names in COLUMNS.items()
        for name in names
        if name in card.features
    ]
    learner = "linear" if card.linear else "XGBoost"
    section = Section(
        title="The forecast",
        text=f"From the close of {latest['date']} (UTC), by the {card.model} {learner} model, trained through "
        f"{card.trained_through}. Up is a log return above 1%, and down one below −1%.",
        items=[Table.of(pl.DataFrame(used), "What the model was given.")] if used else [],
    )
    if len(forecasts) > 1:
        formats = dict.fromkeys(chances, ".1%")
        section.items.append(Table.of(forecasts.reverse(), "All, by the day of the close.", formats, ROWS_SHOWN))
    if seen := int((forecasts["date"] <= card.trained_through).sum()):
        section.text += f"\n\nThe model was trained on {seen:,} of these days; being right on those shows nothing."
    return Report(
        title="The next day’s price trend",
        counts={"forecasts": len(forecasts), "in_training": seen},
        metrics=chances,
        headline=[
            Comparison(measure=f"Forecast for {latest['date'] + DAY}", here=latest["prediction"]),
            *(Comparison(measure=f"Probability of “{trend}”", here=f"{latest[f'p_{trend}']:.1%}") for trend in TRENDS),
        ],
        sections=[section],
    )
