"""Whether a partition's values can be a market's, whatever layout they came in.

Each function counts the rows that break a rule, and gives the partition without those that are no trades or closes.
"""

import numpy as np
import polars as pl

from tapelab.markets.precision import in_units, price_units
from tapelab.readers import prints
from tapelab.readers.audit import Audit, Rule
from tapelab.readers.bars import refuse_summaries
from tapelab.readers.prints import Mask
from tapelab.schemas.inputs import FUTURES_PRICE_UNITS

ISOLATED = Rule(
    "isolated print, far from the trades around it",
    "The series may mix contracts, or hold block trades or spreads. Name the column that tells them apart, as in "
    "--columns.contract NAME, or remove those rows",
)
ZERO = Rule("print at a price of 0", "If 0 stands for no trade, leave those prices empty, or remove the rows")
OFF_GRID = Rule("print between the steps of the price grid")
NEGATIVE = Rule(
    "trade of negative size", "If they cancel trades, remove both; if they are sales, give the size unsigned"
)
CROSSED = Rule("quote with the bid above the ask", "The two may be swapped: see --columns.bid and --columns.ask", 0.25)
OTHER_QUOTES = (
    "The quotes may be another contract's, or in other units. Name the right ones with --columns.bid and "
    "--columns.ask, or name `none` for both"
)
FAR_BOOK = Rule("quote over 10% from the last trade, and so not used", OTHER_QUOTES, 0.5)
FAR_TRADE = Rule("trade far outside its quotes", OTHER_QUOTES, 0.5)
SWAPPED_SIDES = (
    "The side may be the resting order's, and not the aggressor's. Swap them, as in --sides.BUY sell --sides.SELL buy, "
    "or add --columns.side none"
)
AGAINST_QUOTES = Rule("side against its quotes (a buy at the bid, or a sale at the ask)", SWAPPED_SIDES, 0.7, few=9)
AGAINST_MOVES = Rule("side against the price's move (a buy lower, or a sale higher)", SWAPPED_SIDES, 0.7, few=200)
OUT_OF_RANGE = Rule(
    "close outside its day's range",
    "The close may be adjusted and the range not, or columns may be swapped. Name them with --columns.close, "
    "--columns.high and --columns.low, or name `none` for the last two",
)
ISOLATED_CLOSE = Rule("lone close over five times above or below the days around it", "It may mix assets or units")

# The least distance of an isolated print, as a share of the price. A stock's late and derived prints are real trades.
LEAST_DISTANCE = {"ticks": 0.0005, "trades": 0.03}
FAR_BOOK_SHARE = 0.1
RANGE_TOLERANCE = 0.01  # aggregators take a day's close and its range from different samples
CLOSE_FACTOR = 5


def stock_trades(name: str, trades: pl.DataFrame, audit: Audit) -> pl.DataFrame:
    """A price of 0 is left to the study's own sample rules, as are the sub-penny prices that stocks really have."""
    refuse_summaries(trades)
    price = in_units(trades["price"].to_numpy(), price_units(trades["price"].to_numpy()))
    priced = slice(None) if price.min() > 0 else price > 0
    isolated = np.zeros(len(price), bool)
    isolated[priced] = prints.isolated(price[priced], LEAST_DISTANCE["trades"])
    faults = {NEGATIVE: trades["size"].to_numpy() < 0, ISOLATED: isolated}
    return _without(name, trades, faults, trades.height, 1, audit)


def stock_quotes(name: str, quotes: pl.DataFrame, audit: Audit) -> pl.DataFrame:
    """Whether trades lie near these quotes is known only once the study has matched them."""
    if not (quotes["bid"].has_nulls() or quotes["ask"].has_nulls()):  # else a row has one side
        bid, ask = quotes["bid"].to_numpy(), quotes["ask"].to_numpy()
        audit.count(CROSSED, np.count_nonzero((bid > ask) & (ask > 0)), quotes.height)
    return quotes


