"""Effective spread, price impact, realised spread and markouts, by kind of trade and by decile of influence."""

from collections.abc import Iterator, Mapping
from functools import cache

import numba
import numpy as np
import polars as pl
from scipy.special import stdtrit

from tapelab.bellwether.attributes import HORIZONS
from tapelab.bellwether.impact.prices import BASIS_POINTS, next_mean_price, outside_quotes
from tapelab.bellwether.sides import live_at_trades, midpoints
from tapelab.bellwether.spans import Span
from tapelab.bellwether.stock_days import by_day, day_of
from tapelab.bellwether.stock_market import US_STOCKS, StockMarket
from tapelab.bellwether.traits import count_reached, level_names, trait_levels
from tapelab.markets.calendars import Calendar, Session
from tapelab.schemas.bellwether import Influence, LaterMidpoints, Tape
from tapelab.schemas.bellwether_impact import Markouts, MarkoutSums
from tapelab.schemas.table import DataFrame

SCORES = {"influence decile": "influence", "position-free decile": "position_free"}
FEWEST_STOCK_DAYS = 3  # for an interval
_KEY = ["group", "level", "seconds"]
_SUMS = ["trades", "outside_quotes", "effective_spread", "price_impact", "trades_after_window", "impact_after_window"]


def _groups(market: StockMarket) -> dict[str, tuple[str, ...]]:
    return {
        "all": ("All",),
        **{str(trait): levels for trait, levels in level_names(market.venues).items()},
        **dict.fromkeys(SCORES, tuple(str(decile) for decile in range(1, 11))),
    }


@cache
def _table_rows(market: StockMarket) -> pl.DataFrame:
    levels = [(group, level) for group, levels in _groups(market).items() for level in levels]
    return pl.DataFrame([(*level, seconds) for seconds in HORIZONS for level in levels], _KEY, orient="row")


def sum_markouts(
    tape: DataFrame[Tape],
    later_quotes: DataFrame[LaterMidpoints] | None,
    influence: DataFrame[Influence],
    span: Span,
    window_size: int,
    market: StockMarket = US_STOCKS,
) -> DataFrame[MarkoutSums]:
    """`influence` holds the span's scored trades. Deciles are within the span, so each has every stock's trades."""
    rows = slice(span.first * window_size, (span.first + span.windows) * window_size)
    levels = [np.zeros(influence.height, np.uint8), *(level[rows] for level in trait_levels(tape).values())]
    levels += [_deciles(influence[score].to_numpy()) for score in SCORES.values()]
    first_rows = np.cumsum([0, *map(len, _groups(market).values())], dtype=np.uint8)
    places = np.column_stack(levels) + first_rows[:-1]

    midpoint = midpoints(tape)
    reference = next_mean_price(tape) if later_quotes is None else midpoint
    outside, side, price = outside_quotes(tape, midpoint)[rows], tape["side"].to_numpy(), tape["price"].to_numpy()
    factor = np.where(side[rows] == 0, np.nan, 2.0 * BASIS_POINTS * side[rows] / reference[rows])
    effective = factor * (price[rows] - reference[rows])
    last, sums = slice(window_size - 1, None, window_size), []
    session = Calendar(market.calendar).session(day_of(span.stock_day))
    assert session, "a day on which the market is closed has no tape"
    for later in _later_midpoints(tape, later_quotes, reference, rows, session):
        move = later - reference[rows]
        after_window = factor * np.repeat(move[last], window_size)
        sums.append(_sum_by_level(places, outside, effective, factor * move, after_window, int(first_rows[-1])))
    table = _table_rows(market).hstack(pl.DataFrame(np.concatenate(sums), _SUMS, orient="row"))
    return MarkoutSums.typed(MarkoutSums.build(table).filter(pl.col("trades") > 0))


