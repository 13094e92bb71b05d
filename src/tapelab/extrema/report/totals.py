"""A strategy's counts and metrics on the test days, as summary.json has them."""

import polars as pl

from tapelab.extrema.performance import sharpe
from tapelab.extrema.report.precision import BASE_RATE, PRECISION
from tapelab.extrema.rules import Terms
from tapelab.extrema.strategies import MODEL, daily_profit


def totals(
    touches: pl.DataFrame, profits: pl.DataFrame, terms: Terms
) -> tuple[dict[str, int], dict[str, float | None]]:
    """The counts and the metrics of the headline, under the verdict's fills."""
    model, headline = daily_profit(profits, MODEL, terms.fills), touches.filter("headline")
    counts = {"test_days": model.height, "test_touches": headline.height, "trades_made": int(model["trades"].sum())}
    return counts, {
        "precision": headline.select(PRECISION).item(),
        "base_rate": headline.select(BASE_RATE).item(),
        "net_profit": round(model["profit"].sum(), 2) if model.height else None,
        "sharpe": sharpe(model["profit"]),
    }