def futures_events(name: str, events: pl.DataFrame, audit: Audit) -> pl.DataFrame:
    trades = events.drop_nulls("price") if events["price"].has_nulls() else events
    if trades.is_empty():
        return events
    refuse_summaries(trades)
    price = trades["price"].to_numpy()
    zero = prints.placeholders(price)
    isolated, off_grid = np.zeros((2, len(price)), bool)
    priced = np.flatnonzero(~zero) if zero.any() else slice(None)
    isolated[priced] = prints.isolated(price[priced], LEAST_DISTANCE["ticks"])
    off_grid[priced] = prints.off_grid(price[priced])
    if isolated.any():  # a jump across a wide spread is real
        bid, ask, jump = trades["bid"].to_numpy(), trades["ask"].to_numpy(), np.abs(np.diff(price, prepend=price[0]))
        isolated &= ~((bid <= price) & (price <= ask) & (2 * (ask - bid) >= jump))
    faults = {NEGATIVE: trades["size"].to_numpy() < 0, ZERO: zero, ISOLATED: isolated, OFF_GRID: off_grid}
    if trades.height < events.height:
        traded = events["price"].is_not_null().to_numpy()
        faults = {rule: _scattered(mask, traded) for rule, mask in faults.items()}
    events = _without(name, events, faults, trades.height, FUTURES_PRICE_UNITS, audit)
    if not events["price"].count():
        return events
    move = prints.typical_move(price)
    if events["bid"].count() and events["ask"].count():
        return _check_book(events, move, audit)
    if events["side"].min() == -1 and events["side"].max() == 1:
        trades = events.drop_nulls("price")
        lean = np.sign(np.diff(trades["price"].to_numpy())) * trades["side"].to_numpy()[1:]
        audit.count(AGAINST_MOVES, np.count_nonzero(lean < 0), np.count_nonzero(lean))
    return events


def _check_book(events: pl.DataFrame, move: float, audit: Audit) -> pl.DataFrame:
    """Books are judged at trades only, since they are crossed for long before an opening auction."""
    price, bid, ask = (events[name].to_numpy() for name in ("price", "bid", "ask"))  # NaN where there is none
    last = events["price"].forward_fill().backward_fill().to_numpy() if events["price"].has_nulls() else price
    limit = max(FAR_BOOK_SHARE * prints.usual_price(last), 100 * move)
    far = {side: np.abs(quote - last) > limit for side, quote in (("bid", bid), ("ask", ask))}
    audit.count(FAR_BOOK, np.count_nonzero(far["bid"] | far["ask"]), max(events["bid"].count(), events["ask"].count()))

    quoted = np.isfinite(price + bid + ask)
    price, bid, ask, side = price[quoted], bid[quoted], ask[quoted], events["side"].to_numpy()[quoted]
    audit.count(CROSSED, np.count_nonzero(bid > ask), len(price))
    outside = np.maximum(np.minimum(bid, ask) - price, price - np.maximum(bid, ask))
    audit.count(FAR_TRADE, np.count_nonzero(outside > prints.FAR_MOVES * move), len(price))
    lean = ((price >= ask).view(np.int8) - (price <= bid).view(np.int8)) * side * (bid < ask)
    audit.count(AGAINST_QUOTES, np.count_nonzero(lean < 0), np.count_nonzero(lean))
    unused = {side: pl.Series(mask) for side, mask in far.items() if mask.any()}
    return events.with_columns(pl.when(~mask).then(pl.col(side, f"{side}_size")) for side, mask in unused.items())


def candles(name: str, days: pl.DataFrame, audit: Audit) -> pl.DataFrame:
    close, margin = pl.col("close"), 1 + RANGE_TOLERANCE
    out_of_range = (close > pl.col("high") * margin) | (close < pl.col("low") / margin)
    rise, fall = close / close.shift(1), close / close.shift(-1)
    spike = (pl.min_horizontal(rise, fall) > CLOSE_FACTOR) | (pl.max_horizontal(rise, fall) < 1 / CLOSE_FACTOR)
    # The last day has one neighbour. There only a fall counts, as when a file is cut off within its last number.
    isolated = rise.is_not_null() & pl.when(fall.is_not_null()).then(spike).otherwise(rise < 1 / 8)
    lone = pl.col("high").is_null() | pl.col("low").is_null()
    for rule, judged, broken in (
        (OUT_OF_RANGE, ~lone, out_of_range),
        (ISOLATED_CLOSE, lone & (pl.len() > 4), isolated),
    ):
        mask = days.select((judged & broken).fill_null(False)).to_series()
        first = "".join(
            f"first on {day}: {value:g}" for day, value in days.filter(mask)["date", "close"].head(1).rows()
        )
        audit.count(rule, int(mask.sum()), days.select(judged.sum()).item(), first)
        days = audit.leave_out(days, mask, rule.fault)
    return days


def _scattered(mask: Mask, where: Mask) -> Mask:
    whole = np.zeros(len(where), bool)
    whole[where] = mask
    return whole


def _without(
    name: str, table: pl.DataFrame, faults: dict[Rule, Mask], of: int, units: int, audit: Audit
) -> pl.DataFrame:
    """A row counts under the first of its faults."""
    gone = np.zeros(table.height, bool)
    for rule, mask in faults.items():
        places, first = np.flatnonzero(mask & ~gone), ""
        if len(places):
            time, price = table["time", "price"].row(int(places[0]))
            first = f"first in {name.rpartition('/')[0]} at {time:%Y-%m-%d %H:%M:%S %Z}: {price / units:.10g}"
            audit.left_out[rule.fault] += len(places)
            gone[places] = True
        audit.count(rule, len(places), of, first)
    return table.filter(~gone) if gone.any() else table
