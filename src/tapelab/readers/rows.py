"""A block of a table's rows, read role by role. Every row that is left out is counted under one reason."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from unicodedata import normalize

import polars as pl

from tapelab.errors import InputError
from tapelab.markets.options import US_CALENDAR
from tapelab.readers import clocks, numerals
from tapelab.readers.layout import Layout
from tapelab.readers.options import ReadOptions
from tapelab.readers.spelling import Spelling
from tapelab.readers.symbols import spelt, symbol_key, wanted
from tapelab.readers.table import Block
from tapelab.readers.tally import Tally
from tapelab.readers.text import UNDECODED

RAGGED = "wrong number of fields"
WHOLE_FLOAT = re.compile(r"^([+-]?\d+)\.0$")  # as pandas writes a column of codes that has a gap
FRACTIONS = {"milliseconds": 10**6, "nanoseconds": 1}  # columns with three more digits of the time, in nanoseconds
TELLING = ("id", "amount", "sent", "item", "token")  # the roles that tell apart rows which are otherwise alike
SLASHES = str.maketrans("/\\", "\u2215\u2216")  # to characters that look like them
NAMES_UTC = re.compile(r"(?<![a-z])(utc|gmt)(?![a-z]| ?[+-] ?\d)", re.I)  # `Gmt time`, but not `Time (UTC+8)`


class UnknownZone(InputError):
    """The times name no zone, and neither does the layout or the user."""


@dataclass(frozen=True)
class Context:
    """What holds for every block of a table."""

    layout: Layout
    options: ReadOptions
    spelling: Spelling
    headings: Mapping[str, str]  # role: the column's name in the file
    named: Mapping[str, str]  # role: the value that the file's name gives
    block_times: pl.DataFrame | None = None
    round_lots: Mapping[str, int] = field(default_factory=dict)  # those other than 100 shares, by a symbol's key
    calendar: str = US_CALENDAR  # of stocks: their days are its dates


def for_distinct(cells: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`change(cells)`, worked out once for each distinct value."""
    if isinstance(cells.dtype, pl.Enum):
        categories = cells.dtype.categories.to_list()
        changed = change(pl.Series(categories + [None] * cells.has_nulls(), dtype=pl.String))
        if len(set(changed.to_list())) == 1:
            return changed.new_from_index(0, len(cells))
        places = cells.to_physical().cast(pl.UInt32)
        return changed[places.fill_null(len(categories)) if cells.has_nulls() else places]
    distinct = _distinct(cells)
    changed = change(distinct)
    if changed.dtype == distinct.dtype and changed.equals(distinct):
        return cells
    if changed.n_unique() == 1:
        return changed.new_from_index(0, len(cells))
    if changed.dtype == pl.Boolean and not changed.has_nulls() and not distinct.has_nulls():
        return cells.is_in(distinct.filter(changed).implode())
    return cells.replace_strict(distinct, changed, return_dtype=changed.dtype)


def _distinct(cells: pl.Series) -> pl.Series:
    """Symbols and dates come in runs, and finding where those start is quicker than hashing every row."""
    if cells.has_nulls() or cells.dtype != pl.String:
        return cells[:1] if cells.null_count() == len(cells) else cells.unique()
    changes = cells[1:] != cells[:-1]
    return pl.concat([cells[:1], cells[1:].filter(changes)]).unique() if changes.any() else cells[:1]


def tidy(cells: pl.Series, case: Callable[[str], str] = str.upper) -> pl.Series:
    """For a few values, which Python tidies in less time than Polars takes to start."""
    values = [case(normalize("NFKC", cell or "").strip(' \t"')) for cell in cells.cast(pl.String).to_list()]
    return pl.Series([WHOLE_FLOAT.sub(r"\1", value) for value in values], dtype=pl.String)


def _without_separators(names: pl.Series) -> pl.Series:
    return pl.Series([name and name.translate(SLASHES) for name in names.to_list()], dtype=pl.String)


def _has_gaps(cells: pl.Series) -> bool:
    return cells.has_nulls() or (cells.dtype == pl.String and (cells == "").any())


def _as_plain(cells: pl.Series) -> pl.Series:
    """Categories and lists become text."""
    if isinstance(cells.dtype, pl.List):
        return cells.cast(pl.List(pl.String)).list.join(",")
    return cells.cast(pl.String) if isinstance(cells.dtype, pl.Categorical | pl.Enum | pl.Null) else cells


