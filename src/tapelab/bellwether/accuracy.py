"""Accuracy on held-out windows (the paper's Tables 2 and 3), and the network's lead over each baseline."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from tapelab.bellwether.intervals import PERIOD, estimate_mean
from tapelab.bellwether.learning.architecture import Fit
from tapelab.bellwether.stock_days import by_day
from tapelab.schemas.bellwether_learning import Accuracy, Calls, WindowSizes
from tapelab.statistics import bootstrap

BASELINES = {
    "majority": "the majority class",
    "bounce": "the bounce rule",
    "logistic": "the logistic baseline",
    "symbol_majority": "each symbol's majority class",
    "symbol_logistic": "each symbol's logistic baseline",
    "price_logistic": "the logistic baseline with recent prices",
}
SIMPLER = {"symbol_majority": "majority", "symbol_logistic": "logistic", "price_logistic": "logistic"}
PREDICTORS = ["network", "paper_network", *BASELINES]
_GROUPS = ["split", "year", "symbol", "predictor"]


class Measured(NamedTuple):
    accuracy: pl.DataFrame
    leads: dict[str, bootstrap.Estimate]
    test_days: int


def measure_accuracy(calls: Mapping[str, pl.DataFrame], seed: int) -> Measured:
    """A baseline has no lead of its own when it calls every window as its simpler form does."""
    confusion, periods = _confusion(Calls.build([])), [_lead_by_period(Calls.build([]))]
    for names in by_day(calls):
        day = pl.concat(calls[name] for name in names).drop_nulls("up")
        confusion = pl.concat([confusion, _confusion(day)]).group_by(_GROUPS).sum()
        periods.append(_lead_by_period(day))
    lead = pl.concat(periods)
    distinct = [name for name in BASELINES if name not in SIMPLER or not lead[name].equals(lead[SIMPLER[name]])]
    leads = {name: estimate_mean(lead, name, seed) for name in distinct}
    return Measured(_scores(confusion), leads, lead["end"].dt.date().n_unique())


def _lead_by_period(calls: pl.DataFrame) -> pl.DataFrame:
    right = {name: (pl.col(name) == pl.col("up")).cast(pl.Int64) for name in PREDICTORS}
    leads = {name: (right["network"] - right[name]).sum() for name in BASELINES}
    return calls.filter("after_training").group_by(PERIOD).agg(windows=pl.len(), **leads).sort("end")


def _confusion(calls: pl.DataFrame) -> pl.DataFrame:
    verdict = calls.filter("after_training").with_columns(split=pl.lit("verdict"))
    held_out = pl.concat([calls.filter(pl.col("split") != "train"), verdict])
    long = held_out.with_columns(year=pl.col("end").dt.year().cast(pl.String)).unpivot(
        PREDICTORS, index=["split", "year", "symbol", "up"], variable_name="predictor", value_name="call"
    )
    call, up = pl.col("call"), pl.col("up")
    counts = {"right": call == up, "called_up": call, "went_up": up, "hits": call & up, "windows": up | ~up}
    return (
        long.drop_nulls("call").group_by(_GROUPS).agg(flag.cast(pl.Int64).sum().alias(n) for n, flag in counts.items())
    )


def _scores(confusion: pl.DataFrame) -> pl.DataFrame:
    pooled = (["year", "symbol"], ["symbol"], ["year"])
    levels = pl.concat(confusion.with_columns(pl.lit("all").alias(name) for name in names) for names in pooled)
    totals = levels.group_by(_GROUPS).sum()
    scores = totals.with_columns(
        accuracy=pl.col("right") / pl.col("windows"),
        precision=pl.col("hits") / pl.col("called_up"),
        recall=pl.col("hits") / pl.col("went_up"),
        f1=2 * pl.col("hits") / (pl.col("called_up") + pl.col("went_up")),
    )
    order = [pl.col("symbol") != "all", pl.col("symbol"), pl.col("year") != "all", pl.col("year")]
    splits = pl.col("split").cast(pl.Enum(["validation", "test", "verdict"]))
    return Accuracy.build(scores.sort(*order, splits, pl.col("predictor").cast(pl.Enum(PREDICTORS))))


def measure_deletion(shifts: Mapping[str, pl.DataFrame], seed: int) -> bootstrap.Estimate:
    """How much more masking the top-scored trades moves the probability than masking others at like positions."""
    excess = (pl.col("top").cast(pl.Float64) - pl.col("matched")).sum()
    days = (pl.concat(shifts[name] for name in names) for names in by_day(shifts))
    periods = pl.concat(day.group_by(PERIOD).agg(windows=pl.len(), excess=excess).sort("end") for day in days)
    return estimate_mean(periods, "excess", seed)


def compare_window_sizes(fits: Mapping[int, Fit], chosen: int) -> pl.DataFrame:
    rows = [vars(fits[size]) | {"window_size": size, "chosen": size == chosen} for size in sorted(fits)]
    return WindowSizes.build(rows)
