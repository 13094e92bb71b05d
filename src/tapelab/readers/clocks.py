"""Dates and times in their many spellings. A moment is a count of nanoseconds since 1970."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import polars as pl
import pyarrow as pa

from tapelab.errors import InputError
from tapelab.readers.layout import Clock
from tapelab.readers.numerals import integers, numbers

SECOND = 10**9
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND
FIRST_DAY, LAST_DAY = -25_567, 47_482  # 1900 and 2100: anything outside is a misreading
UNIX_UNITS = {1000 ** (3 - k): (1e8 * 1000**k, 4.1e9 * 1000**k) for k in range(4)}  # by nanoseconds: 1973 to 2099

# Dates that can be read only in one order, and the dates that can be read in either.
ONLY_DAY_FIRST = r"^\W*(1[3-9]|[23]\d)[./-]\d\d?[./-]\d\d"
ONLY_MONTH_FIRST = r"^\W*\d\d?[./-](1[3-9]|[23]\d)[./-]\d\d"
EITHER_ORDER = r"^\W*\d\d?[./-]\d\d?[./-]\d\d"

COUNT = re.compile(r"\W*(\d+([.,]\d+)?(e\+?\d+)?|\d{1,3}([,.\s]\d{3})+|0x[0-9a-f]+)\W*", re.I)
TIME_OF_DAY = r"(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,](?<fraction>\d+))?)? ?(?<half>[AP]M)?"
ZONE = r"(?<zone>Z|UTC|[A-Z]{1,3}T|MSK)? ?(?:(?<hours>[+-]\d\d):?(?<minutes>\d\d)?)?"
STAMP = rf"^(?<date>.+?)(?:(?:[TD]|,? +|:){TIME_OF_DAY} ?{ZONE})?$"
# Hours ahead of UTC. Any other abbreviation names no zone: CST is Chicago's and Taipei's, IST India's and Ireland's.
ABBREVIATIONS = {"Z": 0, "UTC": 0, "GMT": 0, "EST": -5, "EDT": -4, "CDT": -5, "MDT": -6, "PDT": -7, "CET": 1, "CEST": 2}
ABBREVIATIONS |= {"EET": 2, "EEST": 3, "MSK": 3, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11}


class Stamps(NamedTuple):
    wall: pl.Series  # as the clock showed it
    offset: pl.Series | int | None  # the clock's lead over UTC; None or null where the file names no zone
    serial: bool = False  # they were read as a spreadsheet's serial days, yet could be seconds since midnight


def stamps(cells: pl.Series, day_first: bool, comma: bool) -> Stamps:
    """Dates with or without a time of day, from text, a typed column or a count since 1970."""
    if isinstance(cells.dtype, pl.Datetime):
        zone = cells.dtype.time_zone
        if (
            zone
            and zone[0] not in "+-"
            and (steady := _steady_offset(moments := cells.dt.epoch("ns"), zone)) is not None
        ):
            return Stamps(moments + steady, pl.Series([steady]).new_from_index(0, len(cells)))
        offset = (cells.dt.base_utc_offset() + cells.dt.dst_offset()) if zone else None
        wall = cells.dt.replace_time_zone(None).dt.epoch("ns")
        return Stamps(wall, None if offset is None else offset.dt.total_nanoseconds())
    if cells.dtype == pl.Date:
        return Stamps(cells.dt.epoch("ns"), None)
    if cells.dtype == pl.String:
        if len(cells) > 1 and not cells.has_nulls() and cells[0] and (cells == cells[0]).all():  # as a day's dates are
            one = _one_stamp(cells[0], day_first, comma)
            lead = one.offset.item() if isinstance(one.offset, pl.Series) else one.offset
            return Stamps(one.wall.new_from_index(0, len(cells)), lead, one.serial)
        first = cells.filter(cells != "").head(9)
        if sum(bool(COUNT.fullmatch(cell[:99])) for cell in first.to_list()) * 2 < len(first):
            return _iso(cells, first) or _written(cells, day_first)
    return _counted(cells, comma)


def _iso(cells: pl.Series, first: pl.Series) -> Stamps | None:
    """ISO 8601 throughout, which Arrow parses several times faster. It is slow to fail, so the `first` go ahead."""
    zone = re.search(r":\d\d(?:\.\d+)?(Z|[+-]\d\d:?\d\d)$", first[0]) if len(first) else None

    def parsed(text: pl.Series, in_utc: bool) -> pl.Series:
        return pl.Series(text.to_arrow().cast(pa.timestamp("ns", "UTC" if in_utc else None))).to_physical()

    try:
        parsed(first, bool(zone))
        moments = parsed(cells, bool(zone))
        if zone is None or zone[1] == "Z":
            return Stamps(moments, 0 if zone else None)
        wall = parsed(cells.str.head(-len(zone[1])), False)
        return Stamps(wall, wall - moments)
    except pa.ArrowInvalid:
        return None


@lru_cache(1024)
def _one_stamp(text: str, day_first: bool, comma: bool) -> Stamps:
    return stamps(pl.Series([text]), day_first, comma)


def _counted(cells: pl.Series, comma: bool) -> Stamps:
    """Unix time in any unit, which its size tells; or a date as 20240131 or as a spreadsheet's serial number."""
    whole = integers(cells, comma)
    if whole.count() == len(whole) > 0:
        least, most = whole.to_numpy().min(), whole.to_numpy().max()
        for nanoseconds, (first, last) in UNIX_UNITS.items():
            if first <= least and most <= last:
                return Stamps(whole * nanoseconds, 0)
    n, exact = pl.col("n"), pl.col("whole")
    frame = pl.DataFrame({"whole": whole, "n": numbers(cells, comma).fill_null(whole) if whole.has_nulls() else whole})
    if frame["n"].is_between(1e8, 4.1e18).sum() * 2 < frame["n"].count():
        serial = pl.when(n.is_between(30_000, 73_000)).then(((n - 25_569) * 86_400_000).round().cast(pl.Int64) * 10**6)
        digits = _dates(whole.cast(pl.String), False) * DAY
        days = frame.select(serial).to_series()
        return Stamps(days.fill_null(digits), None, serial=days.count() > 0 and not _fractions_of_days(frame["n"]))
    unit = pl.coalesce(pl.when(n.is_between(*counts)).then(nanoseconds) for nanoseconds, counts in UNIX_UNITS.items())
    rounded = (n * (unit / 1000)).round().cast(pl.Int64) * 1000  # a float holds only microseconds
    return Stamps(frame.select(pl.coalesce(exact * unit, rounded)).to_series(), 0)