class Rows:
    def __init__(self, block: Block, context: Context) -> None:
        self.cells = pl.DataFrame([cells if cells.name in block.coded else _as_plain(cells) for cells in block.cells])
        self.context, self.layout, self.options = context, context.layout, context.options
        self.tally = Tally(read=block.cells.height + len(block.ragged), unreadable=len(block.ragged))
        self._kept = self.constant(True)
        if block.ragged:
            self.tally.left_out[RAGGED] = len(block.ragged)
            self.tally.example = (0, f"the line {block.ragged[0][:80]!r} has the {RAGGED}")
        if self.cells.height and all(map(_has_gaps, self.cells)):
            blank = pl.all_horizontal(pl.selectors.string().fill_null("") == "", (~pl.selectors.string()).is_null())
            self.leave_out(self.cells.select(blank).to_series(), "blank row")

    def __contains__(self, role: str) -> bool:
        return role in self.cells.columns

    def constant(self, value: object, dtype: pl.DataType | type[pl.DataType] | None = None) -> pl.Series:
        return pl.Series([value], dtype=dtype).new_from_index(0, self.cells.height)

    def leave_out(self, rows: pl.Series, reason: str) -> pl.Series:
        """Returns the rows that were still in."""
        rows = rows & self._kept
        if count := int(rows.sum()):
            self.tally.left_out[reason] += count
            self._kept &= ~rows.fill_null(False)
        return rows

    def unreadable(self, rows: pl.Series, role: str) -> None:
        if not rows.any():
            return
        places = self.leave_out(rows, f"unreadable {role.replace('_', ' ')}").arg_true()
        self.tally.unreadable += len(places)
        if len(places) and (not self.tally.example or places[0] + 1 < self.tally.example[0]):
            value = self.cells[role][places[0]] if role in self else self.context.named.get(role)
            shown = "nothing" if value in (None, "") else repr(str(value)[:60])
            self.tally.example = (places[0] + 1, f"the column {self.context.headings.get(role, role)!r} holds {shown}")

    def unexplained(self, rows: pl.Series, role: str) -> list[str]:
        """The distinct values of these rows, where nothing else has left them out."""
        return sorted(set(tidy(self.cells[role].filter(rows & self._kept).unique()))) if rows.any() else []

    def any_kept(self) -> bool:
        return self._kept.any()

    def keep(self, **columns: pl.Series) -> pl.DataFrame:
        frame = pl.DataFrame(columns)
        return frame if self._kept.all() else frame.filter(self._kept)

    def glance(self, role: str, exact: bool = False) -> pl.Series:
        """Floats, or integers if `exact`. Null where the column or the value is missing, or is no number."""
        if role not in self:
            return self.constant(None, pl.Int64 if exact else pl.Float64)
        cells, spelling = self.cells[role], self.context.spelling
        values = (numerals.integers if exact else numerals.numbers)(cells, spelling.comma)
        if spelling.fractions and role in ("price", "bid", "ask") and cells.dtype == pl.String:
            return values.zip_with(~cells.str.contains(numerals.FRACTION_MARK), numerals.fractions(cells))
        return values

    def number(self, role: str, required: bool = False, exact: bool = False) -> pl.Series:
        """As `glance`, but a value that is no number makes its row unreadable."""
        values = self.glance(role, exact)
        if role in self and values.has_nulls():
            self.unreadable(values.is_null() & (required or ~numerals.is_missing(self.cells[role])), role)
        return values

    def optional(self, role: str, exact: bool = False) -> pl.Series:
        """As `glance`, but the values that are no numbers are counted."""
        values = self.glance(role, exact)
        if role in self and values.null_count() > self.cells[role].null_count():
            self.count_missing(values.is_null() & ~numerals.is_missing(self.cells[role]), role)
        return values

    def count_missing(self, rows: pl.Series, role: str) -> None:
        self.tally.not_understood[self.context.headings.get(role, role)] += int((rows & self._kept).sum())

    def sequence(self) -> pl.Series:
        """A column that is read as the id too may hold any text."""
        is_id = "id" in self and self.context.headings.get("id") == self.context.headings.get("sequence")
        return (self.glance if is_id else self.optional)("sequence", exact=True)

    def ids(self) -> dict[str, pl.Series]:
        """The column `id`, if the table has any of its parts: it tells rows apart, and is not handed on."""
        parts = [role for role in TELLING if role in self]
        if not parts or ("log_index" in self and "id" not in self):
            return {}
        ids = self.cells.select(parts).hash_rows()
        return {"id": ids.set(self.cells["id"].is_null(), None) if parts == ["id"] else ids}

    def units(self, role: str, per_one: float) -> pl.Series:
        """A price or size as a whole number of small units."""
        values = self.number(role)
        units = (values * per_one).round().cast(pl.Int64, strict=False)
        if units.null_count() > values.null_count():
            self.unreadable(units.is_null() & values.is_not_null(), role)
        return units

    def code(
        self,
        role: str,
        meaning: Callable[[pl.Series], pl.Series] = lambda codes: codes,
        case: Callable[[str], str] = str.upper,
    ) -> pl.Series:
        """A column of few distinct values, in capitals and then through `meaning`. A missing value is empty."""
        if role not in self:
            named = pl.Series([self.context.named.get(role, "")])
            return meaning(tidy(named, case)).new_from_index(0, self.cells.height)
        return for_distinct(self.cells[role], lambda distinct: meaning(tidy(distinct, case)))

    def symbols(self, role: str, missing: str = "") -> pl.Series:
        """Two symbols that could not be decoded would pass for one, so their rows are unreadable."""

        def decoded(names: pl.Series) -> pl.Series:
            return pl.Series([None if UNDECODED in name else name or missing for name in names], dtype=pl.String)

        names = self.code(role, decoded, spelt)
        if names.has_nulls():
            self.unreadable(names.is_null(), role)
            return names.fill_null(missing)
        return names

    def chosen(self, symbols: pl.Series) -> pl.Series:
        """Leave out the symbols not asked for. The others lose any path separator, since they name partitions."""
        if asked := wanted(self.options.symbols, self.layout.kind):
            keys = {name: symbol_key(name) for name in symbols.drop_nulls().unique().to_list()}
            self.tally.matched = {asked[key] for key in keys.values() if key in asked}
            matching = [name for name, key in keys.items() if key in asked]
            self.leave_out(~symbols.is_in(matching).fill_null(False), "other symbol")
        return for_distinct(symbols, _without_separators)

    def note_series(self, names: pl.Series) -> None:
        self.tally.series = set(names.filter(self._kept).drop_nulls().unique().to_list()) - {""}

    def stamps(self, role: str, optional: bool = False) -> clocks.Stamps:
        if role not in self and role not in self.context.named:
            raise InputError("its times have no date. Name the date's column with --columns.date NAME")
        cells = self.cells[role] if role in self else self.constant(self.context.named[role])
        stamps = clocks.stamps(cells, self.context.spelling.day_first, self.context.spelling.comma)
        if role == "time" and stamps.serial:  # 34200 is more likely 09:30 in seconds than a day in 1993
            self.unreadable(self.constant(True), role)
        if stamps.wall.has_nulls() and not optional:
            self.unreadable(stamps.wall.is_null(), role)
        return stamps

    def wall_times(self) -> clocks.Stamps:
        """From a timestamp, or from a date and a time of day."""
        since_midnight = clocks.times_of_day(self.cells["time"], self.layout.clock, self.context.spelling.comma)
        if since_midnight is None:
            stamps = self.stamps("time")
            shared = self.context.headings.get("date", "") == self.context.headings.get("time")
            if shared and stamps.wall.count() and (stamps.wall % clocks.DAY == 0).all():
                raise InputError("its rows have dates but no time of day. Name that column with --columns.time NAME")
            return stamps
        if since_midnight.has_nulls():
            self.unreadable(since_midnight.is_null(), "time")
        dates = self.stamps("date").wall
        if not dates.has_nulls() and dates.min() == dates.max():  # one day's file needs one division
            return clocks.Stamps(since_midnight + dates[0] // clocks.DAY * clocks.DAY, None)
        return clocks.Stamps(dates // clocks.DAY * clocks.DAY + since_midnight, None)

    def moments(self, stamps: clocks.Stamps | None = None) -> pl.Series:
        """Each row's time, in nanoseconds since 1970 UTC."""
        wall, offset, _ = stamps or self.wall_times()
        for role, unit in FRACTIONS.items():
            if role in self:  # the time's own digits go first, so that none counts twice
                count = self.optional(role, exact=True)
                wall += (count * unit * (count.is_between(0, 999) & (wall % (1000 * unit) == 0))).fill_null(0)
        if self.layout.local_counts and isinstance(offset, int) and self.options.timezone:
            offset = None
        moments = self.constant(None, pl.Int64) if offset is None else wall - offset
        if moments.null_count() == wall.null_count():
            return moments
        in_utc = any(NAMES_UTC.search(self.context.headings.get(role, "")) for role in ("time", "date"))
        zone = "UTC" if in_utc else self.layout.zone or self.options.timezone
        if zone is None:
            raise UnknownZone(
                "its times name no time zone. Give it, as in --timezone America/Chicago or --timezone UTC"
            )
        if offset is None:
            return clocks.from_zone(wall, zone)
        return moments.fill_null(clocks.from_zone(wall.set(moments.is_not_null(), None), zone))
