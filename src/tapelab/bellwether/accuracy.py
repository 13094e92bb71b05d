"""Accuracy on held-out windows (the paper's Tables 2 and 3), and the network's lead in log loss over each baseline."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl
from pydantic import BaseModel

from tapelab.bellwether.intervals import PERIOD, estimate_mean
from tapelab.bellwether.learning.architecture import Fit
from tapelab.bellwether.stock_days import by_day
from tapelab.schemas.bellwether_learning import Accuracy, Calls, Shifts, WindowSizes
from tapelab.schemas.table import DataFrame
from tapelab.statistics import bootstrap

BASELINES = {
    "majority": "the majority class",
    "bounce": "the bounce rule",
    "logistic": "the logistic baseline",
    "symbol_majority": "each symbol's majority class",
    "symbol_logistic": "each symbol's logistic baseline",
    "price_logistic": "the logistic baseline with recent prices",
    "trees": "the boosted trees that know the clock and the window's totals",
}
SIMPLER = {"symbol_majority": "majority", "symbol_logistic": "logistic", "price_logistic": "logistic"}
PREDICTORS = ["network", "paper_network", *BASELINES]
_GROUPS = ["split", "year", "symbol", "predictor"]
SUREST = 0.99  # log loss takes no forecast as surer, so that one stub quote cannot sink a baseline


class Leads(BaseModel):
    """Each baseline's log loss minus the network's, on the test windows that follow all training."""

    by_baseline: dict[str, bootstrap.Estimate]
    windows: int
    days: int


class MeasuredAccuracy(NamedTuple):
    accuracy: DataFrame[Accuracy]
    leads: Leads


def measure_accuracy(calls: Mapping[str, DataFrame[Calls]], seed: int) -> MeasuredAccuracy:
    """A baseline has no lead of its own when it forecasts every window as its simpler form does."""
    confusion, periods = _confusion(Calls.build([])), []
    for names in by_day(calls):
        day = pl.concat(calls[name] for name in names).drop_nulls("up")
        confusion = pl.concat([confusion, _confusion(day)]).group_by(_GROUPS).sum()
        periods.append(_lead_by_period(day))
    lead = pl.concat(periods or [_lead_by_period(Calls.build([]))])
    distinct = [name for name in BASELINES if name not in SIMPLER or not lead[name].equals(lead[SIMPLER[name]])]
    leads = {name: estimate_mean(lead, name, seed) for name in distinct}
    windows, days = int(lead["windows"].sum()), lead["end"].dt.date().n_unique()
    return MeasuredAccuracy(Accuracy.typed(_scores(confusion)), Leads(by_baseline=leads, windows=windows, days=days))


def log_loss(predictor: str) -> pl.Expr:
    """Of each window in `Calls`, in nats: −log of the probability that the predictor gave to what came."""
    rise = pl.col("probability" if predictor == "network" else f"{predictor}_probability").cast(pl.Float64)
    return -pl.when("up").then(rise).otherwise(1 - rise).clip(1 - SUREST, SUREST).log()


def _lead_by_period(calls: pl.DataFrame) -> pl.DataFrame:
    leads = {name: (log_loss(name) - log_loss("network")).sum() for name in BASELINES}
    periods = calls.filter("after_training").group_by(PERIOD).agg(windows=pl.len(), **leads)
    return periods.with_columns(pl.col(*BASELINES).round(9)).sort("end")


def _confusion(calls: pl.DataFrame) -> pl.DataFrame:
    verdict = calls.filter("after_training").with_columns(split=pl.lit("verdict"))
    held_out = pl.concat([calls.filter(pl.col("split") != "train"), verdict])
    index = pl.col("split"), pl.col("end").dt.year().cast(pl.String).alias("year"), pl.col("symbol", "up")
    long = pl.concat(
        held_out.select(*index, predictor=pl.lit(name), call=name, loss=log_loss(name)) for name in PREDICTORS
    )
    call, up = pl.col("call"), pl.col("up")
    counts = {"right": call == up, "called_up": call, "went_up": up, "hits": call & up, "windows": up | ~up}
    totals = {name: flag.cast(pl.Int64).sum() for name, flag in counts.items()}
    # Losses are summed as integers, since grouped sums of floats differ from run to run in their last digits.
    losses = {"nanonats": (1e9 * pl.col("loss")).cast(pl.Int64).sum(), "forecasts": pl.count("loss").cast(pl.Int64)}
    return long.drop_nulls("call").group_by(_GROUPS).agg(**totals, **losses)


def _scores(confusion: pl.DataFrame) -> pl.DataFrame:
    pooled = (["year", "symbol"], ["symbol"], ["year"])
    levels = pl.concat(confusion.with_columns(pl.lit("all").alias(name) for name in names) for names in pooled)
    totals = levels.group_by(_GROUPS).sum()
    scores = totals.with_columns(
        accuracy=pl.col("right") / pl.col("windows"),
        log_loss=(pl.col("nanonats") / 1e9 / pl.col("forecasts")).fill_nan(None),
        precision=pl.col("hits") / pl.col("called_up"),
        recall=pl.col("hits") / pl.col("went_up"),
        f1=2 * pl.col("hits") / (pl.col("called_up") + pl.col("went_up")),
    )
    order = [pl.col("symbol") != "all", pl.col("symbol"), pl.col("year") != "all", pl.col("year")]
    splits = pl.col("split").cast(pl.Enum(["validation", "test", "verdict"]))
    return Accuracy.build(scores.sort(*order, splits, pl.col("predictor").cast(pl.Enum(PREDICTORS))))


def measure_deletion(shifts: Mapping[str, DataFrame[Shifts]], seed: int) -> bootstrap.Estimate:
    """How much more masking the top-scored trades moves the probability than masking others at like positions."""
    excess = (pl.col("top").cast(pl.Float64) - pl.col("matched")).sum()
    days = (pl.concat(shifts[name] for name in names) for names in by_day(shifts))
    periods = pl.concat(day.group_by(PERIOD).agg(windows=pl.len(), excess=excess).sort("end") for day in days)
    return estimate_mean(periods, "excess", seed)


def compare_window_sizes(fits: Mapping[int, Fit], chosen: int) -> DataFrame[WindowSizes]:
    rows = [vars(fits[size]) | {"window_size": size, "chosen": size == chosen} for size in sorted(fits)]
    return WindowSizes.build(rows)