def _fractions_of_days(serials: pl.Series) -> bool:
    """Whether the numbers have long fractions that are whole milliseconds of a day, as seconds' fractions are not."""
    values = serials.drop_nulls().cast(pl.Float64).to_numpy()
    milliseconds, digits = values * 86_400_000, values * 10**5
    return bool(
        (abs(milliseconds - milliseconds.round()) < 0.02).mean() > 0.9 and (abs(digits - digits.round()) > 0.001).any()
    )


def _written(cells: pl.Series, day_first: bool) -> Stamps:
    distinct = cells.unique(maintain_order=True)
    text = distinct.str.normalize("NFKC").str.strip_chars(' \t"').str.to_uppercase()
    text = text.str.replace(r"^(\d{8})[ T](\d\d)(\d\d)(\d\d)(?:[ .](\d+))?$", "$1 $2:$3:$4.${5}0")  # NinjaTrader's
    text = text.str.replace(r"( \d\d?:\d\d:\d\d):(\d{3})", "$1.$2")
    parts = text.str.extract_groups(STAMP).struct.unnest()
    sign = pl.when(pl.col("hours").str.starts_with("-")).then(-1).otherwise(1)
    ahead = pl.col("hours").cast(pl.Int64) * HOUR + sign * pl.col("minutes").cast(pl.Int64).fill_null(0) * MINUTE
    clock = pl.when(pl.col("hour").is_null()).then(0).otherwise(_since_midnight(unpadded=False))
    found = parts.select(
        cell=distinct,
        wall=pl.lit(_dates(parts["date"], day_first)) * DAY + clock,
        offset=pl.coalesce(
            ahead, pl.col("zone").replace_strict(ABBREVIATIONS, default=None, return_dtype=pl.Int64) * HOUR
        ),
    )
    found = cells.to_frame("cell").join(found, on="cell", how="left", maintain_order="left")
    return Stamps(found["wall"], found["offset"] if found["offset"].count() else None)


