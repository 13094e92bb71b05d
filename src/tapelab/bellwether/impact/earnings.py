"""What trading the network's calls on the test days would earn, against the spread that it would pay."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from tapelab.bellwether.impact.prices import BASIS_POINTS, next_mean_price
from tapelab.bellwether.intervals import PERIOD, estimate_mean
from tapelab.bellwether.sides import midpoints
from tapelab.bellwether.stock_days import by_day
from tapelab.bellwether.stock_market import US_STOCKS, StockMarket
from tapelab.schemas.bellwether import Tape
from tapelab.schemas.bellwether_impact import CallEarnings, CallTrades
from tapelab.schemas.bellwether_learning import Calls
from tapelab.schemas.table import DataFrame

_GAIN, _ENTRY, _EXIT = pl.col("gain"), pl.col("entry_spread"), pl.col("exit_spread")
MEASURES = {
    "before_costs": _GAIN,
    "after_entry": _GAIN - _ENTRY / 2,
    "after_round_trip": _GAIN - (_ENTRY + _EXIT) / 2,
    "spread": _ENTRY,
}


def trade_calls(
    tape: DataFrame[Tape], calls: DataFrame[Calls], window_size: int, quoted: bool
) -> DataFrame[CallTrades]:
    """Buy a share on each call of up, sell one on each call of down, and close the position a window later.

    Both trades are at the NBBO that the first trade after the window meets, since the window's own last trade may have
    taken the quote before it. Without quotes, the mean price of the trades after the window stands in for the midpoint.
    """
    calls = Calls.typed(calls.filter("after_training", pl.col("up").is_not_null()))
    cent = tape["price_units"][0] // 100
    if quoted:
        spread = (tape["national_ask"].to_numpy() - tape["national_bid"].to_numpy()) / cent
        price, spread = (np.append(values[1:], np.nan) for values in (midpoints(tape) / cent, spread))
    else:
        price, spread = next_mean_price(tape) / cent, np.full(tape.height, np.nan)
    opened = (calls["window"].to_numpy() + 1) * window_size - 1  # the window's last trade
    closed = opened + window_size
    gain = np.where(calls["network"].to_numpy(), 1, -1) * (price[closed] - price[opened])
    trades = {"end": calls["end"], "price": price[opened], "gain": gain}
    return CallTrades.typed(
        CallTrades.build(trades | {"entry_spread": spread[opened], "exit_spread": spread[closed]}).drop_nulls("gain")
    )


def measure_earnings(
    trades: Mapping[str, DataFrame[CallTrades]], seed: int, market: StockMarket = US_STOCKS
) -> DataFrame[CallEarnings]:
    """`trades` is by span. Without quotes, only the gain before costs is known."""
    money = {"cents": pl.lit(1)} if market.in_cents else {market.currency: pl.lit(0.01)}
    units = money | {"basis points": BASIS_POINTS / pl.col("price")}
    values = {f"{measure} {unit}": MEASURES[measure] * units[unit] for unit in units for measure in MEASURES}
    days = (pl.concat(trades[name] for name in names) for names in by_day(trades))
    periods = pl.concat([_sum_by_period(day, values) for day in days] or [_sum_by_period(CallTrades.build([]), values)])
    rows = [
        {"measure": measure, "unit": unit, "calls": periods["windows"].sum(), "mean": mean.value} | vars(mean)
        for unit in units
        for measure in MEASURES
        if periods[f"{measure} {unit}"].count() and (mean := estimate_mean(periods, f"{measure} {unit}", seed))
    ]
    return CallEarnings.build(rows)


def _sum_by_period(trades: pl.DataFrame, values: Mapping[str, pl.Expr]) -> pl.DataFrame:
    sums = {column: pl.when(value.count() > 0).then(value.sum()) for column, value in values.items()}
    return trades.group_by(PERIOD).agg(windows=pl.len(), **sums).sort("end")
