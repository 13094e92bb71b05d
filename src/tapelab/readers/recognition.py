"""Which layout a header is, on the evidence of its names. A header that fits none, or two, is told so."""

import re
import shlex
from collections.abc import Mapping, Sequence
from functools import lru_cache

from tapelab.errors import InputError
from tapelab.readers.layout import UNREAD, Layout, plain
from tapelab.readers.layouts import DAYS, LAYOUTS
from tapelab.readers.options import OPTIONAL, REQUIRED
from tapelab.readers.text import ENCODING_ADVICE, UNDECODED

BARS = "it holds bars of several trades, each with its high and low. Export it with one trade a row"
BEST_BID = re.compile(r"((national|nbbo)(best)?|best)bid(price|px)?|nbb")
FORMATS = "Parquet, Arrow, DBN or xlsx, plain or packed with gzip, zip, zstd, bzip2 or xz"


def layout_of(header: Sequence[str], kind: str | None, mapping: Mapping[str, str], below: Sequence[str] = ()) -> Layout:
    """`below` is the line under the header, if the table is text."""
    layouts = fitting(header, kind, mapping, below)
    if not layouts:
        raise InputError(_no_fit(header, kind, mapping))
    if len(layouts) > 1:
        kinds = " or ".join(f"--kind {layout.kind}" for layout in layouts)
        raise InputError(f"it fits {' and '.join(layout.name for layout in layouts)} alike. Say which with {kinds}")
    if layouts[0].serves(kind):
        _require_one_column_each(layouts[0], header, mapping)
        _require_one_book(layouts[0], header, mapping)
    return layouts[0]


def fitting(
    cells: Sequence[str], kind: str | None, mapping: Mapping[str, str], below: Sequence[str] = ()
) -> list[Layout]:
    """The layouts that the evidence leaves, which may be of another `kind`.

    A vendor's marks settle it. Of plain tables, one yields to another that reads all of its columns and more; and to
    a vendor's layout of another kind that reads over twice as many, as the time and price of a trade are no candle.
    """
    if kind == "extra":  # any table with a date, whoever wrote it
        dates = " ".join([*map(plain, mapping.get("date", "").split("|")), DAYS, "week month"])
        table = Layout("a daily table", kind, {"date": dates, "known_at": "known_at available_at published_at"})
        return [table] if "date" in table.positions(cells, mapping) else []
    claimed = _claiming(tuple(cells), tuple(mapping.items()))
    row = "\t".join(cell.strip() for cell in below).rstrip("\t")
    by_row = [one for one in claimed if one.first_row and kind in (None, one.kind) and re.fullmatch(one.first_row, row)]
    claimed = [layout for layout in claimed if not layout.first_row]
    vendors = [layout for layout in claimed if layout.vendor]
    if of_kind := [layout for layout in vendors if layout.serves(kind)]:
        return of_kind[:1]

    def read(layout: Layout) -> set[int]:
        weak = ("time", "symbol") if layout.kind == "prices" else ()  # any trade has these too
        return {at for role, at in layout.positions(cells, mapping).items() if role not in weak}

    tables = [layout for layout in claimed if layout.serves(kind)]
    tables = [layout for layout in tables if layout.kind == "orders"] or tables  # any other would drop the orders' ids
    tables = [layout for layout in tables if not any(read(layout) < read(other) for other in tables)]
    if vendors and not (tables and (mapping or 2 * len(read(tables[0])) >= len(read(vendors[0])))):
        return vendors[:1]
    return tables or by_row


@lru_cache(64)  # thousands of files share one header
def _claiming(cells: tuple[str, ...], mapping: tuple[tuple[str, str], ...]) -> list[Layout]:
    return [layout for layout in LAYOUTS if layout.claims(cells) and not layout.missing(cells, dict(mapping))]


