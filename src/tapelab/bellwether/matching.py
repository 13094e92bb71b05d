"""Each trade's venue quote and NBBO from strictly before it, in one compiled pass over a stock-day."""

import numba
import numpy as np
import polars as pl

from tapelab.bellwether.arrays import read_only
from tapelab.bellwether.attributes import NBBO, VENUE_QUOTE, VENUES

_UNCHANGED = np.iinfo(np.int64).min  # a null side
_BEST = len(VENUES)  # the row of the book that a best-quote feed writes to
_CODES = bytes(list(VENUES).index(chr(byte) if chr(byte) in VENUES else "?") for byte in range(256))


def venue_codes(letters: pl.Series) -> np.ndarray:
    """Each letter's place in VENUES; anything else is the unknown venue."""
    byte = pl.first().cast(pl.Binary).bin.reinterpret(dtype=pl.UInt8).fill_null(0)
    return np.frombuffer(letters.to_frame().select(byte).to_series().to_numpy().tobytes().translate(_CODES), np.uint8)


def match_quotes(trades: pl.DataFrame, quotes: pl.DataFrame) -> pl.DataFrame:
    """The columns VENUE_QUOTE and NBBO, a row a trade. Both tables are in time order; 0 stands for no quote.

    A side that the trade's venue does not quote takes the national price, with size 0.
    """
    matched = np.empty((len(VENUE_QUOTE) + len(NBBO), trades.height), np.int64)
    bid, bid_size, ask, ask_size = (read_only(_filled(quotes[name])) for name in VENUE_QUOTE)
    _match(
        read_only(trades["time"].to_physical()),
        venue_codes(trades["venue"]),
        read_only(quotes["time"].to_physical()),
        np.where(quotes["best_only"].to_numpy(), np.uint8(_BEST), venue_codes(quotes["venue"])),
        read_only(quotes["firm"]),
        (bid, bid_size, ask, ask_size),
        matched,
    )
    return pl.DataFrame(dict(zip(VENUE_QUOTE + NBBO, matched, strict=True)))


def _filled(side: pl.Series) -> pl.Series:
    return side.fill_null(_UNCHANGED) if side.has_nulls() else side


@numba.njit(cache=True, nogil=True)
def _match(
    trade_time: np.ndarray,
    trade_venue: np.ndarray,
    quote_time: np.ndarray,
    quote_venue: np.ndarray,
    firm: np.ndarray,
    quoted: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    matched: np.ndarray,
) -> None:
    bids, bid_sizes, asks, ask_sizes = quoted
    book = np.zeros((_BEST + 1, 4), np.int64)
    quote = 0
    best_feed = False
    bid = bid_size = ask = ask_size = 0
    for trade in range(len(trade_time)):
        first = quote
        while quote < len(quote_time) and quote_time[quote] < trade_time[trade]:
            venue = quote_venue[quote]
            best_feed |= venue == _BEST
            crossed = venue != _BEST and bids[quote] > asks[quote] > 0 and min(bid_sizes[quote], ask_sizes[quote]) > 0
            good = firm[quote] and not crossed
            _set_side(book, venue, 0, bids[quote], bid_sizes[quote], good)
            _set_side(book, venue, 2, asks[quote], ask_sizes[quote], good)
            quote += 1
        if quote > first:  # quotes outnumber trades, so the NBBO is only worked out when a trade needs it
            bid, bid_size, ask, ask_size = _nbbo(book, _BEST if best_feed else 0, _BEST + 1)
        venue = trade_venue[trade]
        matched[0, trade] = book[venue, 0] if book[venue, 0] else bid
        matched[1, trade] = book[venue, 1]
        matched[2, trade] = book[venue, 2] if book[venue, 2] else ask
        matched[3, trade] = book[venue, 3]
        matched[4, trade] = bid
        matched[5, trade] = bid_size
        matched[6, trade] = ask
        matched[7, trade] = ask_size


@numba.njit(inline="always")
def _set_side(book: np.ndarray, venue: int, column: int, price: int, size: int, good: bool) -> None:
    if price != _UNCHANGED:
        stands = good & (price > 0) & (size > 0)
        book[venue, column] = price * stands
        book[venue, column + 1] = size * stands


@numba.njit(inline="always")
def _nbbo(book: np.ndarray, first: int, end: int) -> tuple[int, int, int, int]:
    """The best prices among these venues, each with the total size of all who quote it."""
    bid = bid_size = ask_size = 0
    ask = none = np.iinfo(np.int64).max
    for venue in range(first, end):
        bid = max(bid, book[venue, 0])
        ask = min(ask, book[venue, 2] if book[venue, 2] else none)
    for venue in range(first, end):
        bid_size += book[venue, 1] * (book[venue, 0] == bid)
        ask_size += book[venue, 3] * (book[venue, 2] == ask)
    return bid, bid_size, 0 if ask == none else ask, ask_size
