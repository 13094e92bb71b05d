"""The tables of what the market did after bellwether's trades and calls.

With D a trade's side, P its price and M the midpoint, all in basis points of M: the effective spread is 2D(P − M), the
price impact 2D(M later − M), the realised spread their difference, and the markout D(M later − P).
"""

import pandera.polars as pa
import polars as pl

from tapelab.schemas.table import MarketTime, Table


class TraitImpact(Table):
    """Each level's price impact over one window, above that of its trait's other levels, on the test days."""

    trait: pl.String
    level: pl.String
    trades: pl.Int64
    excess_impact: pl.Float64 = pa.Field(nullable=True)  # basis points; null if the level cannot be tested
    low: pl.Float64 = pa.Field(nullable=True)  # with `high`, an interval widened for the number of the trait's levels
    high: pl.Float64 = pa.Field(nullable=True)
    p_value: pl.Float64 = pa.Field(nullable=True)  # against no excess, multiplied by that number


class MarkoutSums(Table):
    """A span's sums for `Markouts`, over the trades that have a side and a midpoint at both ends."""

    group: pl.String
    level: pl.String
    seconds: pl.Float64
    trades: pl.Int64
    outside_quotes: pl.Int64
    effective_spread: pl.Float64
    price_impact: pl.Float64
    trades_after_window: pl.Int64
    impact_after_window: pl.Float64


class Markouts(Table):
    """Means over trades in basis points, for each level of each group and each horizon."""

    group: pl.String  # all, venue, size, conditions, gap, influence decile or position-free decile
    level: pl.String
    seconds: pl.Float64  # the horizon
    trades: pl.Int64
    outside_quotes: pl.Float64  # the share of them that printed outside the NBBO
    effective_spread: pl.Float64
    price_impact: pl.Float64
    impact_low: pl.Float64 = pa.Field(nullable=True)  # with `impact_high`, a 95% interval clustered by stock-day
    impact_high: pl.Float64 = pa.Field(nullable=True)
    realised_spread: pl.Float64
    markout: pl.Float64  # what the side that took liquidity gains
    # The price impact with both midpoints timed from the last trade of the window. A trade's scores depend on its whole
    # window, so this is the only impact that they cannot have seen.
    impact_after_window: pl.Float64 = pa.Field(nullable=True)
    after_window_low: pl.Float64 = pa.Field(nullable=True)
    after_window_high: pl.Float64 = pa.Field(nullable=True)


class CallTrades(Table):
    """One share traded on each of the network's calls in a span's test windows, and held for one window.

    A cent is a hundredth of the market's currency, whichever that is.
    """

    end: MarketTime  # of the window that was called
    price: pl.Float64  # the midpoint at entry, in cents
    gain: pl.Float64  # from midpoint to midpoint, in cents
    entry_spread: pl.Float64 = pa.Field(nullable=True)  # the quoted spread, in cents; null without quotes
    exit_spread: pl.Float64 = pa.Field(nullable=True)


class CallEarnings(Table):
    """Means for each call, with their 95% intervals."""

    measure: pl.String = pa.Field(isin=["before_costs", "after_entry", "after_round_trip", "spread"])
    unit: pl.String  # `basis points`; and `cents` for US stocks, or else the currency's code
    calls: pl.Int64
    mean: pl.Float64
    low: pl.Float64 = pa.Field(nullable=True)
    high: pl.Float64 = pa.Field(nullable=True)
