"""Daily TAQ quotes read into the store as a flow reads them (digest, every check, a validated file a stock-day),
against Polars merely scanning them into Parquet. Each side runs once, in a fresh process, with the files in the page
cache; then each stock-day's count of quotes and sum of bids must agree."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from isal import igzip

from benchmarks.rows import Row, figure, share
from benchmarks.timing import in_own_process
from tapelab.engine.promises import reference
from tapelab.engine.run import Run
from tapelab.flows.reading import read
from tapelab.params import RunParams
from tapelab.schemas.inputs import EquityQuotes
from tapelab.store.files import Store
from tapelab.store.refs import Ref

TYPICAL_STOCK_DAY, LARGEST_STOCK_DAY, SMALL_STOCK_DAY = 40_000, 1_000_000, 300  # quotes
DAYS = range(20240108, 20240113)


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def rows(small: bool) -> Iterator[Row]:
    yield from _one_large_file(50_000 if small else 20_000_000)
    yield from _small_stock_days(10 if small else 1000)


def _one_large_file(quotes: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as whole, tempfile.TemporaryDirectory() as tenth:
        write_quotes(Path(whole), "A", DAYS[0], _market(quotes))
        write_quotes(Path(tenth), "A", DAYS[0], _market(quotes // 10))
        ours, theirs = _both(Path(whole), by_stock_day=False)
        fewer, _ = _tapelab(Path(tenth))
    work = f"Read {quotes:,} gzipped quotes"
    yield share(work, ours.seconds, "Polars, scan to one Parquet file", theirs.seconds, "s", 1.5)
    yield figure(f"{work}: peak memory", ours.megabytes, "MB", under=1500)
    yield share(f"{work}: peak memory", ours.megabytes, "a tenth of the quotes", fewer.megabytes, "MB", 1)


def _small_stock_days(stocks: int) -> Iterator[Row]:
    ours, theirs = _daily_files(stocks, files_a_day=1)
    fewer, _ = _daily_files(stocks // 10, files_a_day=1)
    work, peer = f"Read {stocks * len(DAYS):,} small stock-days in {len(DAYS)} files", "Polars, a Parquet file for each"
    yield share(work, ours.seconds, peer, theirs.seconds, "s", 1.5)._replace(target="")
    yield share(work, ours.seconds, "a tenth of the stock-days", fewer.seconds, "s", 11)
    yield share(f"{work}: peak memory", ours.megabytes, "a tenth of the stock-days", fewer.megabytes, "MB", 1.3)
    ours, theirs = _daily_files(stocks // 5, files_a_day=stocks // 5)
    work = f"Read {stocks // 5 * len(DAYS):,} small stock-days, each in its own file"
    yield share(work, ours.seconds, peer, theirs.seconds, "s", 1.5)._replace(target="")


def _daily_files(stocks: int, files_a_day: int) -> tuple[Cost, Cost]:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for day in DAYS:
            quotes = stock_day(rng, "", SMALL_STOCK_DAY)
            for file in range(files_a_day):
                symbols = [f"A{stock:05}" for stock in range(file, stocks, files_a_day)]
                write_quotes(Path(folder), symbols[0], day, (quotes.with_columns(Symbol=pl.lit(s)) for s in symbols))
        return _both(Path(folder), by_stock_day=True)


def stock_day(rng: np.random.Generator, symbol: str, rows: int) -> pl.DataFrame:
    seconds, nanos = np.divmod(np.sort(rng.integers(34_200 * 10**9, 57_600 * 10**9, rows)), 10**9)
    clock = (seconds // 3600 * 10_000 + seconds // 60 % 60 * 100 + seconds % 60) * 10**9 + nanos
    cents = rng.integers(2000, 40_000) + rng.integers(-1, 2, rows).cumsum() // 8

    def letters(choices: str) -> pl.Series:
        return pl.Series(list(choices)).gather(rng.integers(0, len(choices), rows))

    return pl.DataFrame(
        {
            "Time": pl.Series(clock).cast(pl.String).str.zfill(15),
            "Exchange": letters("ABCHJKMNPTUVXYZ"),
            "Symbol": symbol,
            "Bid_Price": (cents - rng.integers(1, 6, rows)) / 100,
            "Bid_Size": rng.geometric(0.3, rows),
            "Offer_Price": (cents + rng.integers(1, 6, rows)) / 100,
            "Offer_Size": rng.geometric(0.3, rows),
            "Quote_Condition": letters("R" * 60 + "YL"),
            "Sequence_Number": rng.integers(1, 90, rows).cumsum(),
            "National_BBO_Ind": letters("AAAGO"),
            "FINRA_BBO_Indicator": None,
            "FINRA_ADF_MPID_Indicator": None,
            "Quote_Cancel_Correction": None,
            "Source_Of_Quote": "C",
            "Retail_Interest_Indicator": letters("    AB"),
            "Short_Sale_Restriction_Indicator": 0,
            "LULD_BBO_Indicator": None,
            "SIP_Generated_Message_Identifier": None,
            "National_BBO_LULD_Indicator": None,
            "Participant_Timestamp": pl.Series(clock - nanos // 4000).cast(pl.String).str.zfill(15),
            "FINRA_ADF_Timestamp": None,
            "FINRA_ADF_Market_Participant_Quote_Indicator": None,
            "Security_Status_Indicator": " ",
        }
    )


def _market(quotes: int) -> Iterator[pl.DataFrame]:
    """A few busy stocks and many quiet ones. The first is the busiest in a file of any size."""
    rng, stock = np.random.default_rng(0), 0
    while quotes:
        size = int(rng.lognormal(np.log(TYPICAL_STOCK_DAY), 1.4)) + 1 if stock else LARGEST_STOCK_DAY
        size = min(size, LARGEST_STOCK_DAY, quotes)
        yield stock_day(rng, f"A{stock:05}", size)
        quotes, stock = quotes - size, stock + 1


def write_quotes(folder: Path, split: str, day: int, stock_days: Iterable[pl.DataFrame]) -> None:
    written = 0
    with igzip.open(folder / f"SPLITS_US_ALL_BBO_{split}_{day}.gz", "wb", compresslevel=1) as file:
        for quotes in stock_days:
            file.write(quotes.write_csv(separator="|", include_header=not written).encode())
            written += quotes.height
        file.write(f"END|{day}|{written}{'|' * 20}\n".encode())


def with_tapelab(folder: Path) -> dict[str, Ref]:
    params = RunParams(out=folder / "out", store=str(folder / "store"))
    with Run("bellwether", params).going() as run:
        parts = read(run, EquityQuotes, [f"{folder}/*.gz"], params).parts
        return {name: reference(part) for name, part in parts.items()}


def with_polars(folder: Path, by_stock_day: bool) -> None:
    # The END line would break Polars' type inference, so it is told to take it for a comment.
    quotes = pl.scan_csv(
        folder / "*.gz", separator="|", comment_prefix="END", include_file_paths="day" if by_stock_day else None
    )
    if by_stock_day:
        dated = quotes.with_columns(pl.col("day").str.slice(-len("20240102.gz"), 8))
        dated.sink_parquet(pl.PartitionBy(folder / "polars", key=["Symbol", "day"], include_key=True), mkdir=True)
    else:
        quotes.sink_parquet(folder / "polars/quotes.parquet", mkdir=True)


def _tapelab(folder: Path) -> tuple[Cost, dict[str, Ref]]:
    seconds, megabytes, parts = in_own_process(with_tapelab, folder)
    return Cost(seconds, megabytes), parts


def _both(folder: Path, by_stock_day: bool) -> tuple[Cost, Cost]:
    cost, parts = _tapelab(folder)
    seconds, megabytes, _ = in_own_process(with_polars, folder, by_stock_day)
    store = Store(str(folder / "store"))
    bids = ((name, pl.read_parquet(store.read(ref), columns=["bid"])["bid"]) for name, ref in parts.items())
    ours = {(name.replace("-", ""), len(bid), (bid * 100).round().sum()) for name, bid in bids}
    name = pl.format("{}/{}", "Symbol", pl.col("day") if by_stock_day else pl.lit(DAYS[0]))
    bid = (pl.col("Bid_Price") * 100).round().cast(pl.Int64)
    theirs = pl.scan_parquet(folder / "polars/**/*.parquet").group_by(name).agg(pl.len(), bid.sum()).collect()
    assert ours == set(theirs.rows())
    return cost, Cost(seconds, megabytes)
