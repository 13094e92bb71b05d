"""What is learnt of a file while its partitions are put in order and checked."""

from collections import Counter
from dataclasses import dataclass, field
from typing import SupportsInt

import polars as pl

from tapelab.errors import InputError
from tapelab.readers.summaries import Figure


@dataclass(frozen=True)
class Rule:
    """Something that few rows of a market show. If many do, the file means something else than it was taken to."""

    fault: str  # words for one such row
    cause: str = ""  # the likely one, and the mend; with none, the rows are only counted
    most: float = 0.01  # the share that a market can have
    few: int = 5  # so many rows prove nothing, whatever their share


@dataclass
class Audit:
    left_out: Counter[str] = field(default_factory=Counter)
    counts: dict[Rule, tuple[int, int, str]] = field(default_factory=dict)  # as `count` is given them

    def leave_out(self, table: pl.DataFrame, which: pl.Expr | pl.Series, reason: str) -> pl.DataFrame:
        kept = table if isinstance(which, pl.Series) and not which.any() else table.filter(~which)
        self.left_out[reason] += table.height - kept.height
        return kept

    def count(self, rule: Rule, rows: SupportsInt, of: SupportsInt, first: str = "") -> None:
        """`first` says where the first of these rows is."""
        if int(of):
            before = self.counts.get(rule, (0, 0, ""))
            self.counts[rule] = (before[0] + int(rows), before[1] + int(of), before[2] or first)

    def figures(self) -> dict[Rule, Figure]:
        return {
            rule: Figure(check=rule.fault, rows=rows, of=of, detail=first)
            for rule, (rows, of, first) in self.counts.items()
        }

    def require_a_market(self) -> None:
        for rule, figure in self.figures().items():
            if rule.cause and (figure.rows or 0) > max(rule.few, rule.most * (figure.of or 0)):
                raise InputError(f"no market has so many such rows: {figure}. {rule.cause}")
