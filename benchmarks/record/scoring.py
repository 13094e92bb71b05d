"""A day's scoring after 1,000 recorded days, against the same after 10.

The earlier days go into the store a day at a time, as a schedule would have left them. For extrema, on one contract
that never rolls, and for chain they are real scorings. For bellwether they are one stock-day's calls, padded to
10,000 rows and repeated. One more scoring fills the cache with the daily sums and a checkpoint, as a schedule's would
have. In a new process one day is then scored untimed, and five more are measured: the median time, the peak memory
and the disk added.
"""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import tapelab
from benchmarks.rows import Row, share
from benchmarks.timing import in_own_process
from tapelab.record.book import Record, Scoring, find_record
from tapelab.schemas.records import Predictions, Recorded
from tapelab.store.files import Store

MEASURED, ROWS_A_DAY = 5, 10_000
Options = dict[str, Any]
Market = tuple[Options, list[date], Callable[[list[date]], Options]]  # to train; the days after; to score some of them


def bellwether(folder: Path, days: int) -> Market:
    inputs = tapelab.simulate("bellwether", out=folder, symbols=1, days=13 + MEASURED, windows=14)
    every = tapelab.read("trades", inputs["trades"])["time"].dt.date().unique().sort().to_list()
    scored = [every[10]] * (days - 10 - MEASURED - 2) + every[11:]
    training = inputs | {"end": every[9], "window_sizes": [289]}
    return training, scored, lambda some: inputs | {"start": some[0], "end": some[-1]}


def extrema(folder: Path, days: int) -> Market:
    rng, price, every = np.random.default_rng(0), 40_000, np.busday_offset("2020-01-06", np.arange(days))
    folder.mkdir()
    for day in every:
        prices = price + rng.choice([-1, 0, 1], 20_000).cumsum()
        times = day + np.sort(rng.integers(14 * 3_600_000, 20 * 3_600_000, len(prices))).astype("m8[ms]")
        table = pl.DataFrame({"time": times, "price": prices / 4, "size": rng.integers(1, 9, len(prices))})
        table.write_parquet(folder / f"{day}.parquet")
        price = prices[-1]

    def of(some: list[date]) -> Options:
        return {"ticks": [folder / f"{day}.parquet" for day in some], "timezone": "UTC", "instrument": "ES"}

    return of(every[:10].tolist()) | {"crossing": False}, every[10:].tolist(), of


def chain(folder: Path, days: int) -> Market:
    inputs = tapelab.simulate("chain", out=folder, days=days + 91, transactions_per_day=50)
    every = tapelab.read("prices", inputs["prices"])["date"].to_list()
    return inputs | {"end": every[99]}, every[100:-1], lambda some: inputs | {"start": some[0], "end": some[-1]}


def rows(small: bool) -> Iterator[Row]:
    few, many = (2, 4) if small else (10, 1000)
    for study, write in {"bellwether": bellwether, "extrema": extrema, "chain": chain}.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            training, days, of = write(folder / "input", 10 + many + MEASURED + 2)
            model = tapelab.run(study, **training, out=folder / "model", store=str(folder / "first")).folder
            measured = []
            for count in (many, few):
                earlier, store = str(folder / f"at-once-{count}"), str(folder / f"daily-{count}")
                tapelab.score(study, **of(days[many - count : many]), model=model, out=folder / "out", store=earlier)
                _copy_day_by_day(find_record(Store(earlier), study), Store(store), count)
                daily = [of([day]) | {"model": model, "store": store} for day in days[many : many + MEASURED + 2]]
                tapelab.score(study, **daily.pop(0), out=folder / "out")
                _, memory, (seconds, disk) = in_own_process(_score_each, study, daily, folder / "out")
                measured.append({"time": (seconds, "s"), "memory": (memory, "MB"), "added disk": (disk, "kB")})
            for what, (amount, unit) in measured[0].items():
                work = f"{study}, a day's scoring after {many:,} recorded days: {what}"
                yield share(work, amount, f"after {few}", measured[1][what][0], unit, 1.3)


def _copy_day_by_day(source: Record, store: Store, count: int) -> None:
    target, every = Record(store, source.study, source.market, source.simulated), source.rows()
    ((model, standard),) = source.history.standards.items()
    stamps = [name for name in Recorded.dtypes() if name not in Predictions.dtypes()]
    days = source.days()
    if source.study == "bellwether":
        others = pl.DataFrame({"series": [f"S{number}" for number in range(ROWS_A_DAY // len(every))]})
        every = every.drop("series").join(others, how="cross").select(every.columns)
        days = [days[0] + timedelta(100 + later) for later in range(count)]
    for day in days:
        said = (every.with_columns(day=day) if source.study == "bellwether" else every.filter(day=day)).drop(stamps)
        kept = {name: one.model_copy(deep=True) for name, one in source.history.kept.items() if one.day == day}
        for one in kept.values():
            one.files = {
                name: store.put("cache/copied", ".parquet", source.store.read(ref), ref.rows)
                for name, ref in one.files.items()
            }
        covered = pl.DataFrame({"series": said["series"].unique() if len(said) else [""]}).with_columns(day=day)
        target.add(Scoring(model, "no-signal", standard, covered, said, kept=kept))


def _score_each(study: str, days: list[Options], out: Path) -> tuple[float, float]:
    seconds, sizes = [], []
    for options in days:
        started = time.perf_counter()
        tapelab.score(study, **options, out=out)
        seconds.append(time.perf_counter() - started)
        sizes.append(sum(path.stat().st_size for path in Path(options["store"]).rglob("*") if path.is_file()))
    return statistics.median(seconds[1:]), (sizes[-1] - sizes[0]) / MEASURED / 1000
