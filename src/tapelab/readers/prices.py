"""Prices, as one candle for each UTC day.

A day's close is never older than the end of that day. If it were, the day's transactions would have seen part of the
move that they are to forecast.
"""

import numpy as np
import polars as pl

from tapelab.errors import InputError
from tapelab.readers import clocks
from tapelab.readers.audit import Audit
from tapelab.readers.clocks import DAY, HOUR, MINUTE
from tapelab.readers.daily import AGREEMENT, CANDLE
from tapelab.readers.layout import Layout, plain
from tapelab.readers.rows import Rows

GRACE = 10 * MINUTE  # a price that is taken so shortly before midnight closes the day
LATEST = 65 * MINUTE  # from a file's usual time of day, which summer time moves by an hour
RANGE = ["open", "high", "low"]
WHEN_PRICED = (
    "it has a lone price, and does not say when that price held. If it held at the row's stamp, so that 00:00 closes "
    "the day before (as in CoinGecko's API), add --price-at stamp. If it is the close of the stamp's own day, add "
    "--price-at day-end"
)


def prices(rows: Rows) -> pl.DataFrame:
    """Rows with their `stamp`, which opens their period unless the close is `at_stamp`."""
    if "symbol" in rows:
        rows.note_series(rows.chosen(rows.symbols("symbol")))
    stamps, timed = _stamps(rows)
    close, volume = rows.number("close"), rows.optional("volume")
    if rows.layout.volume_lags:
        known = pl.DataFrame({"stamp": stamps - DAY, "volume": volume}).drop_nulls().unique("stamp")
        volume = stamps.to_frame("stamp").join(known, "stamp", "left", maintain_order="left")["volume"]
    rows.leave_out(close.is_null(), "no closing price")
    rows.unreadable(close <= 0, "close")
    at_stamp = rows.any_kept() and _closes_at_stamp(rows, stamps, timed)
    candle = {role: rows.optional(role) for role in RANGE}
    table = rows.keep(stamp=stamps, at_stamp=rows.constant(at_stamp), **candle, close=close, volume=volume)
    positive = (pl.when(pl.col(role) > 0).then(role) for role in RANGE)
    return table.with_columns(*positive, pl.when(pl.col("volume") >= 0).then("volume"))


def _stamps(rows: Rows) -> tuple[pl.Series, bool]:
    """Each row's moment, and whether the file gives times of day. A date alone is a UTC day."""
    stamps, cells, headings = rows.stamps("date"), rows.cells["date"], rows.context.headings
    timed = stamps.offset is not None or isinstance(cells.dtype, pl.Datetime) or (stamps.wall % DAY != 0).any()
    timed = timed or (cells.dtype == pl.String and cells.str.contains(r"\d:\d\d").any())
    if not timed and "time" in rows and headings["time"] != headings["date"]:
        clock = clocks.times_of_day(rows.cells["time"], "text", rows.context.spelling.comma)
        if clock is not None:
            stamps, timed = clocks.Stamps(stamps.wall + clock.fill_null(0), None), True
    at_midnight = stamps.offset is None and (stamps.wall % DAY == 0).all()
    if not timed or (at_midnight and not rows.options.timezone):
        return stamps.wall, timed
    return rows.moments(stamps), timed


def _closes_at_stamp(rows: Rows, stamps: pl.Series, timed: bool) -> bool:
    """The vendor, the columns' names or the user must say so, or the contrary."""
    headings = {role: plain(name) for role, name in rows.context.headings.items()}
    if rows.layout.vendor:
        return rows.layout.stamped_at_close
    if timed and (
        "clos" in headings["date"] or headings["date"].startswith("end") or (stamps % DAY >= DAY - GRACE).all()
    ):
        return True
    if any(role in rows for role in RANGE):
        return False
    if rows.options.price_at:
        return rows.options.price_at == "stamp"
    if "clos" in headings["close"] or (not timed and ("close" in rows.options.columns or "last" in headings["close"])):
        return False
    raise InputError(WHEN_PRICED)