def _dates(text: pl.Series, day_first: bool) -> pl.Series:
    """Days since 1970."""
    distinct = text.drop_nulls().unique()
    words = distinct.str.replace(r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*\W+", "").str.replace_all(r"[\s,./-]+", " ")
    words = words.str.replace(r"^(\d\d?)([A-Z]{3})(\d+)$", "$1 $2 $3").str.replace(r"([A-Z]{3})[A-Z]+", "$1")
    words = words.str.replace(r"^(\d{4}) (\d\d)$", "$1 $2 01").str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1 $2 $3")
    order = "%d %m" if day_first else "%m %d"
    days = pl.Series([None] * len(distinct), dtype=pl.Int64)
    for shape, spelling in (
        (r"\d{4} \d+ \d+", "%Y %m %d"),
        (r"\d\d? \d\d? \d{4}", f"{order} %Y"),
        (r"\d\d? \d\d? \d\d", f"{order} %y"),
        (r"\d\d? [A-Z]{3} \d{4}", "%d %b %Y"),
        (r"\d\d? [A-Z]{3} \d\d", "%d %b %y"),
        (r"[A-Z]{3} \d\d? \d{4}", "%b %d %Y"),
    ):
        if (shaped := words.str.extract(f"^({shape})$")).count():
            days = days.fill_null(shaped.str.to_date(spelling, strict=False).cast(pl.Int64))
    days = days.set(~days.is_between(FIRST_DAY, LAST_DAY).fill_null(True), None)
    return text.replace_strict(distinct, days, default=None, return_dtype=pl.Int64)


def _since_midnight(unpadded: bool) -> pl.Expr:
    hour, minute = pl.col("hour").cast(pl.Int64, strict=False), pl.col("minute").cast(pl.Int64, strict=False)
    second = pl.col("second").cast(pl.Int64, strict=False).fill_null(0)
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + (pl.col("half") == "PM") * 12)
    digits = pl.col("fraction").str.zfill(6) if unpadded else pl.col("fraction")
    fraction = digits.str.pad_end(9, "0").str.head(9).cast(pl.Int64, strict=False).fill_null(0)
    valid = (hour < 24) & (minute < 60) & (second < 60)
    return pl.when(valid).then(hour * HOUR + minute * MINUTE + second * SECOND + fraction)


def times_of_day(cells: pl.Series, clock: Clock, comma: bool) -> pl.Series | None:
    """Nanoseconds since midnight, or None if the column holds whole timestamps."""
    if cells.dtype == pl.Time:
        return cells.cast(pl.Int64)
    if cells.dtype == pl.Duration:
        return cells.dt.total_nanoseconds()
    if cells.dtype.is_temporal():
        return None
    if cells.dtype == pl.String:
        first = cells.drop_nulls().head(9).to_list()
        if any(re.match(r"\W*\d\d?:\d\d", cell) for cell in first):
            return _clock_text(cells, clock == "unpadded")
        if any(":" in cell for cell in first):
            return None
    if clock in ("text", "unpadded"):
        return None
    if clock == "digits":
        since = _clock_digits(cells if cells.dtype == pl.Int64 else numbers(cells, comma).cast(pl.Int64, strict=False))
    else:
        since = (numbers(cells, comma) * (SECOND if clock == "seconds" else 10**6)).round().cast(pl.Int64, strict=False)
    valid = since.is_between(0, DAY, closed="left")
    return since if valid.all() else since.set(~valid.fill_null(True), None)


