"""The part of the report on a user's own features."""

from collections.abc import Mapping, Sequence

import polars as pl

from tapelab.extrema.own_finding import PLACEBOS, daily_gain
from tapelab.own.claim import own_features_named
from tapelab.report.model import Figure, Report, Section, Table
from tapelab.report.style import GREY, new_figure, styled
from tapelab.schemas.extrema_own import OwnLosses
from tapelab.schemas.table import DataFrame

TITLE = "Your own features"


@styled
def write_own_report(columns: Sequence[str], losses: Mapping[str, DataFrame[OwnLosses]]) -> Report:
    text = (
        f"Every model in this report could choose among {own_features_named(columns)} and the study’s. To see what "
        "they add, one small model with no randomness is fitted with them and without them, for each strategy, size "
        "and training span. Lower log loss on the test days is better.\n\n"
        f"Each of {PLACEBOS} placebos shows the same models the own features of earlier or later approaches. Better "
        "forecasts need not pay: the findings on the strategies say whether they do."
    )
    pooled = OwnLosses.concat(losses.values())
    items = [_by_size(pooled), _over_time(pooled)] if pooled.height else []
    return Report(title=TITLE, counts={}, sections=[Section(title=TITLE, text=text, items=items)])


def _by_size(losses: pl.DataFrame) -> Table:
    without, with_own = (pl.sum(name) / pl.sum("touches") for name in ("loss_without", "loss_with"))
    means = losses.group_by("strategy", size="rebound_size", maintain_order=True).agg(
        pl.sum("touches"), without_them=without, with_them=with_own, change=with_own - without
    )
    formats = {"without_them": ".4f", "with_them": ".4f", "change": "+.4f"}
    return Table.of(means, "Mean log loss on the test touches.", formats)


def _over_time(losses: pl.DataFrame) -> Figure:
    figure, axes = new_figure(height=2.6)
    for (strategy,), own in losses.group_by("strategy", maintain_order=True):
        axes.plot([0, *daily_gain(own)["gain"].cum_sum()], label=strategy.capitalize())
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set(xlabel="Test days", ylabel="Log loss saved")
    axes.locator_params(axis="x", integer=True)
    axes.legend()
    return Figure.of(figure, "The log loss that your features have saved so far, summed over the sizes.")
