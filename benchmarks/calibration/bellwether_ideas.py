"""bellwether's finding `own` in small simulated worlds, with the study's own steps in memory.

To be cheap, a window has 64 trades and the search has one trial of each family.
"""

import tempfile
from collections.abc import Mapping
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.calibration.trial import Trial
from tapelab.bellwether.accuracy import measure_accuracy
from tapelab.bellwether.baselines import write_card
from tapelab.bellwether.card import BellwetherCard
from tapelab.bellwether.labels import label_windows
from tapelab.bellwether.learning.settings import SEEDS, SearchSettings
from tapelab.bellwether.market import simulate_day
from tapelab.bellwether.networks import search, train
from tapelab.bellwether.own.features import add_own_features
from tapelab.bellwether.own.finding import judge_own_features
from tapelab.bellwether.own.shuffling import shuffle_own_features
from tapelab.bellwether.reliance import measure_reliance
from tapelab.bellwether.sample import sample_day
from tapelab.bellwether.scoring import forecast_together, score_trades
from tapelab.bellwether.spans import assign_splits, spans_in
from tapelab.markets.calendars import Calendar
from tapelab.markets.options import US_CALENDAR
from tapelab.own.code import Code
from tapelab.statistics.findings import Verdict
from tapelab.statistics.worlds import World

WINDOW_SIZE, WINDOWS, DAYS = 64, 100, 30
SETTINGS = SearchSettings(trials=3)


def sevens(trades: pl.DataFrame) -> pl.DataFrame:
    """The side of each trade whose size ends in 7."""
    return trades.select(sevens=pl.col("side") * (pl.col("size") % 10 == 7))


def noise(trades: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame({"noise": np.random.default_rng(trades["time"].to_physical()[0]).normal(size=trades.height)})


def restated(trades: pl.DataFrame) -> pl.DataFrame:
    """The clock and the side again, in forms that are not plain copies."""
    blur = noise(trades)["noise"]
    return trades.select(
        morning=(pl.col("time_of_day") < 0.5) + 0.2 * blur,
        trades_so_far=pl.row_index(),
        recent_flow=pl.col("side").rolling_mean(16),
    )


IDEAS = {
    "own-signal": World("Informed trades have sizes that end in 7, and a feature looks for those.", ("own",)),
    "own-noise": World("The same market, with a column of noise."),
    "own-restated": World("clock-drift, with columns that restate the clock and the order flow."),
}
FEATURES = {"own-signal": sevens, "own-noise": noise, "own-restated": restated}


class StudyWithout(NamedTuple):
    tapes: dict[str, pl.DataFrame]
    fitting: pl.DataFrame
    judged: pl.DataFrame
    card: BellwetherCard
    forecasts: Mapping[str, pl.DataFrame]


def trial(world: str, seed: int) -> Trial:
    tapes, fitting, judged, card, without = study_without(world == "own-restated", seed)
    added = {name: add_own_features(tape, Code.of(FEATURES[world]), name, False) for name, tape in tapes.items()}
    tapes, columns = {name: one.tape for name, one in added.items()}, next(iter(added.values())).columns
    with tempfile.TemporaryDirectory() as folder:
        model = search(tapes, WINDOW_SIZE, "mean", fitting, SETTINGS, 0, Path(folder)).model
    spans = spans_in(judged, "test")
    calls = {name: score_trades(tapes[span.stock_day], span, card, model).calls for name, span in spans.items()}
    leads = measure_accuracy(calls, 0).leads
    reliance = measure_reliance(shuffle_own_features(tapes, judged, model, 0).shuffles, 0)
    findings = judge_own_features(Verdict(findings={}), columns, calls, without, leads, reliance, 0).verdict.findings
    return Trial(findings=findings, measures={"Log loss saved": findings["own"].effect})


@lru_cache(maxsize=1)  # a seed's signal and noise share it
def study_without(clock_drift: bool, seed: int) -> StudyWithout:
    days = Calendar(US_CALENDAR).trading_days(date(2017, 1, 1), date(2017, 12, 31))[:DAYS]
    tapes = {f"SIMA/{day}": simulated_tape(clock_drift, seed, day) for day in days}
    labels = {name: label_windows(tape, [WINDOW_SIZE]) for name, tape in tapes.items()}
    _, fitting, judged, _ = (by_size[str(WINDOW_SIZE)] for by_size in assign_splits(labels, [WINDOW_SIZE], None))
    with tempfile.TemporaryDirectory() as folder:
        winner = search(tapes, WINDOW_SIZE, "mean", fitting, SETTINGS, 0, Path(folder))
    models = [winner.model]
    for other in range(1, SEEDS["quick"]):
        with tempfile.TemporaryDirectory() as folder:
            models += [
                train(tapes, WINDOW_SIZE, "mean", fitting, winner.architecture, SETTINGS, other, Path(folder))[0]
            ]
    spans = spans_in(judged, "test")
    forecasts = {name: forecast_together(tapes[span.stock_day], span, models) for name, span in spans.items()}
    return StudyWithout(tapes, fitting, judged, write_card(labels, fitting, WINDOW_SIZE, "mean", True, []), forecasts)


def simulated_tape(clock_drift: bool, seed: int, day: date) -> pl.DataFrame:
    """The world `venue`, in which the informed are marked by their size's last digit instead; or `clock-drift`."""
    rng = np.random.default_rng([seed, day.toordinal()])
    trades, quotes, _ = simulate_day(rng, day, WINDOWS, 1, WINDOW_SIZE, world="clock-drift" if clock_drift else "venue")
    if not clock_drift:
        digit = np.where(trades["venue"] == "V", 7, rng.choice([0, 1, 2, 3, 4, 5, 6, 8, 9], trades.height))
        size = pl.Series((10 * rng.integers(10, 100, trades.height) + digit).astype(float))
        trades = trades.with_columns(size=size, venue=trades["venue"][rng.permutation(trades.height)])
    return sample_day(trades, quotes, 1).tape
