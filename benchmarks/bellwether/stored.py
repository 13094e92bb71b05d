"""The influence step from stored windows to stored scores: reading Parquet, scoring, checking and writing."""

import argparse
import tempfile
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.bellwether.influence import GPU, trained_model
from benchmarks.timing import best_of
from tapelab.bellwether.market import simulate_day
from tapelab.bellwether.params import Params
from tapelab.bellwether.sample import sample_day
from tapelab.bellwether.windows import cut_windows
from tapelab.tasks.bellwether_learning import score_trades
from tapelab.tasks.run import Run


def stored_days(run: Run, days: int, windows: int) -> dict[int, dict]:
    rng = np.random.default_rng(windows)
    simulated = (simulate_day(rng, date(2018, 1, 2), windows - 1, signal=1.0) for _ in range(days))
    cuts = (cut_windows(sample_day(day.trades, day.quotes, 0).tape, 289, etf=False) for day in simulated)
    return {day: {"windows": run.store.put_table("cache/windows", cut.windows)} for day, cut in enumerate(cuts)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=24_000 if GPU else 4_000)
    total = parser.parse_args().windows
    with tempfile.TemporaryDirectory() as folder:
        run = Run("bellwether", Params(trades="none", out=Path(folder, "out"), store=f"{folder}/store"))
        score = partial(score_trades.map, run, model=run.store.put("cache/models", ".bin", trained_model()))
        score(stored_days(run, 1, 10))
        for windows in (60, 400, 2_000):  # the paper's mean stock-day, BAC's, and a busy ETF's
            days = stored_days(run, max(total // windows, 1), windows)
            seconds, _ = best_of(partial(score, days), repeats=1, warm_up=False)
            rate = len(days) * windows / seconds
            print(f"Stock-days of {windows:,} windows: {rate:,.0f} windows ({289 * rate:,.0f} trades) a second")


if __name__ == "__main__":
    main()
