"""Each trade's venue quote and NBBO from strictly before it, in one compiled pass over a stock-day's quotes."""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
import polars as pl

from tapelab.bellwether.arrays import read_only
from tapelab.bellwether.attributes import NBBO, VENUE_QUOTE

_NEVER = np.iinfo(np.int64).max
_DEAREST = 1e18  # units; an absurd price is capped, as a trade's is


class Matched(NamedTuple):
    before: pl.DataFrame  # the columns VENUE_QUOTE and NBBO, a row a trade; 0 stands for no quote
    later_midpoints: np.ndarray  # delays × trades; NaN where the NBBO then lacks a side or is crossed
    one_venue: bool  # all of the quotes are one venue's own, so their best is no NBBO


def match_quotes(trades: pl.DataFrame, quotes: pl.DataFrame, units: int, delays: Sequence[int] = ()) -> Matched:
    """Both tables are in time order. Prices come out in `units` to the currency, and `delays` are in nanoseconds.

    A side that the trade's venue does not quote takes the national price, with size 0.
    """
    best_only, quote_venues = quotes["best_only"], quotes["venue"].cast(pl.Categorical)
    venues = (quote_venues[:0] if best_only.all() else quote_venues.unique()).sort()
    # The book has a row for each venue that quotes, one for a feed of the best quote, and one that stays empty.
    best_row, empty_row = len(venues), len(venues) + 1
    quote_rows = _places(quote_venues, venues, best_row)
    if best_only.any():
        quote_rows[best_only.to_numpy()] = best_row
    prices, sizes = np.empty((4, trades.height), np.int64), np.empty((4, trades.height))
    later = np.empty((len(delays), trades.height))
    bid, bid_size, ask, ask_size = (read_only(quotes[name]) for name in VENUE_QUOTE)
    _match(
        (read_only(trades["time"].to_physical()), _places(trades["venue"], venues, empty_row)),
        (read_only(quotes["time"].to_physical()), quote_rows, read_only(quotes["firm"]), bid, bid_size, ask, ask_size),
        np.array([0, *delays], np.int64),
        float(units),
        best_row,
        (prices, sizes, later),
    )
    columns = (column for side in zip(prices, sizes, strict=True) for column in side)
    before = pl.DataFrame(dict(zip(VENUE_QUOTE + NBBO, columns, strict=True)))
    return Matched(before, later, len(venues) == 1 and not best_only.any())


def _places(names: pl.Series, known: pl.Series, otherwise: int) -> np.ndarray:
    """The place of each name among those known."""
    if known.is_empty():
        return np.full(len(names), otherwise, np.uint32)
    codes, known_codes = (one.cast(pl.Categorical).to_physical().to_numpy() for one in (names, known))
    places = np.full(max(codes.max(initial=0), known_codes.max()) + 1, otherwise, np.uint32)
    places[known_codes] = np.arange(len(known))
    return places.take(codes)


@numba.njit(cache=True, nogil=True)
def _match(
    trades: tuple[np.ndarray, ...],
    quotes: tuple[np.ndarray, ...],
    delays: np.ndarray,
    units: float,
    best_row: int,
    results: tuple[np.ndarray, ...],
) -> None:
    """Replays the quotes, and stops whenever a trade's time, or that time plus a delay, has come.

    A side whose price is NaN is unchanged. Prices in the book are whole numbers of units, held as floats.
    """
    trade_time, trade_row = trades
    quote_time, quote_row, firm, bids, bid_sizes, asks, ask_sizes = quotes
    prices, sizes, later = results
    book = np.zeros((best_row + 2, 4))
    waiting = np.zeros(len(delays), np.int64)  # for each delay, the first trade that has no answer yet
    due = np.full(len(delays), _NEVER) if len(trade_time) == 0 else trade_time[0] + delays
    quote, first_row, moment = 0, 0, due[0]
    while moment < _NEVER:
        while quote < len(quote_time) and quote_time[quote] < moment:
            row = quote_row[quote]
            bid, ask = np.rint(bids[quote] * units), np.rint(asks[quote] * units)
            crossed = (row != best_row) & (bid > ask) & (ask > 0) & (bid_sizes[quote] > 0) & (ask_sizes[quote] > 0)
            first_row = best_row if row == best_row else first_row  # a feed of the best quote replaces the venues'
            _set_side(book, row, 0, bid, bid_sizes[quote], firm[quote] & ~crossed)
            _set_side(book, row, 2, ask, ask_sizes[quote], firm[quote] & ~crossed)
            quote += 1
        until = quote_time[quote] if quote < len(quote_time) else _NEVER - 1
        bid, ask = _best_prices(book, first_row, best_row + 1)
        if due[0] <= until:
            bid_size, ask_size = _sizes_at(book, first_row, best_row + 1, bid, ask)
            while waiting[0] < len(trade_time) and trade_time[waiting[0]] <= until:
                trade = waiting[0]
                own = trade_row[trade]
                prices[0, trade], sizes[0, trade] = book[own, 0] if book[own, 0] else bid, book[own, 1]
                prices[1, trade], sizes[1, trade] = book[own, 2] if book[own, 2] else ask, book[own, 3]
                prices[2, trade], sizes[2, trade] = bid, bid_size
                prices[3, trade], sizes[3, trade] = ask, ask_size
                waiting[0] += 1
            due[0] = trade_time[waiting[0]] if waiting[0] < len(trade_time) else _NEVER
        midpoint = (bid + ask) / 2 if 0 < bid <= ask else np.nan
        moment = due[0]
        for delay in range(1, len(delays)):
            while due[delay] <= until:
                later[delay - 1, waiting[delay]] = midpoint
                waiting[delay] += 1
                due[delay] = trade_time[waiting[delay]] + delays[delay] if waiting[delay] < len(trade_time) else _NEVER
            moment = min(moment, due[delay])


@numba.njit(inline="always")
def _set_side(book: np.ndarray, row: int, column: int, price: float, size: float, good: bool) -> None:
    if not np.isnan(price):
        stands = good & (price > 0) & (size > 0)
        book[row, column] = min(price, _DEAREST) if stands else 0.0
        book[row, column + 1] = size if stands else 0.0


@numba.njit(inline="always")
def _best_prices(book: np.ndarray, first: int, end: int) -> tuple[float, float]:
    """The highest bid and the lowest ask among these rows, or 0 where there is none."""
    bid, ask = 0.0, np.inf
    for row in range(first, end):
        bid = book[row, 0] if book[row, 0] > bid else bid
        quoted = book[row, 2] if book[row, 2] else np.inf
        ask = quoted if quoted < ask else ask
    return bid, 0.0 if ask == np.inf else ask


@numba.njit(inline="always")
def _sizes_at(book: np.ndarray, first: int, end: int, bid: float, ask: float) -> tuple[float, float]:
    """The total size of all who quote each of the two prices."""
    bid_size = ask_size = 0.0
    for row in range(first, end):
        bid_size += book[row, 1] * (book[row, 0] == bid)
        ask_size += book[row, 3] * (book[row, 2] == ask)
    return bid_size, ask_size