def _require_one_column_each(layout: Layout, cells: Sequence[str], mapping: Mapping[str, str]) -> None:
    if layout.headerless:
        return
    rivals, names = layout.candidates(cells, mapping), [cell.strip().casefold() for cell in cells]
    for role, at in layout.positions(cells, mapping).items():
        same = {names[at]} if role in mapping else {names[at], f"{names[at]}.1"}  # as pandas renames a second one
        if names[at] and not mapping.get(role, "").isdecimal() and sum(map(names.count, same)) > 1:
            rivals[role] = [other for other, name in enumerate(names) if name in same]
    for role, places in rivals.items():
        if len(places) > 1 and role in f"{REQUIRED.get(layout.kind)} {OPTIONAL.get(layout.kind)}":
            listed = " or ".join(f"{shlex.quote(cells[at].strip())} (column {at + 1})" for at in places[:6])
            optional = f", or {UNREAD}" if role in OPTIONAL[layout.kind].split() else ""
            raise InputError(
                f"read as {layout.name}, its {role} could be {listed}. "
                f"Say which with --columns.{role} and the column's name or number{optional}"
            )


def _require_one_book(layout: Layout, cells: Sequence[str], mapping: Mapping[str, str]) -> None:
    """A table with the best bid beside a venue's may hold only the quotes that changed the NBBO."""
    if layout.kind != "quotes" or layout.best != "no" or "bid" in mapping:
        return
    best = [cell.strip() for cell in cells if BEST_BID.fullmatch(plain(cell))]
    if best and (own := cells[layout.positions(cells, mapping)["bid"]].strip()) not in best:
        raise InputError(
            f"it has a venue's bid, {own}, and the market's best, {best[0]}. If it holds every quote of each venue, "
            f"add --columns.bid {shlex.quote(own)}. If it is a table of the NBBO, export the best sizes too; then, "
            "unless it is TAQ's or WRDS's, name the four best columns and add --columns.venue none"
        )


def _no_fit(cells: Sequence[str], kind: str | None, mapping: Mapping[str, str]) -> str:
    """What a header lacks, and how to write the mapping that mends it."""
    if any(UNDECODED in cell or "\0" in cell for cell in cells):
        return f"no layout fits it: it is not text that can be read, nor {FORMATS}. {ENCODING_ADVICE}"
    if kind in ("ticks", "trades") and ({"open", "high", "low"} <= set(map(plain, cells)) or _has_candle(cells)):
        return BARS
    shown = ", ".join(shlex.quote(cell.strip()[:40]) for cell in cells[:30]) + (", ..." if len(cells) > 30 else "")
    if kind == "extra":
        return f"it has no column of dates. Its columns are: {shown}. Name that one with --columns.date NAME"
    numbered = "with no header, give each column's number, from 1"
    layout = _nearest(cells, kind, mapping)
    if kind is None and len(layout.positions(cells, mapping)) < 2:
        return (
            f"no layout fits it. Its first line is: {shown}. Say what it holds with --kind, and which column holds "
            f"what, as in --columns.time NAME; {numbered}."
        )
    needs = layout.missing(cells, mapping)
    missing = [need.split("|")[0] for need in needs]
    flags = " ".join(" or ".join(f"--columns.{role} NAME" for role in need.split("|")) for need in needs)
    optional = f" Optional: {', '.join(OPTIONAL[layout.kind].split())}." if OPTIONAL[layout.kind] else ""
    return (
        f"no layout fits it. As {layout.name}, it has no column for {', '.join(needs).replace('|', ' or ')}. "
        f"Its columns are: {shown}. Say which holds what with {flags} "
        f'(in a TOML file: columns = {{ {missing[0]} = "NAME" }}); {numbered}.{optional}'
    )


def _has_candle(cells: Sequence[str]) -> bool:
    """Whether four numbers in a row are an open, a high, a low and a close."""
    values = [float(cell) if re.fullmatch(r"\s*\d+\.?\d*\s*", cell) else 0.0 for cell in cells]
    return any(
        0.8 * high < low <= min(opened, close) <= max(opened, close) <= high
        for opened, high, low, close in zip(values, values[1:], values[2:], values[3:], strict=False)
    )


def _nearest(cells: Sequence[str], kind: str | None, mapping: Mapping[str, str]) -> Layout:
    """The layout that a header which fits none comes closest to."""
    if kind == "ticks" and mapping.get("order", UNREAD).lower() != UNREAD:
        kind = "orders"
    candidates = [layout for layout in LAYOUTS if kind in (None, layout.kind) and layout.claims(cells)]
    return min(
        (layout for layout in candidates if not layout.headerless and layout.missing(cells, mapping)),
        key=lambda one: (not one.vendor, len(one.missing(cells, mapping)) - len(one.positions(cells, mapping))),
    )
