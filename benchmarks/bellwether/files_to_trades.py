"""From a day's files to stored, matched trades, against a plain Polars script that gives only the NBBO's two prices.

The day has the real shape (see market_day.py), with 400 symbols and with 8,000. With TAPELAB_REAL_DATA set, the Parquet
files of `taq-2007` are matched too. Each program runs in a process of its own: a warm-up on a small day, and then the
best of two runs. tapelab starts each from an empty store, without Prefect, and its time includes the files' digests.
"""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl

from benchmarks.bellwether.market_day import QUOTES_A_TRADE, write_day
from benchmarks.bellwether.plain_matching import match_files
from benchmarks.rows import Row, figure, share, speed_up
from benchmarks.timing import best_of, in_own_process

PEER, PAPER_TRADES, REPEATS = "A plain Polars script", 33 * 10**9, 2
LEAST_AGREEMENT = 0.98  # of the best bids; the script knows nothing of quotes that are not firm


class Files(NamedTuple):
    trades: list[Path]
    quotes: list[Path]
    min_trades: int = 4_000


class Measured(NamedTuple):
    seconds: float
    store_megabytes: float
    bids: pl.DataFrame  # symbol, time and bid, for a few of the stock-days


def with_tapelab(files: Files, warm_up: Files, store_quotes: bool = False) -> Measured:
    from tapelab.bellwether.params import Params
    from tapelab.engine.arguments import load
    from tapelab.engine.run import Run
    from tapelab.flows.bellwether.sample import draw_sample
    from tapelab.flows.reading import read
    from tapelab.schemas.inputs import EquityQuotes

    def once(files: Files) -> Measured:
        with tempfile.TemporaryDirectory() as folder:
            params = Params(**files._asdict(), out=Path(folder, "out"), store=f"{folder}/store")
            with Run("bellwether", params).going() as run:
                seconds, sample = best_of(lambda: draw_sample(run, params, []), repeats=1, warm_up=False)
                if store_quotes:
                    read(run, EquityQuotes, params.quotes, params)
                bid = pl.col("national_bid") / pl.col("price_units")
                bids = pl.concat(
                    load(sample.tapes[name]).select("time", bid=bid, symbol=pl.lit(name.partition("/")[0]))
                    for name in list(sample.tapes)[:5]
                )
            stored = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
        return Measured(seconds, stored / 2**20, bids)

    once(warm_up)
    return min((once(files) for _ in range(1 if store_quotes else REPEATS)), key=lambda one: one.seconds)


def with_polars(files: Files, warm_up: Files, symbols: list[str]) -> Measured:
    match_files(*warm_up)
    seconds, matched = best_of(lambda: match_files(*files), REPEATS, warm_up=False)
    return Measured(seconds, 0, matched.cast({"symbol": pl.String}).filter(pl.col("symbol").is_in(symbols)))


def side_by_side(files: Files, warm_up: Files) -> tuple[Measured, float, Measured]:
    """tapelab's run, its peak memory in MB, and the script's run, which must find the same bids."""
    _, megabytes, ours = in_own_process(with_tapelab, files, warm_up)
    _, _, theirs = in_own_process(with_polars, files, warm_up, ours.bids["symbol"].unique().to_list())
    as_written = pl.col("time").cast(theirs.bids["time"].dtype)
    if theirs.bids["time"].dtype == pl.Int64:
        as_written = pl.col("time").dt.strftime("%H%M%S%9f").cast(pl.Int64)
    both = ours.bids.with_columns(as_written).join(theirs.bids.unique(["symbol", "time"]), ["symbol", "time"], "left")
    assert ((both["bid"] - both["bid_right"].fill_null(0)).abs() < 1e-6).mean() > LEAST_AGREEMENT
    return ours, megabytes, theirs


def rows(small: bool) -> Iterator[Row]:
    trades, scale = (10_000, 100) if small else (1_000_000, 1)
    with tempfile.TemporaryDirectory() as folder:

        def day(trades: int, symbols: int, min_trades: int) -> Files:
            traded, quoted = write_day(Path(folder, f"{trades}-{symbols}"), trades, symbols)
            return Files([traded], [quoted], min_trades)

        warm_up, usual = day(6_000, 5, 100), day(trades, 400 // scale, 4_000 // scale)
        work = f"From gzipped TAQ to matched trades: {trades:,} trades, {QUOTES_A_TRADE * trades:,} quotes"
        ours, megabytes, theirs = side_by_side(usual, warm_up)
        yield speed_up(f"{work}, {400 // scale} symbols", ours.seconds, PEER, theirs.seconds, at_least=3)
        yield figure("Its peak memory", megabytes, "MB", under=1_500)
        if small:
            return
        whole = in_own_process(with_tapelab, usual, warm_up, True)[2].store_megabytes
        yield share("Its store", ours.store_megabytes, "The same with the quotes stored", whole, "MB", at_most=0.25)
        many, _, theirs = side_by_side(day(trades, 8_000, 4_000), warm_up)
        yield speed_up("The same with 8,000 symbols", many.seconds, PEER, theirs.seconds, at_least=3)
        yield share("The same with 8,000 symbols", many.seconds, "400 symbols", ours.seconds, "s", at_most=1.3)
        # A real day is far larger, so that nearly all of its trades are in stock-days that reach --min-trades.
        every = in_own_process(with_tapelab, usual._replace(min_trades=1), warm_up)[2].seconds
        yield figure("The same with 400 symbols, none of them left out", every, "s")
        hours = every * PAPER_TRADES / trades * len(os.sched_getaffinity(0)) / 3600
        yield figure(f"That, projected to 33 billion trades with {QUOTES_A_TRADE} quotes each", hours, "core-hours")
        if real_data := os.environ.get("TAPELAB_REAL_DATA"):
            real = Files(
                *(sorted(Path(real_data, "equities/taq-2007").glob(f"{kind}-*")) for kind in Files._fields[:2])
            )
            ours, _, theirs = side_by_side(real, warm_up)
            work = "From Parquet to matched trades: 7.7M trades and 21.6M best quotes of 2007"
            yield speed_up(work, ours.seconds, PEER, theirs.seconds, at_least=2)
