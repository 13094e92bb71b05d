"""Whether the trades, quotes and master file are one market's, which shows only once they are put together."""

from collections.abc import Mapping
from dataclasses import astuple

import numpy as np
import polars as pl

from tapelab.bellwether.stock_days import NO_QUOTES, THIN_DAY, UNFAMILIAR, QuoteFaults, Tally
from tapelab.errors import InputError
from tapelab.markets.options import US_CALENDAR
from tapelab.progress import log
from tapelab.readers.audit import Audit, Rule
from tapelab.readers.combine import ALL_FILES
from tapelab.readers.summaries import Figure
from tapelab.schemas.bellwether import Sample
from tapelab.schemas.inputs import InputChecks
from tapelab.schemas.table import DataFrame

FAR_SPREADS, FAR_SHARE = 3, 0.001  # a far trade is outside the NBBO by both: in spreads, and as a share of its price
SEE_QUOTES = "Compare the two with `tapelab inspect`, and check --timezone"
NO_NBBO = Rule(
    "trade with no NBBO before it",
    f"The quotes may cover other hours than the trades, lack their sizes, or have no firm condition. {SEE_QUOTES}",
    0.5,
)
CROSSED_NBBO = Rule(
    "trade under a crossed NBBO",
    "Some venue's quotes may stop early or lack their withdrawals. Give every quote of each venue, or the NBBO itself",
    0.5,
)
FAR_FROM_NBBO = Rule(
    "trade far outside its NBBO",
    f"The quotes may be on another clock than the trades, in other units, or adjusted for splits. {SEE_QUOTES}",
    0.5,
)

OTHER_CALENDAR = (
    "They were held to the calendar {calendar}. If they are another market's, name its calendar, as in "
    "--calendar XETR, --calendar XTKS or --calendar 24/7"
)
# The likely cause, where a rule of the sample leaves out most trades. Too few trades in a day are no misreading.
CAUSES = {
    "the market is closed that day": OTHER_CALENDAR,
    "outside market hours": f"{OTHER_CALENDAR}. Or their times may be in another zone than they were taken to be: "
    "check --timezone",
    "cancelled or corrected": "The column of corrections may not hold TAQ's codes: --columns.correction none",
    "no positive price and size": "Check --columns.price and --columns.size",
    "official opening or closing report": "The conditions may not be TAQ's letters: --columns.conditions none",
    "not in the master file": "Give the master file of those days, or none",
    "a test symbol": "Check the master file's column of test flags, or choose the stocks with --symbols",
    "neither a common stock nor an ETF": "The master's security types must be A or common, and ETF",
    NO_QUOTES: "Give their quotes too, or keep to those that have some with --symbols, --start and --end",
    UNFAMILIAR: "The model cannot score that stock-day, since {misfit}. Train a model on such input with "
    "`tapelab run bellwether`",
}


def count_quote_faults(tape: pl.DataFrame) -> QuoteFaults:
    price, bid, ask = (tape[name].to_numpy() for name in ("price", "national_bid", "national_ask"))
    quoted = (bid > 0) & (ask > 0)
    outside = np.maximum(bid - price, price - ask)
    far = quoted & (outside > FAR_SPREADS * np.abs(ask - bid)) & (outside > FAR_SHARE * price)
    unquoted, crossed, far_trades = (int(np.count_nonzero(mask)) for mask in (~quoted, quoted & (bid > ask), far))
    return QuoteFaults(tape.height, unquoted, crossed, far_trades)


def check_sample(
    sample: DataFrame[Sample],
    tallies: Mapping[str, Tally],
    calendar: str = US_CALENDAR,
    misfits: dict[str, str | None] | None = None,
) -> DataFrame[InputChecks]:
    """Refuses a sample that has lost most of the trades, or whose quotes do not fit most of them.

    `misfits` says, of each stock-day that a saved model cannot score, why not.
    """
    reasons = {name: misfit for name, misfit in (misfits or {}).items() if misfit}
    lost = sample.filter(pl.col("outcome").is_in(list(CAUSES))).group_by("outcome").agg(pl.sum("trades"))
    total = int(sample["trades"].sum())
    if 2 * lost["trades"].sum() > total:
        reason, trades = lost.sort("trades", "outcome").row(-1)
        example = sample.filter(outcome=reason).sort("trades", "stock_day")["stock_day"][-1]
        cause = CAUSES[reason].format(calendar=calendar, misfit=reasons.get(example))
        raise InputError(
            f"The sample would leave out most of the {total:,} trades of --trades, {trades:,} of them for this reason: "
            f"{reason}, as in {example}. {cause}."
        )
    audit = Audit()
    for name, tally in tallies.items():
        trades, unquoted, crossed, far = astuple(tally.quote_faults)
        for rule, rows, of in (
            (NO_NBBO, unquoted, trades),
            (CROSSED_NBBO, crossed, trades - unquoted),
            (FAR_FROM_NBBO, far, trades - unquoted),
        ):
            audit.count(rule, rows, of, f"most of {name}" if 2 * rows > of else "")
    try:
        audit.require_a_market()
    except InputError as error:
        raise InputError(f"--trades and --quotes: {error}") from None
    source = {"input": "trades and quotes", "file": ALL_FILES}
    figures = [*audit.figures().values(), *_thin_days(sample), *_unfamiliar_days(sample, reasons)]
    return InputChecks.build([source | figure.model_dump() for figure in figures])


def _thin_days(sample: DataFrame[Sample]) -> list[Figure]:
    """A warning, if `--min-trades` leaves out most trades. The files were read rightly, so the run goes on."""
    thin, total = sample.filter(pl.col("outcome").str.starts_with(THIN_DAY)), int(sample["trades"].sum())
    if 2 * (trades := int(thin["trades"].sum())) <= total:
        return []
    detail = f"{thin.height:,} of {sample['stock_day'].n_unique():,} stock-days; lower --min-trades to study them too"
    figure = Figure(check=f"trade left out since {thin['outcome'][0]}", rows=trades, of=total, detail=detail)
    log.warning("--min-trades leaves out most of --trades: %s", figure)
    return [figure]


def _unfamiliar_days(sample: DataFrame[Sample], misfits: dict[str, str]) -> list[Figure]:
    """A few such stock-days, such as a new listing's, do not stop the scoring of the others."""
    if not misfits:
        return []
    name, trades = min(misfits), int(sample.filter(outcome=UNFAMILIAR)["trades"].sum())
    detail = f"{len(misfits):,} stock-days, such as {name}, where {misfits[name]}"
    figure = Figure(check=f"trade {UNFAMILIAR}", rows=trades, of=int(sample["trades"].sum()), detail=detail)
    log.warning("Not scored: %s", figure)
    return [figure]
