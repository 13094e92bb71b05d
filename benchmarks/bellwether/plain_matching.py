"""From files to each trade's NBBO in plain Polars, all in memory. It gives only the two prices, and stores nothing."""

from pathlib import Path

import polars as pl
from isal import igzip

TAQ_TRADES = {"Trade Volume": pl.Int32, "Trade Price": pl.Float64}
TAQ_QUOTES = {"Bid_Price": pl.Float64, "Bid_Size": pl.Int32, "Offer_Price": pl.Float64, "Offer_Size": pl.Int32}
NAMES = {"Time": "time", "Exchange": "venue", "Symbol": "symbol", "Bid_Price": "bid", "Offer_Price": "ask"}


def read_taq(path: Path, values: dict[str, type[pl.DataType]]) -> pl.DataFrame:
    """ISA-L inflates several times faster than Polars does."""
    types = {"Time": pl.Int64, "Exchange": pl.Categorical, "Symbol": pl.Categorical} | values
    options = {"separator": "|", "comment_prefix": "END", "quote_char": None}
    with igzip.open(path) as file:
        table = pl.read_csv(file.read(), columns=list(types), schema_overrides=types, **options)
    return table.rename(NAMES, strict=False)


def match(trades: pl.DataFrame, quotes: pl.DataFrame, min_trades: int) -> pl.DataFrame:
    """For one day: an as-of join for each symbol and venue. Quotes with no venue are the market's best."""
    busy = trades.filter(pl.len().over("symbol") >= min_trades).partition_by("symbol", as_dict=True)
    quotes = quotes.filter(pl.col("symbol").is_in([symbol for (symbol,) in busy]))
    books, matched = quotes.partition_by("symbol", as_dict=True), []
    for symbol in (symbol for symbol in busy if symbol in books):
        tape, book = busy[symbol], books[symbol]
        for number, venue in enumerate(book.partition_by("venue") if "venue" in book else [book]):
            prices = venue.select("time", pl.col("bid", "ask").name.suffix(f"_{number}"))
            tape = tape.join_asof(prices, on="time", allow_exact_matches=False, check_sortedness=False)
        best = {"bid": pl.max_horizontal("^bid_\\d+$"), "ask": pl.min_horizontal("^ask_\\d+$")}
        matched.append(tape.select("symbol", "time", **best))
    return pl.concat(matched)


def match_files(trades: list[Path], quotes: list[Path], min_trades: int) -> pl.DataFrame:
    """A pair of files for each day, as Daily TAQ or Parquet."""
    days = []
    for traded, quoted in zip(trades, quotes, strict=True):
        if traded.suffix == ".parquet":
            days.append(match(pl.read_parquet(traded), pl.read_parquet(quoted), min_trades))
        else:
            days.append(match(read_taq(traded, TAQ_TRADES), read_taq(quoted, TAQ_QUOTES), min_trades))
    return pl.concat(days)
