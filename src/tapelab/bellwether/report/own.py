"""The report's section on a user's own features."""

from collections.abc import Sequence

import polars as pl

from tapelab.bellwether.own.shuffling import RESTATED
from tapelab.own.claim import own_features_named
from tapelab.report.model import Section, Table
from tapelab.schemas.bellwether_learning import OwnLosses
from tapelab.schemas.table import DataFrame


def own_section(
    columns: Sequence[str], losses: DataFrame[OwnLosses], explained: dict[str, float], seeds: int
) -> Section:
    text = (
        f"The search’s networks, but for the paper’s, also read {own_features_named(columns)}. The forecast, the "
        "influence scores and the saved model are the winner’s. To see what the columns add, the search was run again "
        "without them. That second winner decides the findings on venue, size, conditions and gap, since a trait "
        "cannot be shuffled apart from a column that is made of it. No baseline sees your columns."
    )
    if losses.is_empty():
        return Section(title="Your own features", text=text, items=[])
    forecasts = {
        "loss_with": "The network, with your features",
        "loss_without": f"The study without them: the mean forecast of {seeds} seeds",
        "loss_trees": "The boosted trees",
    }
    means = losses.select(pl.sum(*forecasts) / pl.sum("windows")).row(0)
    compared = pl.DataFrame({"forecast": list(forecasts.values()), "log_loss": means})
    shares = pl.DataFrame({"column": list(explained), "explained": list(explained.values())})
    caption = (
        "How much of each column’s rank the study’s own inputs, the symbol and the weekday explain, each by itself and "
        f"added up. A column at {RESTATED:.0%} or more only restates them, and is not shuffled."
    )
    items = [Table.of(compared, "Mean log loss on the test windows. Lower is better.", {"log_loss": ".4f"})]
    if explained:
        items.append(Table.of(shares, caption, {"explained": ".0%"}))
    else:
        text += " Here the paper’s network won, so the model does not read them."
    return Section(title="Your own features", text=text, items=[*items])
