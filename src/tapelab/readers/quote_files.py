"""Which file probably holds each stock-day's quotes, judged by how the files begin.

A file is matched only against the trades that it is expected to need, so that a new day leaves the results of the
earlier days' files in the cache. A wrong guess costs one more pass over the file, and changes no result.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from operator import itemgetter

from tapelab.readers.summaries import Opening

Starts = list[tuple[str, str]]  # where each of some files starts, with its label, in order


def likely_stock_days(openings: dict[str, Opening | None], stock_days: list[str]) -> Mapping[str, list[str]]:
    """For each file, by its label. A stock-day goes to at most two.

    One is the latest file that began by then with its symbol alone. The other is among the files that began on the
    latest such day, which are taken to share the symbols in alphabetical order, as Daily TAQ's do.
    """
    by_day: defaultdict[str, Starts] = defaultdict(list)
    by_symbol: defaultdict[str, Starts] = defaultdict(list)
    starts = ((str(one.day), one.symbol, one.alone, label) for label, one in openings.items() if one)
    for day, symbol, alone, label in sorted(starts):
        by_day[day].append((symbol, label))
        if alone:
            by_symbol[symbol].append((day, label))
    days = [(day, day) for day in by_day]
    likely: dict[str, list[str]] = {label: [] for label in openings}
    for name in stock_days if days else ():
        symbol, _, day = name.rpartition("/")
        labels = {_last_by(by_day[_last_by(days, day)], symbol)}
        if symbol in by_symbol and by_symbol[symbol][0][0] <= day:
            labels.add(_last_by(by_symbol[symbol], day))
        for label in labels:
            likely[label].append(name)
    return likely


def _last_by(starts: Starts, place: str) -> str:
    """The label of the last that starts at or before a place, or else of the first."""
    return starts[max(bisect_right(starts, place, key=itemgetter(0)) - 1, 0)][1]
