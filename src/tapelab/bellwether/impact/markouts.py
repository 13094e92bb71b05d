"""Effective spread, price impact, realised spread and markouts, by kind of trade and by decile of influence."""

from collections.abc import Iterator, Mapping

import numba
import numpy as np
import polars as pl
from scipy.special import stdtrit

from tapelab.bellwether.impact.prices import BASIS_POINTS, next_mean_price, outside_quotes
from tapelab.bellwether.matching import match_quotes
from tapelab.bellwether.sample import session_ns
from tapelab.bellwether.sides import live_at_trades, midpoints
from tapelab.bellwether.spans import Span
from tapelab.bellwether.stock_days import by_day, day_of
from tapelab.bellwether.traits import LEVELS, trait_levels
from tapelab.bellwether.windows import since_open
from tapelab.schemas.bellwether_impact import Markouts, MarkoutSums

HORIZONS = (0.1, 1.0, 10.0, 60.0, 300.0)  # seconds
SCORES = {"influence decile": "influence", "position-free decile": "position_free"}
GROUPS: dict[str, tuple[str, ...]] = {
    "all": ("All",),
    **{str(trait): levels for trait, levels in LEVELS.items()},
    **dict.fromkeys(SCORES, tuple(str(decile) for decile in range(1, 11))),
}
FEWEST_STOCK_DAYS = 3  # for an interval
_ROWS = pl.DataFrame(
    [(group, level, seconds) for seconds in HORIZONS for group, levels in GROUPS.items() for level in levels],
    ["group", "level", "seconds"],
    orient="row",
)
_KEY, _SUMS = _ROWS.columns, ["trades", "outside_quotes", "effective_spread", "price_impact"]
_FIRST_ROWS = np.cumsum([0, *map(len, GROUPS.values())], dtype=np.uint8)


def sum_markouts(
    tape: pl.DataFrame, quotes: pl.DataFrame | None, influence: pl.DataFrame, span: Span, window_size: int
) -> pl.DataFrame:
    """`influence` holds the span's scored trades. Deciles are within the span, so each has every stock's trades."""
    rows = slice(span.first * window_size, (span.first + span.windows) * window_size)
    levels = [np.zeros(influence.height, np.uint8), *(level[rows] for level in trait_levels(tape).values())]
    levels += [_deciles(influence[score].to_numpy()) for score in SCORES.values()]
    places = np.column_stack(levels) + _FIRST_ROWS[:-1]

    midpoint = midpoints(tape)
    reference = next_mean_price(tape) if quotes is None else midpoint
    outside, side, price = outside_quotes(tape, midpoint)[rows], tape["side"].to_numpy(), tape["price"].to_numpy()
    factor = np.where(side[rows] == 0, np.nan, 2.0 * BASIS_POINTS * side[rows] / reference[rows])
    effective = factor * (price[rows] - reference[rows])
    sums = [
        _sum_by_level(places, outside, effective, factor * (later - reference[rows]), int(_FIRST_ROWS[-1]))
        for later in _later_midpoints(tape, quotes, reference, rows, session_ns(day_of(span.stock_day)))
    ]
    return MarkoutSums.build(_ROWS.hstack(pl.DataFrame(np.concatenate(sums), _SUMS, orient="row"))).filter(
        pl.col("trades") > 0
    )


def pool_markouts(sums: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """`sums` is by span. For G stock-days with n trades and total y, error² = G/(G − 1) Σ(y − mean·n)² / (Σn)²."""
    n, y = pl.col("trades").cast(pl.Float64), pl.col("price_impact")
    moments = {"stock_days": pl.lit(1), "nn": n * n, "ny": n * y, "yy": y * y}
    totals = MarkoutSums.build([]).with_columns(**moments)
    for names in by_day(sums):
        day = pl.concat(sums[name].with_columns(stock_day=pl.lit(name.partition(" ")[2])) for name in names)
        stock_days = day.group_by(*_KEY, "stock_day", maintain_order=True).sum().drop("stock_day")
        totals = pl.concat([totals, stock_days.with_columns(**moments)]).group_by(_KEY, maintain_order=True).sum()
    means = _ROWS.join(totals, _KEY, maintain_order="left").with_columns(pl.col(_SUMS[1:]) / n)

    count = means["stock_days"].to_numpy()
    freedom = np.where(count >= FEWEST_STOCK_DAYS, count - 1, np.nan)
    squares = (pl.col("yy") - 2 * y * pl.col("ny") + y * y * pl.col("nn")).clip(0)
    margin = squares.sqrt() / n * pl.Series(stdtrit(freedom, 0.975) * np.sqrt(count / freedom))
    realised = pl.col("effective_spread") - y
    return Markouts.build(
        means.with_columns(
            impact_low=y - margin, impact_high=y + margin, realised_spread=realised, markout=-realised / 2
        )
    )


def _deciles(scores: np.ndarray) -> np.ndarray:
    """From 0 for the lowest. Equal scores share the lowest decile that any of them reaches."""
    edges = np.sort(scores)[np.maximum(np.arange(1, 10) * len(scores) // 10 - 1, 0)]
    return np.sum([scores > edge for edge in edges], axis=0, dtype=np.uint8)


def _later_midpoints(
    tape: pl.DataFrame, quotes: pl.DataFrame | None, reference: np.ndarray, rows: slice, session: int
) -> Iterator[np.ndarray]:
    """For each horizon, the midpoint that long after each trade. NaN after the close, or once the feed has stopped.

    Without quotes it is the mean price of the trades that follow that moment.
    """
    elapsed, live = since_open(tape["time"]), live_at_trades(tape)
    for seconds in HORIZONS:
        delay = round(seconds * 10**9)
        last_trade = np.searchsorted(elapsed, elapsed[rows] + delay) - 1
        later = reference[last_trade]
        if quotes is not None:
            moments = tape[rows].select(pl.col("time").to_physical() + delay, venue=pl.lit("?"))
            bid, ask = (side.to_numpy() for side in match_quotes(moments, quotes)["national_bid", "national_ask"])
            later = np.where((bid > 0) & (bid <= ask) & live[last_trade], (bid + ask) / 2, np.nan)
        yield np.where(elapsed[rows] + delay < session, later, np.nan)


@numba.njit(cache=True, nogil=True)
def _sum_by_level(
    places: np.ndarray, outside: np.ndarray, effective: np.ndarray, impact: np.ndarray, levels: int
) -> np.ndarray:
    """Levels × _SUMS. `places` is trades × groups."""
    sums = np.zeros((levels, 4))
    for row in range(len(impact)):
        if not np.isnan(impact[row]):
            for group in range(places.shape[1]):
                place = places[row, group]
                sums[place, 0] += 1
                sums[place, 1] += outside[row]
                sums[place, 2] += effective[row]
                sums[place, 3] += impact[row]
    return sums