def to_days(table: pl.DataFrame, layout: Layout, audit: Audit) -> pl.DataFrame:
    """One table's rows as daily candles. The spacing of the stamps tells their period."""
    table = table.sort("stamp", maintain_order=True)
    gaps = np.diff(table["stamp"].unique(maintain_order=True).to_numpy())
    period = int(np.median(gaps)) if len(gaps) else DAY
    if len(gaps) >= 3 and np.quantile(gaps, 0.25) >= 3 * DAY:
        days = round(period / DAY)
        name = "weekly" if days == 7 else "monthly" if 28 <= days <= 31 else f"{days} days apart"
        raise InputError(
            f"its prices are {name}, and the study needs one for each day. Export daily or intraday prices"
        )
    if period < 20 * HOUR:
        table = _merge_intraday(table, period, layout, audit)
    elif table["at_stamp"][0]:
        table = _snapshots(table, audit)
    else:
        table = table.with_columns(date=pl.col("stamp") // DAY)
    return table.select(pl.col("date").cast(pl.Int32).cast(pl.Date), *CANDLE, "volume")


def _snapshots(table: pl.DataFrame, audit: Audit) -> pl.DataFrame:
    """Each day's price that is nearest to the file's usual time of day. A live last row is far from it."""
    usual = int(np.quantile((table["stamp"].to_numpy() + DAY // 2) % DAY - DAY // 2, 0.5, method="nearest"))
    due = (pl.col("stamp") - usual + DAY // 2) // DAY * DAY + usual
    table = table.with_columns(date=(due + GRACE) // DAY - 1, off=(pl.col("stamp") - due).abs())
    astray = (pl.col("off") > LATEST) | (pl.col("off") > pl.col("off").min().over("date"))
    return audit.leave_out(table, astray, "price not at the end of a day")


def _merge_intraday(table: pl.DataFrame, period: int, layout: Layout, audit: Audit) -> pl.DataFrame:
    """A day that stops earlier than most has no close. The first, if it starts later than most, has only a close."""
    close, again = pl.col("close"), pl.col("stamp").diff().eq_missing(0)
    if len(clashes := table.filter(again, close.diff().abs() > AGREEMENT * close)["stamp"].cast(pl.Datetime("ns"))):
        raise InputError(f"{clashes[0]} UTC is given twice, with different closes. Give the prices of one asset")
    table = audit.leave_out(table, again, "repeated time")
    at_stamp = table["at_stamp"][0]
    within = pl.col("stamp") - (min(GRACE, period // 2) if at_stamp else 0)
    # A lone price's volume may be its period's or the last 24 hours'. CoinGecko's is the latter.
    lone = at_stamp and not table["high"].count()
    volume = pl.col("volume").last() if layout.stamped_at_close else pl.col("volume").sum()
    days = table.group_by(date=within // DAY, maintain_order=True).agg(
        pl.col("open").first(),
        pl.col("high").max(),
        pl.col("low").min(),
        close.last(),
        volume=pl.when(pl.col("volume").count() > 0, layout.stamped_at_close or not lone).then(volume),
        first=(within % DAY).first(),
        last=(within % DAY).last(),
        rows=pl.len(),
    )
    early = pl.col("last").quantile(0.5, "higher") - pl.col("last")
    unfinished = (early > max(LATEST, period)) | ((early > period // 2) & (pl.col("date") == pl.col("date").max()))
    whole = days.filter(~unfinished)
    rows = int(whole["rows"].sum())
    audit.left_out.update({"unfinished day": table.height - rows, "merged into its day's candle": rows - whole.height})
    late = pl.col("first") - pl.col("first").quantile(0.5, "lower") > period // 2
    return whole.with_columns(pl.when(~late | (pl.int_range(pl.len()) > 0)).then(pl.col(*RANGE, "volume")))
