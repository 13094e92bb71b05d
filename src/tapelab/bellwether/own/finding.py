"""The finding `own`: do a user's columns add to the study without them?

Each check rules out another way to pass with nothing new:

- The study is run again without the columns, search and all. Two trainings differ by luck, which no interval over test
  days covers. So the network must beat the mean forecast of that study's seeds, in which their luck averages out.
- A network knows neither the symbol nor the weekday, and is slow to learn a window's totals. A column could help it by
  restating those, so it must also beat the boosted trees, which know them and never see the columns.
- A lucky network may pass both while it ignores the columns, or takes from them only what its other inputs hold. So
  shuffling them among like trades must raise its loss.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from tapelab.bellwether.accuracy import Leads, log_loss
from tapelab.bellwether.intervals import FEWEST_DAYS, PERIOD, estimate_mean
from tapelab.bellwether.reliance import Reliance
from tapelab.bellwether.stock_days import by_day
from tapelab.bellwether.verdict import TEST_WINDOWS
from tapelab.own.claim import OWN, own_claim
from tapelab.schemas.bellwether_learning import Calls, Forecasts, OwnLosses
from tapelab.schemas.table import DataFrame
from tapelab.statistics.findings import Check, Verdict, decide, shortfall

RELIES = "it relies on what is new in them: shuffling them among like trades raises its log loss"


class OwnJudged(NamedTuple):
    verdict: Verdict  # the study's, with the finding `own`
    losses: DataFrame[OwnLosses]


def judge_own_features(
    verdict: Verdict,
    columns: Sequence[str],
    calls: Mapping[str, DataFrame[Calls]],
    without: Mapping[str, DataFrame[Forecasts]],
    leads: Leads,
    reliance: Mapping[str, Reliance],
    seed: int,
) -> OwnJudged:
    """`calls` and `without` are of the test spans that follow all training, with the columns and without them."""
    days = (pl.concat(_paired(calls[name], without[name]) for name in names) for names in by_day(without))
    losses = OwnLosses.concat(map(_losses_by_period, days))
    gain = estimate_mean(losses.with_columns(gain=pl.col("loss_without") - pl.col("loss_with")), "gain", seed)
    trees, shuffled = leads.by_baseline["trees"], reliance.get(OWN, Reliance()).check
    if shuffled.passed is None:
        shuffled = Check.of(RELIES, 1.0, "the winner does not read them, or they only restate what the study has")
    checks = [
        Check.above_zero("the network’s log loss is below that of the study without them", gain, gain.text("+.4f")),
        Check.above_zero("it is below that of the boosted trees", trees, trees.text("+.4f")),
        shuffled.model_copy(update={"claim": RELIES}),
    ]
    lacking = shortfall(leads.windows, TEST_WINDOWS, "test windows after all training")
    lacking = lacking or shortfall(leads.days, FEWEST_DAYS, "test days")
    claim = own_claim(columns, checks, effect=gain, unit="nats of log loss less than without them", shortfall=lacking)
    return OwnJudged(verdict.model_copy(update={"findings": verdict.findings | decide({OWN: claim})}), losses)


def _paired(calls: pl.DataFrame, without: pl.DataFrame) -> pl.DataFrame:
    return calls.with_columns(without_probability=without["probability"])


def _losses_by_period(calls: pl.DataFrame) -> pl.DataFrame:
    predictors = {"loss_with": "network", "loss_without": "without", "loss_trees": "trees"}
    sums = {name: log_loss(predictor).sum().round(9) for name, predictor in predictors.items()}
    return OwnLosses.build(calls.group_by(PERIOD).agg(windows=pl.len(), **sums).sort("end"))
