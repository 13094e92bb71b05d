"""A day of Daily TAQ in its real shape: all its columns, twenty quotes a trade, and a few busy symbols among many."""

import gzip
from itertools import islice, product
from pathlib import Path
from string import ascii_uppercase

import numpy as np
import polars as pl

DAY = "20220504"
QUOTES_A_TRADE = 20
VENUES = pl.Series(list("ABCHJKMNPTUVXYZ"))
VENUE_SHARES = np.array([1, 3, 2, 2, 4, 9, 1, 14, 13, 20, 7, 5, 3, 5, 11]) / 100
HOUR = 3600 * 10**9
SALES = pl.Series(["@   ", "@F  ", "@  I", "@F I", "@ TI", "@4 W", "@  Q"])
SALE_SHARES = [0.3, 0.15, 0.37, 0.16, 0.015, 0.004, 0.001]
UNUSED_IN_QUOTES = (
    "Retail_Interest_Indicator Short_Sale_Restriction_Indicator LULD_BBO_Indicator SIP_Generated_Message_Identifier "
    "National_BBO_LULD_Indicator"
)


def write_day(folder: Path, trades: int, symbols: int) -> tuple[Path, Path]:
    """The gzipped files of trades and of quotes. A symbol's activity is inversely proportional to its rank."""
    rng = np.random.default_rng(symbols)
    activity = rng.permutation(1 / np.arange(5, symbols + 5))
    counts = np.maximum(activity / activity.sum() * trades, 1).astype(int)
    names = pl.Series(["".join(letters) for letters in islice(product(ascii_uppercase, repeat=3), symbols)])
    paths = folder / f"EQY_US_ALL_TRADE_{DAY}.gz", folder / f"SPLITS_US_ALL_BBO_A_{DAY}.gz"
    folder.mkdir(parents=True, exist_ok=True)
    with gzip.open(paths[0], "wb", 4) as trade_file, gzip.open(paths[1], "wb", 4) as quote_file:
        files, widths = (trade_file, quote_file), []
        for batch in np.split(np.arange(symbols), np.flatnonzero(np.diff(counts.cumsum() // 50_000)) + 1):
            tables = _tables(rng, names.gather(batch), counts[batch])
            for file, table in zip(files, tables, strict=True):
                file.write(table.write_csv(separator="|", include_header=not widths, quote_style="never").encode())
            widths = [table.width for table in tables]
        for file, rows, width in zip(files, (counts.sum(), counts.sum() * QUOTES_A_TRADE), widths, strict=True):
            file.write(f"END|{DAY}|{rows}{'|' * (width - 3)}\n".encode())
    return paths


def _clock(nanoseconds: np.ndarray) -> pl.Series:
    minutes, rest = np.divmod(nanoseconds, 60 * 10**9)
    return pl.Series((minutes // 60 * 100 + minutes % 60) * 10**11 + rest).cast(pl.String).str.zfill(15)


def _tables(rng: np.random.Generator, names: pl.Series, trades: np.ndarray) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Several symbols' trades and quotes. A few lie outside the hours, and a few quotes are withdrawn or not firm."""
    symbol = np.repeat(np.arange(len(names)), trades * QUOTES_A_TRADE)
    count = len(symbol)
    hours = np.where(rng.random(count) < 0.03, rng.uniform(4, 20, count), 9.5 + 6.5 * rng.beta(0.7, 0.7, count))
    times = np.sort(symbol * 24 * HOUR + (hours * HOUR).astype(np.int64)) % (24 * HOUR)
    walk = np.abs((rng.integers(-1, 2, count) * (rng.random(count) < 0.01)).cumsum())
    cents = (rng.lognormal(8.3, 0.8, len(names)) + 500).astype(int)[symbol] + walk
    withdrawn = rng.random(count) < 0.005
    venue = rng.choice(len(VENUES), count, p=VENUE_SHARES)
    quotes = {"Time": _clock(times), "Exchange": VENUES.gather(venue), "Symbol": names.gather(symbol)}
    for side, sign in (("Bid", -1), ("Offer", 1)):
        quotes[f"{side}_Price"] = pl.Series((cents + sign * rng.geometric(0.45, count)) * ~withdrawn / 100)
        quotes[f"{side}_Size"] = pl.Series(rng.zipf(2, count).clip(max=999) * ~withdrawn)
    quoted = pl.DataFrame(quotes).with_columns(
        Quote_Condition=pl.Series(["R", "C"]).gather((rng.random(count) < 0.001).astype(int)),
        Sequence_Number=times // 700_000 + np.arange(count),
        National_BBO_Ind=pl.Series(list("AAAGOU")).gather(rng.integers(6, size=count)),
        **dict.fromkeys(["FINRA_BBO_Indicator", "FINRA_ADF_MPID_Indicator", "Quote_Cancel_Correction"]),
        Source_Of_Quote=pl.lit("C"),
        **dict.fromkeys(UNUSED_IN_QUOTES.split(), pl.lit(" ")),
        Participant_Timestamp=_clock(times - rng.integers(20_000, 900_000, count)),
        **dict.fromkeys(["FINRA_ADF_Timestamp", "FINRA_ADF_Market_Participant_Quote_Indicator"]),
        Security_Status_Indicator=None,
    )

    after = np.arange(0, count, QUOTES_A_TRADE) + rng.integers(QUOTES_A_TRADE, size=trades.sum())
    reported = rng.random(len(after)) < 0.3  # to FINRA, often at a fraction of a cent
    traded = {
        "Time": _clock(times[after] + 500),
        "Exchange": VENUES.gather(venue[after]).scatter(np.flatnonzero(reported), "D"),
        "Symbol": names.gather(symbol[after]),
        "Sale Condition": SALES.gather(rng.choice(len(SALES), len(after), p=SALE_SHARES)),
        "Trade Volume": rng.lognormal(3.7, 1.6, len(after)).astype(int) + 1,
        "Trade Price": (100 * cents[after] + rng.choice([-100, 100], len(after)) + 13 * reported) / 10_000,
        "Trade Stop Stock Indicator": "N",
        "Trade Correction Indicator": "00",
        "Sequence Number": times[after] // 9_000_000 + np.arange(len(after)),
        "Trade Id": after,
        "Source of Trade": "C",
        "Trade Reporting Facility": None,
        "Participant Timestamp": _clock(times[after] - 250_000),
        "Trade Reporting Facility TRF Timestamp": None,
        "Trade Through Exempt Indicator": 0,
    }
    return pl.DataFrame(traded), quoted
