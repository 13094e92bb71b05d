"""A few figures of a run's input, by which another market's input can be told from it."""

import math
from collections.abc import Mapping
from datetime import date
from statistics import median
from typing import Any
from zlib import crc32

from pydantic import BaseModel

SAME_PRICE = 0.1  # the most that two sources' prices of one day differ, as a log ratio
DAILY_MOVE = 0.15  # and what each day between them adds, in quadrature: several times a coin's usual move
SAME_COUNT = 0.05
SYMBOLS_KEPT = 100
DAYS_KEPT = 12  # the latest, and as many first days of a month


class Landmarks(BaseModel):
    prices: dict[date, float] = {}
    transactions: dict[date, int] = {}
    token: str | None = None  # its address
    product: str | None = None  # in the contracts' names; vendors differ, so only an equal one says anything
    symbols: list[str] = []  # of the stocks that a model was trained on

    def thinned(self) -> "Landmarks":
        """Few enough to keep, and on days that a later run's will share."""

        def thin(by_day: Mapping[date, Any]) -> dict[date, Any]:
            days = sorted(by_day)
            return {day: by_day[day] for day in [day for day in days if day.day == 1][-DAYS_KEPT:] + days[-DAYS_KEPT:]}

        # Picked by their checksums, so that two runs with many of the same stocks pick some of the same.
        symbols = sorted(self.symbols, key=lambda symbol: crc32(symbol.encode()))[:SYMBOLS_KEPT]
        return self.model_copy(
            update={"prices": thin(self.prices), "transactions": thin(self.transactions), "symbols": symbols}
        )

    def conflict(self, other: "Landmarks") -> str | None:
        """Why `other` is plainly of another market, as a clause; or None if it may be of this one."""
        if self.token and other.token and self.token != other.token:
            return f"the token is {other.token}, not {self.token}"
        if (day := _typical_day(self.transactions, other.transactions)) and (
            _apart(self.transactions[day], other.transactions[day]) > SAME_COUNT
        ):
            return f"{day} has {other.transactions[day]:,} transactions, not {self.transactions[day]:,}"
        if self.symbols and other.symbols and set(self.symbols).isdisjoint(other.symbols):
            return f"it has stocks such as {other.symbols[0]}, and none such as {self.symbols[0]}"
        if not (self.prices and other.prices) or (self.product and self.product == other.product):
            return None
        shared = _typical_day(self.prices, other.prices)
        pairs = [(shared, shared)] if shared else [(ours, theirs) for ours in self.prices for theirs in other.prices]
        ours, theirs = min(pairs, key=lambda pair: abs(pair[0] - pair[1]))
        if _apart(self.prices[ours], other.prices[theirs]) > SAME_PRICE + DAILY_MOVE * abs(ours - theirs).days ** 0.5:
            return f"the price is {other.prices[theirs]:.6g} on {theirs}, against {self.prices[ours]:.6g} on {ours}"
        return None


def _typical_day(ours: Mapping[date, float], theirs: Mapping[date, float]) -> date | None:
    """The shared day on which the two differ by their median, so that one corrected or partial day decides nothing."""
    gaps = {day: _apart(ours[day], theirs[day]) for day in ours.keys() & theirs.keys()}
    middle = median(gaps.values()) if gaps else 0
    return max((day for day in gaps if gaps[day] <= middle), key=lambda day: (gaps[day], day), default=None)


def _apart(first: float, second: float) -> float:
    """Prices at or below zero, as a spread's are, have no ratio and say nothing."""
    return abs(math.log(first / second)) if first > 0 and second > 0 else 0.0
