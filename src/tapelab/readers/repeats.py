"""Which events are given twice. Rows that look alike are often separate trades, so looks alone prove nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

FILE = "file"  # in a merge, the column that says which file a row is from
FALSE = pl.Series([False])
LONG_RUN = 3  # different rows
MOST_RUNS = 50  # a table whose clock goes back more often is simply unsorted


@dataclass(frozen=True)
class Identity:
    """What tells one event from another."""

    number: Callable[[pl.DataFrame], pl.Series]  # each row's sequence number or hash, if it has one
    time: pl.Expr
    values: Sequence[pl.Expr]  # those that every export of it has alike
    details: Sequence[pl.Expr] = ()  # those that must match too where it has no number

    def same_number(self, rows: pl.DataFrame) -> pl.Series:
        """Rows whose number or id came before: within a file with every other value, between files with `values`.

        Between files, a row repeats only its like in turn: of two fills in a packet that both files hold, two count.
        """
        numbers = self.number(rows)
        if "id" in rows.columns and "time" in rows.columns:  # a transfer's is only its amount or its place
            numbers = numbers.cast(pl.UInt64, wrap_numerical=True).fill_null(rows["id"])
        if _all_differ(numbers):
            return no_rows(rows)
        if FILE not in rows.columns:
            return numbers.is_not_null() & ~rows.select(pl.struct(pl.all()).is_first_distinct()).to_series()
        return numbers.is_not_null() & _in_earlier_file(rows, pl.struct(pl.lit(numbers).alias("number"), *self.values))

    def overlapping(self, rows: pl.DataFrame) -> pl.Series:
        """Rows that an earlier file has too, where the two give the same run of rows and one has no numbers.

        In the time that the files share, most of one's rows must be the other's too, and at more than one moment.
        """
        overlapping = no_rows(rows)
        if not self.number(rows).has_nulls():
            return overlapping
        looks = pl.struct(self.time.alias("moment"), *self.values, *self.details).hash()
        rows = rows.select(FILE, looks=looks, time=self.time, numbered=self.number(rows).is_not_null())
        rows = rows.with_columns(alike=_in_earlier_file(rows, pl.col("looks")))
        for label in rows.filter("alike")[FILE].unique(maintain_order=True):
            own = rows[FILE] == label
            earlier, later = rows.head(own.arg_max() or 0), rows.filter(own)
            if earlier["numbered"].all() and later["numbered"].all():
                continue
            alike = later.filter("alike")
            shared = [_during(earlier, later), _during(later, earlier)]
            long = alike["time"].n_unique() > 1 or alike["looks"].n_unique() >= LONG_RUN
            if long and 2 * alike.height > min(shared):
                overlapping |= own & rows["alike"]
        return overlapping

    def appended_again(self, rows: pl.DataFrame) -> pl.Series:
        """Where the clock of a table in time order starts again a few times, its runs are overlapping exports."""
        if rows["sequence"].null_count() == rows.height:
            time = rows["time"].to_physical().to_numpy()
            back = time[1:] < time[:-1]
            if 0 < np.count_nonzero(back) < min(MOST_RUNS, rows.height / LONG_RUN):
                return self.overlapping(rows.with_columns(pl.Series(FILE, np.append(0, back.cumsum()))))
        return no_rows(rows)


def no_rows(rows: pl.DataFrame) -> pl.Series:
    return FALSE.new_from_index(0, rows.height)


def _all_differ(numbers: pl.Series) -> bool:
    """In NumPy, which for a small partition takes less time than Polars takes to start."""
    if numbers.null_count() == len(numbers):
        return True
    values = (numbers.drop_nulls() if numbers.has_nulls() else numbers).to_numpy()
    return bool((values[1:] > values[:-1]).all() or np.diff(np.sort(values)).all())


def _during(rows: pl.DataFrame, other: pl.DataFrame) -> int:
    return int(rows["time"].to_physical().is_between(*other["time"].to_physical().sort().gather([0, -1])).sum())


def _in_earlier_file(rows: pl.DataFrame, key: pl.Expr) -> pl.Series:
    keyed = rows.select(FILE, key=key).with_columns(turn=pl.int_range(pl.len()).over("key", FILE))
    return ~keyed.select(pl.struct("key", "turn").is_first_distinct()).to_series()
