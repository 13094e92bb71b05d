"""The influence step from stored tapes to stored scores, on this machine's best device and without Prefect.

It reads Parquet, cuts windows, scores them with the paper's network, checks the tables and writes them. Each size of
stock-day is timed once, after a warm-up on one small day.
"""

import tempfile
from collections.abc import Iterator
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.bellwether.influence import GPU, trained_model
from benchmarks.rows import Row, figure
from benchmarks.timing import best_of
from tapelab.bellwether.card import Baselines, BellwetherCard, Logistic, Rules
from tapelab.bellwether.market import simulate_day
from tapelab.bellwether.params import Params
from tapelab.bellwether.sample import sample_day
from tapelab.bellwether.spans import Span
from tapelab.engine.promises import Promise, Stored
from tapelab.engine.run import Run
from tapelab.tasks.bellwether_gpu import score_trades

SIZE, DAY = 289, date(2018, 1, 2)
STOCK_DAYS = (60, 400, 2_000)  # windows: the paper's mean stock-day, BAC's, and a busy ETF's
RULES = Rules(majority=True, logistic=Logistic(intercept=0, weights={"midpoint_gap": 1}), price_logistic=None)
BASELINES = Baselines(pooled=RULES, by_symbol={}, fitted_until=DAY)


def rows(small: bool) -> Iterator[Row]:
    total = 0 if small else 24_000 if GPU else 4_000
    with tempfile.TemporaryDirectory() as folder:
        run = Run("bellwether", Params(trades="none", out=Path(folder, "out"), store=f"{folder}/store"))
        card = BellwetherCard(window_size=SIZE, label="mean", quotes=True, etfs=[], baselines=BASELINES)
        model = Promise(Stored(run.store, run.store.put("cache/models", ".bin", trained_model(small=not GPU))))

        def score(tapes: list[Promise], windows: int) -> list[int]:
            span = Span(f"SIM/{DAY}", "test", 0, windows)
            return list(map(len, [score_trades(tape, span, card, model).influence for tape in tapes]))

        with run.going():
            score(stored_days(run, 1, 10), 10)
            for windows in STOCK_DAYS[: 1 if small else None]:
                days = stored_days(run, max(total // windows, 1), windows)
                seconds, trades = best_of(partial(score, days, windows), repeats=1, warm_up=False)
                assert set(trades) == {windows * SIZE}
                work = f"Influence from stored trades to stored scores, stock-days of {windows:,} windows"
                yield figure(work, len(days) * windows / seconds, "windows/s")


def stored_days(run: Run, days: int, windows: int) -> list[Promise]:
    rng = np.random.default_rng(windows)
    simulated = (simulate_day(rng, DAY, windows - 1, signal=1.0) for _ in range(days))
    tapes = (sample_day(day.trades, day.quotes, 0).tape for day in simulated)
    return [Promise(Stored(run.store, run.store.put_table("cache/tapes", tape))) for tape in tapes]
