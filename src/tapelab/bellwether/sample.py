"""The paper's sample (its section 2.2): which of a stock-day's trades count, and the quotes before each."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tapelab.bellwether.arrays import read_only
from tapelab.bellwether.attributes import CONDITIONS, HORIZONS, NBBO, VENUE_QUOTE
from tapelab.bellwether.matching import Matched, match_quotes
from tapelab.bellwether.plausibility import count_quote_faults
from tapelab.bellwether.sides import midpoints, trade_sides
from tapelab.bellwether.stock_days import QuoteFaults, Tally, thin_day
from tapelab.bellwether.stock_market import US_STOCKS, StockMarket
from tapelab.bellwether.traits import condition_masks
from tapelab.markets.calendars import Calendar, Session
from tapelab.markets.precision import in_units, price_units
from tapelab.schemas.bellwether import LaterMidpoints, Tape
from tapelab.schemas.inputs import EquityQuotes, EquityTrades
from tapelab.schemas.table import DataFrame

OFFICIAL_PRICES = "QM9"  # sale conditions of the opening and closing reports, which repeat a print
_KINDS = [*CONDITIONS.values(), OFFICIAL_PRICES]  # no kept trade has the last bit
_COLUMNS, _LATER_COLUMNS = Tape.dtypes(), LaterMidpoints.dtypes()
_CLOSED = Session(0, 0, 0, 0)


class SampledDay(NamedTuple):
    tape: DataFrame[Tape]
    tally: Tally
    later: DataFrame[LaterMidpoints] | None  # None without quotes


def sample_day(
    trades: DataFrame[EquityTrades],
    quotes: DataFrame[EquityQuotes] | None,
    min_trades: int,
    etf: bool = False,
    market: StockMarket = US_STOCKS,
) -> SampledDay:
    """A stock-day's kept trades with their quotes, and the trades left out for each reason."""
    calendar, day = Calendar(market.calendar), trades["time"][0].date()
    session, prices = calendar.session(day) or _CLOSED, trades["price"].to_numpy()
    units = price_units(prices)
    conditions = condition_masks(trades["conditions"], _KINDS)
    flagged = pl.DataFrame(trades.to_dict() | {"price": in_units(prices, units), "conditions": conditions})
    keep, outcomes = np.ones(trades.height, bool), {}
    for reason, applies in _reasons(flagged, session).items():
        outcomes[reason] = int(np.count_nonzero(keep & applies))
        keep &= ~applies
    count = int(np.count_nonzero(keep))
    outcomes["kept" if count >= min_trades else thin_day(min_trades)] = count
    kept = flagged[["time", "venue", "price", "size", "conditions"]].with_row_index("trade_id")
    kept = kept if count == trades.height >= min_trades else kept.filter(keep & (count >= min_trades))

    delays = [round(seconds * 10**9) for seconds in HORIZONS]
    matched = _unquoted(kept.height) if quotes is None else match_quotes(kept, quotes, units, delays)
    elapsed = session.elapsed(read_only(kept["time"].to_physical()))
    own = {
        "elapsed": elapsed,
        "time_of_day": (elapsed / calendar.usual_length(day.year)).astype(np.float32),
        "venue": kept["venue"].cast(pl.Enum(market.venues)),
        "price_units": np.full(kept.height, units),
        "etf": np.full(kept.height, etf),
    }
    columns = kept.to_dict() | own | matched.before.to_dict()
    columns["side"] = trade_sides(read_only(kept["price"]), midpoints(matched.before))
    tape = Tape.typed(pl.DataFrame({name: columns[name] for name in _COLUMNS}))

    faults = QuoteFaults() if quotes is None else count_quote_faults(tape)
    tally = Tally(
        {reason: outcomes[reason] for reason in sorted(outcomes) if outcomes[reason]}, matched.one_venue, faults
    )
    later = None if quotes is None else _later_table(matched.later_midpoints)
    return SampledDay(tape, tally, later)


def _reasons(trades: pl.DataFrame, session: Session) -> dict[str, np.ndarray]:
    """A trade is counted under the first that applies."""
    correction = trades["correction"].to_numpy()
    return {
        "the market is closed that day": np.full(trades.height, session is _CLOSED),
        "outside market hours": ~session.is_open(trades["time"].to_physical().to_numpy()),
        "cancelled or corrected": (correction != 0) & (correction != 1),
        "no positive price and size": (trades["price"].to_numpy() <= 0) | (trades["size"].to_numpy() <= 0),
        "official opening or closing report": trades["conditions"].to_numpy() >> len(CONDITIONS) > 0,
    }


def _unquoted(trades: int) -> Matched:
    zeros = {name: pl.Series(np.zeros(trades), dtype=_COLUMNS[name]) for name in VENUE_QUOTE + NBBO}
    return Matched(pl.DataFrame(zeros), np.empty((0, trades)), one_venue=False)


def _later_table(midpoints_by_horizon: np.ndarray) -> DataFrame[LaterMidpoints]:
    columns = zip(_LATER_COLUMNS, midpoints_by_horizon, strict=True)
    return LaterMidpoints.typed(pl.DataFrame([pl.Series(name, values, nan_to_null=True) for name, values in columns]))
