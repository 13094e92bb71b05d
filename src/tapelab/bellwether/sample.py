"""The paper's sample (its section 2.2): which of a stock-day's trades count, and the quotes before each."""

from collections.abc import Sequence
from datetime import date, timedelta
from functools import cache
from typing import NamedTuple

import exchange_calendars
import numpy as np
import polars as pl

from tapelab.bellwether.arrays import read_only
from tapelab.bellwether.attributes import CONDITIONS, NBBO, VENUE_QUOTE, WINDOW_SIZES, Label
from tapelab.bellwether.labels import label_windows
from tapelab.bellwether.matching import match_quotes, venue_codes
from tapelab.bellwether.plausibility import count_quote_faults
from tapelab.bellwether.sides import midpoints, trade_sides
from tapelab.bellwether.stock_days import QuoteFaults, Tally
from tapelab.bellwether.traits import condition_masks
from tapelab.bellwether.windows import SESSION_NS, since_open
from tapelab.schemas.bellwether import Tape
from tapelab.schemas.bellwether_learning import Labels
from tapelab.schemas.inputs import EquityQuotes, EquityTrades
from tapelab.schemas.table import DataFrame

OFFICIAL_PRICES = "QM9"  # sale conditions of the opening and closing reports, which repeat a print
_KINDS = [*CONDITIONS.values(), OFFICIAL_PRICES]  # no kept trade has the last bit
_COLUMNS = list(Tape.dtypes())


class SampledDay(NamedTuple):
    tape: DataFrame[Tape]
    labels: DataFrame[Labels]
    tally: Tally


def sample_day(
    trades: DataFrame[EquityTrades],
    quotes: DataFrame[EquityQuotes] | None,
    min_trades: int,
    etf: bool = False,
    window_sizes: Sequence[int] = WINDOW_SIZES[:1],
    label: Label = "mean",
) -> SampledDay:
    """A stock-day's kept trades with their quotes, its windows' labels, and the trades left out for each reason."""
    flagged = trades.with_columns(conditions=condition_masks(trades["conditions"], _KINDS))
    keep, outcomes = np.ones(trades.height, bool), {}
    for reason, applies in _reasons(flagged).items():
        outcomes[reason] = int(np.count_nonzero(keep & applies))
        keep &= ~applies
    count = int(np.count_nonzero(keep))
    outcomes["kept" if count >= min_trades else f"its stock-day has under {min_trades:,} trades"] = count
    kept = flagged[["time", "venue", "price", "size", "conditions"]].with_row_index("trade_id")
    tape = _tape(
        kept if count == trades.height >= min_trades else kept.filter(keep & (count >= min_trades)), quotes, etf
    )
    faults = QuoteFaults() if quotes is None else count_quote_faults(tape)
    tally = Tally(
        {reason: outcomes[reason] for reason in sorted(outcomes) if outcomes[reason]}, _one_venue(quotes), faults
    )
    return SampledDay(Tape.typed(tape), Labels.typed(label_windows(tape, window_sizes, label)), tally)


def session_ns(day: date) -> int:
    """From the open to the close."""
    return _short_sessions(day.year).get(day, SESSION_NS)


@cache
def _short_sessions(year: int) -> dict[date, int]:
    calendar = exchange_calendars.get_calendar("XNYS", start=f"{year}-01-01", end=f"{year}-12-31")
    closes = (calendar.session_close(day).tz_convert(calendar.tz) for day in calendar.early_closes)
    return {close.date(): (close - close.normalize() - timedelta(hours=9, minutes=30)).value for close in closes}


def _reasons(trades: pl.DataFrame) -> dict[str, np.ndarray]:
    """A trade is counted under the first that applies."""
    elapsed, correction = since_open(trades["time"]), trades["correction"].to_numpy()
    return {
        "outside market hours": (elapsed < 0) | (elapsed >= session_ns(trades["time"][0].date())),
        "cancelled or corrected": (correction != 0) & (correction != 1),
        "no positive price and size": (trades["price"].to_numpy() <= 0) | (trades["size"].to_numpy() <= 0),
        "official opening or closing report": trades["conditions"].to_numpy() >> len(CONDITIONS) > 0,
    }


def _tape(trades: pl.DataFrame, quotes: pl.DataFrame | None, etf: bool) -> pl.DataFrame:
    unquoted = dict.fromkeys(VENUE_QUOTE + NBBO, np.zeros(trades.height, np.int64))
    own = {"venue": venue_codes(trades["venue"]), "etf": np.full(trades.height, etf)}
    quoted = unquoted if quotes is None else match_quotes(trades, quotes).to_dict()
    tape = pl.DataFrame(trades.to_dict() | own | quoted)
    return tape.with_columns(side=trade_sides(read_only(tape["price"]), midpoints(tape)))[_COLUMNS]


def _one_venue(quotes: pl.DataFrame | None) -> bool:
    return quotes is not None and not quotes["best_only"].any() and quotes["venue"].min() == quotes["venue"].max()
