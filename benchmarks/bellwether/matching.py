"""Venue quotes and the NBBO for every trade: the compiled pass against Polars' as-of joins, on all cores.

The best of 5 calls against the best of 2, each after a warm-up call; the tables must be equal. With TAPELAB_REAL_DATA
set, the real stock-days of `wrds-2018` are matched too.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from benchmarks.rows import Row, speed_up
from benchmarks.timing import best_of
from tapelab.bellwether.attributes import NBBO, VENUE_QUOTE
from tapelab.bellwether.matching import match_quotes
from tapelab.readers.frames import read_frames

TARGET, UNITS = 3, 10**6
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
    sides = {name: values / (1 if "size" in name else 10**4) for name, values in sides.items()}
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


def compare(name: str, days: list[tuple[pl.DataFrame, pl.DataFrame]]) -> Row:
    """Against the faster of the two ways."""
    ours, expected = best_of(lambda: [match_quotes(*day, UNITS).before for day in days], repeats=5)
    peers = {}
    for peer, method in {"two as-of joins": forward_filled, "an as-of join a venue": joined_by_venue}.items():
        peers[peer], found = best_of(lambda method=method: [method(*day) for day in days], repeats=2)
        in_units = pl.concat(found).with_columns((pl.col("^.*(bid|ask)$") * UNITS).round().cast(pl.Int64))
        assert_frame_equal(in_units, pl.concat(expected))
    trades, quotes = (sum(table.height for table in tables) for tables in zip(*days, strict=True))
    work, peer = f"Quote matching, {trades:,} {name} trades and {quotes:,} quotes", min(peers, key=peers.get)
    return speed_up(work, ours, f"Polars, {peer}", peers[peer], at_least=TARGET)


def rows(small: bool) -> Iterator[Row]:
    trades = 4_000 if small else 200_000
    yield compare("random", [random_day(trades, 10 * trades)])
    if not small and (real_data := os.environ.get("TAPELAB_REAL_DATA")):
        folder = Path(real_data, "equities/wrds-2018")
        traded, quoted = (read_frames(kind, folder / f"{kind}.csv.gz").parts for kind in ("trades", "quotes"))
        yield compare("real", [(traded[name], quoted[name]) for name in traded])
