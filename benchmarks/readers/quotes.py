"""Reading a gzipped Daily TAQ quote file into the store, against Polars merely scanning it into Parquet.

python -m benchmarks.readers.quotes [ROWS]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from isal import igzip

from benchmarks.timing import in_own_process, show
from tapelab.params import RunParams
from tapelab.tasks.reading import read
from tapelab.tasks.run import Run

NAME = "SPLITS_US_ALL_BBO_A_20240102.gz"
TYPICAL_STOCK_DAY, LARGEST_STOCK_DAY = 40_000, 1_000_000  # quotes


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


def write_quotes(path: Path, rows: int) -> None:
    """Sorted by symbol, with a few busy stocks and many quiet ones. The first is the busiest in a file of any size."""
    rng, written, stock = np.random.default_rng(0), 0, 0
    path.parent.mkdir()
    with igzip.open(path, "wb", compresslevel=1) as file:
        while written < rows:
            size = int(rng.lognormal(np.log(TYPICAL_STOCK_DAY), 1.4)) + 1 if stock else LARGEST_STOCK_DAY
            quotes = stock_day(rng, f"A{stock:05}", min(size, LARGEST_STOCK_DAY, rows - written))
            file.write(quotes.write_csv(separator="|", include_header=not stock).encode())
            written, stock = written + quotes.height, stock + 1
        file.write(f"END|20240102|{rows}{'|' * 20}\n".encode())


def with_tapelab(path: Path) -> int:
    """As a flow reads it: the file's digest, every check, and a validated Parquet file for each stock-day."""
    params = RunParams(out=path.parent / "out", store=str(path.parent / "store"))
    return sum(part.rows or 0 for part in read(Run("bellwether", params), "quotes", [str(path)], params).parts.values())


def with_polars(path: Path) -> None:
    # The END line would break Polars' type inference, so it is told to take it for a comment.
    pl.scan_csv(path, separator="|", comment_prefix="END").sink_parquet(path.with_suffix(".parquet"))


def main(rows: int = 20_000_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        large, small = Path(folder, "large", NAME), Path(folder, "small", NAME)
        write_quotes(large, rows)
        write_quotes(small, rows // 10)
        seconds, memory, kept = in_own_process(with_tapelab, large)
        assert kept == rows
        peer_seconds, peer_memory, _ = in_own_process(with_polars, large)
        _, small_memory, _ = in_own_process(with_tapelab, small)
    show(f"Read {rows:,} gzipped quotes", seconds, "Polars, scan to Parquet", peer_seconds, round(1 / 1.5, 2))
    print(f"Peak memory: {memory:.0f} MB; a tenth of the rows: {small_memory:.0f} MB; Polars: {peer_memory:.0f} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