def pool_markouts(sums: Mapping[str, DataFrame[MarkoutSums]], market: StockMarket = US_STOCKS) -> DataFrame[Markouts]:
    """`sums` is by span, of which a stock-day may have several."""
    moments = _moments("price_impact", "trades") | _moments("impact_after_window", "trades_after_window")
    totals = MarkoutSums.build([]).with_columns(**moments)
    for names in by_day(sums):
        day = pl.concat(sums[name].with_columns(stock_day=pl.lit(name.partition(" ")[2])) for name in names)
        stock_days = day.group_by(*_KEY, "stock_day", maintain_order=True).sum().drop("stock_day")
        totals = pl.concat([totals, stock_days.with_columns(**moments)]).group_by(_KEY, maintain_order=True).sum()
    totals = _table_rows(market).join(totals, _KEY, maintain_order="left")
    impact, low, high = _mean_with_interval(totals, "price_impact", "trades")
    after, after_low, after_high = _mean_with_interval(totals, "impact_after_window", "trades_after_window")
    means = totals.with_columns(pl.col("outside_quotes", "effective_spread") / pl.col("trades"))
    realised = pl.col("effective_spread") - impact
    means = means.with_columns(price_impact=impact, impact_low=low, impact_high=high, realised_spread=realised)
    later = {"impact_after_window": after, "after_window_low": after_low, "after_window_high": after_high}
    return Markouts.build(means.with_columns(markout=-pl.col("realised_spread") / 2, **later))


def _moments(total: str, count: str) -> dict[str, pl.Expr]:
    n, y = pl.col(count).cast(pl.Float64), pl.col(total)
    return {f"{total} g": n.sign(), f"{total} nn": n * n, f"{total} ny": n * y, f"{total} yy": y * y}


def _mean_with_interval(totals: pl.DataFrame, total: str, count: str) -> tuple[pl.Series, pl.Series, pl.Series]:
    """For G stock-days with n trades and total y, the error² is G/(G − 1) Σ(y − mean·n)² / (Σn)²."""
    g, nn, ny, yy = (totals[name] for name in _moments(total, count))
    mean = totals[total] / totals[count]
    freedom = np.where(g >= FEWEST_STOCK_DAYS, g - 1, np.nan)
    error = (g / pl.Series(freedom) * (yy - 2 * mean * ny + mean**2 * nn).clip(0)).sqrt() / totals[count]
    margin = error * pl.Series(stdtrit(freedom, 0.975))
    return mean, mean - margin, mean + margin


def _deciles(scores: np.ndarray) -> np.ndarray:
    """From 0 for the lowest. Equal scores share the lowest decile that any of them reaches."""
    edges = np.sort(scores)[np.maximum(np.arange(1, 10) * len(scores) // 10 - 1, 0)]
    return count_reached(scores, np.nextafter(edges, np.inf))


def _later_midpoints(
    tape: pl.DataFrame, later_quotes: pl.DataFrame | None, reference: np.ndarray, rows: slice, session: Session
) -> Iterator[np.ndarray]:
    """For each horizon, the midpoint that long after each trade. NaN if the market or the feed has stopped by then.

    Without quotes it is the mean price of the trades that follow that moment.
    """
    times, live = tape["time"].to_physical().to_numpy(), live_at_trades(tape)
    for horizon, seconds in enumerate(HORIZONS):
        moments = times[rows] + round(seconds * 10**9)
        last_trade = np.searchsorted(times, moments) - 1
        if later_quotes is None:
            later = reference[last_trade]
        else:
            later = np.where(live[last_trade], later_quotes.to_series(horizon)[rows].to_numpy(), np.nan)
        yield np.where(session.is_open(moments), later, np.nan)


@numba.njit(cache=True, nogil=True)
def _sum_by_level(
    places: np.ndarray,
    outside: np.ndarray,
    effective: np.ndarray,
    impact: np.ndarray,
    after_window: np.ndarray,
    levels: int,
) -> np.ndarray:
    """Levels × _SUMS. `places` is trades × groups."""
    sums = np.zeros((levels, 6))
    for row in range(len(impact)):
        if not np.isnan(impact[row]):
            for group in range(places.shape[1]):
                place = places[row, group]
                sums[place, 0] += 1
                sums[place, 1] += outside[row]
                sums[place, 2] += effective[row]
                sums[place, 3] += impact[row]
                if not np.isnan(after_window[row]):
                    sums[place, 4] += 1
                    sums[place, 5] += after_window[row]
    return sums
