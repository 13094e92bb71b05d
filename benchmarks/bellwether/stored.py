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
from tapelab.bellwether.card import Baselines, Card, Logistic, Rules
from tapelab.bellwether.market import simulate_day
from tapelab.bellwether.params import Params
from tapelab.bellwether.sample import sample_day
from tapelab.bellwether.spans import Span
from tapelab.tasks.bellwether import score_trades
from tapelab.tasks.run import Run

SIZE, DAY = 289, date(2018, 1, 2)
STOCK_DAYS = (60, 400, 2_000)  # windows: the paper's mean stock-day, BAC's, and a busy ETF's
RULES = Rules(majority=True, logistic=Logistic(intercept=0, weights={"midpoint_gap": 1}), price_logistic=None)
BASELINES = Baselines(pooled=RULES, by_symbol={}, fitted_until=DAY)


def rows(small: bool) -> Iterator[Row]:
    total = 0 if small else 24_000 if GPU else 4_000
    with tempfile.TemporaryDirectory() as folder:
        run = Run("bellwether", Params(trades="none", out=Path(folder, "out"), store=f"{folder}/store"))
        card = Card(window_size=SIZE, label="mean", quotes=True, etfs=[], baselines=BASELINES)
        model = run.store.put("cache/models", ".bin", trained_model(small=not GPU))
        score = partial(score_trades.map, run, card=card, model=model)
        score(stored_days(run, 1, 10))
        for windows in STOCK_DAYS[: 1 if small else None]:
            days = stored_days(run, max(total // windows, 1), windows)
            seconds, scored = best_of(partial(score, days), repeats=1, warm_up=False)
            assert all(part.rows == windows * SIZE for part in scored.each("influence").values())
            work = f"Influence from stored trades to stored scores, stock-days of {windows:,} windows"
            yield figure(work, len(days) * windows / seconds, "windows/s")


def stored_days(run: Run, days: int, windows: int) -> dict[int, dict]:
    rng, span = np.random.default_rng(windows), Span(f"SIM/{DAY}", "test", 0, windows)
    simulated = (simulate_day(rng, DAY, windows - 1, signal=1.0) for _ in range(days))
    tapes = (sample_day(day.trades, day.quotes, 0).tape for day in simulated)
    return {day: {"tape": run.store.put_table("cache/tapes", tape), "span": span} for day, tape in enumerate(tapes)}
