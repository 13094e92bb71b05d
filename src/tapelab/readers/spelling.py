"""How a table writes its numbers and dates: the file's own values settle that, or the user does."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import polars as pl

from tapelab.errors import InputError
from tapelab.readers import clocks, numerals
from tapelab.readers.options import ReadOptions
from tapelab.readers.table import Table

NUMERIC_ROLES = ["price", "size", "bid", "ask", "bid_size", "ask_size"]
NUMERIC_ROLES += ["open", "high", "low", "close", "volume", "tweets", "google_trends"]
SAMPLED_ROWS = 1000
LEAST_SIGNED = 0.1  # of the sizes; fewer negative ones are more likely cancellations than sales


class Spelling(NamedTuple):
    comma: bool
    day_first: bool
    fractions: bool  # prices are in 32nds or eighths
    signed: bool  # a sale has a negative size


def settle(table: Table, columns: Mapping[str, int], first: pl.DataFrame, options: ReadOptions) -> Spelling:
    """`first` is the table's first block."""
    sample = _sample(first)

    def values(*roles: str) -> Iterator[pl.Series]:
        """The sample's text; then, as long as the caller goes on, the whole table's."""
        chosen = {role: columns[role] for role in roles if sample.schema.get(role) == pl.String}
        if chosen:
            yield pl.concat([sample[role] for role in chosen])
            for block in table.blocks(chosen):
                yield pl.concat(block().cells.get_columns())

    ticks, comma = table.layout.kind == "ticks", options.decimal == "comma"
    fractions = ticks and options.decimal is None and _all_fractions(values("price"))
    if options.decimal is None:
        comma = _second_reading(
            values(*NUMERIC_ROLES, *filter(str.isdecimal, columns)),  # a number is a column of --extra
            (numerals.ONLY_POINT, numerals.ONLY_COMMA, numerals.either_mark(table.separator)),
            "its mark may set off decimals or thousands. Name the decimal mark: --decimal point or --decimal comma",
        )
        if comma:
            _refuse_thousands_commas(table)
    day_first = options.date_order == "day-first"
    if options.date_order is None:
        day_first = _second_reading(
            values("date", "time", "known_at"),
            (clocks.ONLY_MONTH_FIRST, clocks.ONLY_DAY_FIRST, clocks.EITHER_ORDER),
            "the day or the month may come first. Say which: --date-order day-first or --date-order month-first",
        )
    sizes = numerals.numbers(sample["size"], comma) if ticks and "size" in sample else pl.Series(dtype=pl.Float64)
    return Spelling(comma, day_first, fractions, signed=(sizes < 0).sum() > LEAST_SIGNED * sizes.count())


def _all_fractions(batches: Iterator[pl.Series]) -> bool:
    """Swiss thousands look the same, but three in four of them, such as 12'480, are no count of 32nds."""
    marked = 0
    for values in batches:
        with_mark = values.filter(values.str.contains(numerals.FRACTION_MARK))
        marked += len(with_mark)
        if not marked or with_mark.str.contains(numerals.FRACTION).sum() < 0.99 * len(with_mark):
            return False
    return marked > 0


def _sample(block: pl.DataFrame) -> pl.DataFrame:
    return block if block.height <= SAMPLED_ROWS else block.gather_every(block.height // SAMPLED_ROWS)


def _refuse_thousands_commas(table: Table) -> None:
    """A spreadsheet changes the decimal mark of its numbers, and leaves alone those that it holds as text."""
    first = next(table.blocks({str(at): at for at in range(len(table.header))}))
    for cells in _sample(first().cells).select(pl.col(pl.String)):
        if found := cells.filter(cells.str.contains(r"^\d{1,3}(,\d{3}){2,}$")).first():
            raise InputError(
                f"it has decimal commas, yet {found!r} has commas between thousands. Save it with one style"
            )


def _second_reading(batches: Iterator[pl.Series], patterns: tuple[str, str, str], question: str) -> bool:
    """Whether the values need the second of two readings. The patterns: only the first, only the second, either."""
    doubt = None
    for values in batches:
        if doubt is None and not values.str.contains("|".join(patterns[1:])).any():
            break
        first, second, either = (values.filter(values.str.contains(pattern)) for pattern in patterns)
        if len(first) or len(second):
            return len(second) > len(first)
        doubt = doubt or either.first()
    if doubt is not None:
        raise InputError(f"no value settles how to read {doubt!r}: {question}")
    return False