def _clock_text(cells: pl.Series, unpadded: bool) -> pl.Series:
    """`unpadded` says that the digits after the point count microseconds: `.5000` is 5 ms."""
    if not unpadded:
        width = len("HH:") + len(cells.drop_nulls()[0].partition(":")[2])
        padded = "1970-01-01 " + cells.str.pad_start(width, "0")  # if all are alike but for an unpadded hour
        if (found := _iso(padded, padded.drop_nulls().head(99))) and found.offset is None:
            return found.wall
        times = cells.str.to_time("%H:%M:%S%.f", strict=False, cache=False)
        if times.null_count() == cells.null_count():
            return times.cast(pl.Int64)
    parts = cells.str.strip_chars(' \t"').str.to_uppercase().str.extract_groups(f"^{TIME_OF_DAY}$").struct.unnest()
    return parts.select(_since_midnight(unpadded)).to_series()


def _clock_digits(digits: pl.Series) -> pl.Series:
    """HHMMSS, then 0, 3, 6 or 9 digits of a second: TAQ has had the last three over the years."""
    typical = digits.gather_every(len(digits) // 99 + 1).median()  # just after midnight, the digits are few
    places = next((places for places in (0, 3, 6) if isinstance(typical, float) and typical < 10 ** (6 + places)), 9)
    written = (digits.fill_null(-1) if digits.has_nulls() else digits).to_numpy()  # NumPy divides several times faster
    minutes = written // 10 ** (places + 2)
    # HHMMSS read as one number counts 100 seconds to the minute and 100 minutes to the hour.
    since = written * 10 ** (9 - places) - (minutes + minutes // 100 * 60) * (40 * SECOND)
    return pl.Series(since).set(digits.is_null(), None) if digits.has_nulls() else pl.Series(since)


def _steady_offset(moments: pl.Series, zone: str) -> int | None:
    """The zone's offset, if it holds from a day before the first moment to a day after the last."""
    first, last = moments.min(), moments.max()
    if not isinstance(first, int) or not isinstance(last, int):
        return 0
    days = range(first // DAY - 1, last // DAY + 3)
    offsets = {datetime.fromtimestamp(day * 86_400, UTC).astimezone(ZoneInfo(zone)).utcoffset() for day in days[:60]}
    offset = offsets.pop()
    return None if offsets or offset is None or len(days) > 60 else int(offset.total_seconds()) * SECOND


def from_zone(wall: pl.Series, zone: str) -> pl.Series:
    """The moments at which a zone's clocks showed these times."""
    if (offset := _steady_offset(wall, zone)) is not None:
        return wall - offset
    times = wall.cast(pl.Datetime("ns"))
    moments = times.dt.replace_time_zone(zone, ambiguous="null", non_existent="null").dt.epoch("ns")
    if moments.null_count() > wall.null_count():
        time = times.filter(moments.is_null()).drop_nulls()[0]
        raise InputError(
            f"clocks in {zone} skip or repeat the time {time}. If the file is in another zone, "
            "name it with --timezone; else export it in UTC"
        )
    return moments


def days_in(moments: pl.Series, zone: str) -> pl.Series:
    """The date that each moment has in a zone."""
    if (offset := _steady_offset(moments, zone)) is not None:
        days = {(end + offset) // DAY for end in (moments.min(), moments.max()) if isinstance(end, int)}
        if len(days) == 1 and not moments.has_nulls():
            return pl.Series(list(days), dtype=pl.Date).new_from_index(0, len(moments))
        return ((moments + offset) // DAY).cast(pl.Int32).cast(pl.Date)
    return moments.cast(pl.Datetime("ns", "UTC")).dt.convert_time_zone(zone).dt.date()
