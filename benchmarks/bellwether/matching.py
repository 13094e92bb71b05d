"""Venue quotes and the NBBO for every trade: the compiled pass against Polars' as-of joins, on all cores.

python -m benchmarks.bellwether.matching [--trades 400000] [--quotes 4000000]

With TAPELAB_REAL_DATA set, it also runs on the real stock-days of `wrds-2018`.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from benchmarks.timing import best_of, show
from tapelab.bellwether.matching import NBBO, VENUE_QUOTE, match_quotes
from tapelab.readers.frames import read_frames

TARGET = 3
BEFORE = {"on": "time", "allow_exact_matches": False, "check_sortedness": False}


def random_day(trades: int, quotes: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Thirteen venues, which sometimes withdraw a side; trades are also reported to FINRA."""
    rng = np.random.default_rng(0)

    def events(count: int, venues: str) -> pl.DataFrame:
        times = pl.Series(np.sort(rng.integers(23_400 * 10**9, size=count))).cast(pl.Datetime("ns", "America/New_York"))
        return pl.DataFrame(
            {"time": times, "venue": pl.Series(list(venues)).gather(rng.integers(len(venues), size=count))}
        )

    middle = 10**6 + rng.choice([-1, 0, 1], quotes, p=[0.01, 0.98, 0.01]).cumsum()
    (behind_bid, behind_ask), (bid_size, ask_size) = (
        rng.integers(1, 4, (2, quotes)),
        100 * rng.integers(40, size=(2, quotes)),
    )
    sides = {"bid": middle - behind_bid, "bid_size": bid_size, "ask": middle + behind_ask, "ask_size": ask_size}
    return events(trades, "ABCJKMNPTVXYZDDDD"), events(quotes, "ABCJKMNPTVXYZ").with_columns(
        **sides, firm=True, best_only=False
    )


def standing(quotes: pl.DataFrame) -> pl.LazyFrame:
    """With 0 for a side that is withdrawn or bad."""
    shown = {side: pl.col("firm") & (pl.col(side) > 0) & (pl.col(f"{side}_size") > 0) for side in ("bid", "ask")}
    crossed = shown["bid"] & shown["ask"] & (pl.col("bid") > pl.col("ask"))
    return quotes.lazy().select("time", "venue", *(pl.col(name) * (shown[name[:3]] & ~crossed) for name in VENUE_QUOTE))


def with_nbbo(wide: pl.LazyFrame, venues: list[str]) -> pl.LazyFrame:
    """`wide` has each venue's quote in columns of its own."""
    prices = {side: [pl.col(f"{side}{venue}") for venue in venues] for side in ("bid", "ask")}
    best = wide.with_columns(
        national_bid=pl.max_horizontal(prices["bid"]),
        national_ask=pl.min_horizontal(pl.when(price > 0).then(price) for price in prices["ask"]),
    )
    return best.with_columns(
        pl.sum_horizontal(
            pl.col(f"{side}_size{venue}") * (pl.col(f"{side}{venue}") == pl.col(f"national_{side}")) for venue in venues
        ).alias(f"national_{side}_size")
        for side in prices
    )


def finish(joined: pl.LazyFrame) -> pl.DataFrame:
    own = [pl.when(pl.col(side) > 0).then(side).otherwise(f"national_{side}") for side in ("bid", "ask")]
    return joined.with_columns(own).select(*VENUE_QUOTE, *NBBO).fill_null(0).collect(engine="in-memory")


def forward_filled(trades: pl.DataFrame, quotes: pl.DataFrame) -> pl.DataFrame:
    """The NBBO after every quote, then two as-of joins."""
    venues, book = quotes["venue"].unique().to_list(), standing(quotes)
    wide = book.select(
        "time",
        *(
            pl.when(venue=venue).then(name).forward_fill().alias(f"{name}{venue}")
            for venue in venues
            for name in VENUE_QUOTE
        ),
    )
    own = trades.lazy().select("time", "venue").join_asof(book, by="venue", **BEFORE)
    return finish(own.join_asof(with_nbbo(wide, venues).select("time", *NBBO), **BEFORE))


def joined_by_venue(trades: pl.DataFrame, quotes: pl.DataFrame) -> pl.DataFrame:
    """An as-of join for each venue, so that the NBBO is only worked out at trades."""
    book = standing(quotes).collect()
    by_venue = book.partition_by("venue", as_dict=True, include_key=False)
    wide = trades.lazy().select("time", "venue").join_asof(book.lazy(), by="venue", **BEFORE)
    for (venue,), own in by_venue.items():
        wide = wide.join_asof(own.lazy(), suffix=venue, **BEFORE)
    return finish(with_nbbo(wide, [venue for (venue,) in by_venue]))


def compare(name: str, days: list[tuple[pl.DataFrame, pl.DataFrame]]) -> None:
    ours, expected = best_of(lambda: [match_quotes(*day) for day in days], repeats=5)
    trades, quotes = (sum(table.height for table in tables) for tables in zip(*days, strict=True))
    for peer, method in {"two as-of joins": forward_filled, "an as-of join a venue": joined_by_venue}.items():
        theirs, found = best_of(lambda method=method: [method(*day) for day in days])
        assert_frame_equal(pl.concat(found), pl.concat(expected))
        show(f"Quote matching, {name}: {trades:,} trades, {quotes:,} quotes", ours, f"Polars, {peer}", theirs, TARGET)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trades", type=int, default=400_000)
    parser.add_argument("--quotes", type=int, default=4_000_000)
    options = parser.parse_args()
    compare("random", [random_day(options.trades, options.quotes)])
    if real_data := os.environ.get("TAPELAB_REAL_DATA"):
        folder = Path(real_data, "equities/wrds-2018")
        trades, quotes = (read_frames(kind, folder / f"{kind}.csv.gz").parts for kind in ("trades", "quotes"))
        compare("real", [(trades[name], quotes[name]) for name in trades])


if __name__ == "__main__":
    main()
