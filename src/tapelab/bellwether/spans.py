"""Which windows train, which validate and which test: whole days in time order, within each year."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import date
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl

from tapelab.bellwether.stock_days import day_of, in_time_order
from tapelab.schemas.bellwether_learning import Labels, Spans
from tapelab.schemas.table import DataFrame
from tapelab.statistics.splits import split_days

TEST_SHARE = 0.3  # of the windows
VALIDATION_SHARE = 0.2  # of what comes before the test
FEWEST_DAYS = 3  # that can be split as whole days
LEAST_OF_SHARE = 1 / 3  # if whole days leave a split less of its share than this, they are split by time


class Span(NamedTuple):
    """A row of `Spans`: the unit that a network scores."""

    stock_day: str
    split: str
    first: int
    windows: int

    def of(self, table: pl.DataFrame, rows_a_window: int = 1) -> pl.DataFrame:
        return table.slice(self.first * rows_a_window, self.windows * rows_a_window)


class Splits(NamedTuple):
    """Each by window size."""

    spans: Mapping[str, DataFrame[Spans]]
    fitting: Mapping[str, DataFrame[Spans]]  # those that training sees; another test day leaves them as they are
    judged: Mapping[str, DataFrame[Spans]]  # the test spans that follow all of those, on which the findings are decided
    counts: Mapping[str, dict[str, int]]  # of labelled windows, those at a border included


def assign_splits(labels: Mapping[str, DataFrame[Labels]], window_sizes: list[int], test_from: date | None) -> Splits:
    """Days are weighed by their windows of the first size, and then have the same split for every size."""
    outcomes = {name: _count_outcomes(labels[name], window_sizes) for name in in_time_order(labels)}
    weights: Counter[date] = Counter()
    for name, by_size in outcomes.items():
        weights[day_of(name)] += by_size[window_sizes[0]][0]
    splits = _split_whole_days(weights, test_from)
    by_time = {name: labels[name].drop_nulls("up") for name in labels if day_of(name) not in splits}
    borders = {
        size: _borders([day.filter(window_size=size) for day in by_time.values()], with_test=test_from is None)
        for size in window_sizes
    }
    spans: dict[int, list[Span]] = {size: [] for size in window_sizes}
    counts = {str(size): {"windows": 0, "windows_up": 0} for size in window_sizes}
    for name, by_size in outcomes.items():
        for size, (labelled, went_up) in by_size.items():
            counts[str(size)]["windows"] += labelled
            counts[str(size)]["windows_up"] += went_up
            if name in by_time:
                spans[size] += _split_by_time(name, by_time[name].filter(window_size=size), borders[size])
            elif labelled:
                spans[size].append(Span(name, splits[day_of(name)], 0, labelled))
    tables = {str(size): Spans.typed(pl.DataFrame(rows, Spans.dtypes(), orient="row")) for size, rows in spans.items()}
    fitting = {size: Spans.typed(table.filter(pl.col("split") != "test")) for size, table in tables.items()}
    return Splits(tables, fitting, {size: Spans.typed(_after_training(tables[size])) for size in tables}, counts)


def spans_in(spans: pl.DataFrame, split: str) -> dict[str, Span]:
    """Named `SPLIT SYMBOL/YYYY-MM-DD`, in the table's order. `split` may also be `held-out` or `all`."""
    splits = {"held-out": ["validation", "test"], "all": ["train", "validation", "test"]}.get(split, [split])
    chosen = (Span(*row) for row in spans.filter(pl.col("split").is_in(splits)).iter_rows())
    return {f"{span.split} {span.stock_day}": span for span in chosen}


def new_spans(trades: Mapping[str, int], window_size: int, fitted_until: date) -> pl.DataFrame:
    """Every complete window, for a saved model. Only the days after its training test it."""
    spans = [
        Span(name, "test" if day_of(name) > fitted_until else "train", 0, count // window_size)
        for name, count in trades.items()
        if count >= window_size
    ]
    return pl.DataFrame(spans, Spans.dtypes(), orient="row")


def draw_spans(spans: pl.DataFrame, windows: float) -> pl.DataFrame:
    """Random spans, until they hold so many windows. They are the same for every seed, and stay in time order."""
    order, counts = np.random.default_rng(0).permutation(spans.height), spans["windows"].to_numpy()
    return spans[np.sort(order[: np.searchsorted(counts[order].cumsum(), windows) + 1])]


def _after_training(spans: pl.DataFrame) -> pl.DataFrame:
    """A day that is split by time has its test windows last."""
    day = pl.col("stock_day").str.tail(len("YYYY-MM-DD"))
    return spans.filter(day >= day.filter(pl.col("split") != "test").max(), split="test")


def _count_outcomes(day: pl.DataFrame, window_sizes: list[int]) -> dict[int, tuple[int, int]]:
    """For each size, a stock-day's labelled windows and those of them that went up."""
    sizes, up = day["window_size"].to_numpy(), day["up"].to_numpy()
    labelled = {size: up[sizes == size][:-1] for size in window_sizes}
    return {size: (len(went_up), int(went_up.sum())) for size, went_up in labelled.items()}


def _split_whole_days(days: Mapping[date, int], test_from: date | None) -> dict[date, str]:
    """`days` gives each day's windows, in order. Days too few or too uneven to split whole are left out."""
    splits = {day: "test" for day in days if test_from and day >= test_from}
    earlier = [day for day in days if day not in splits]
    if len(earlier) < FEWEST_DAYS - bool(test_from):
        return splits
    test_share = 0 if test_from else TEST_SHARE
    whole: dict[date, str] = {}
    for year in _years(earlier):
        parts = split_days({day: days[day] for day in year}, test_share=test_share, validation_share=VALIDATION_SHARE)
        whole |= {day: split for split, part in parts._asdict().items() for day in part}
    least = LEAST_OF_SHARE * sum(days[day] for day in earlier)
    windows = {split: sum(days[day] for day in earlier if whole[day] == split) for split in _shares(test_share)}
    even = all(windows[split] >= least * share for split, share in _shares(test_share).items())
    return splits | whole if even else splits


def _shares(test_share: float) -> dict[str, float]:
    validation = (1 - test_share) * VALIDATION_SHARE
    return {"train": 1 - test_share - validation, "validation": validation, "test": test_share}


def _years(days: list[date]) -> list[list[date]]:
    """A year with too few days joins its neighbour."""
    years: list[list[date]] = []
    for _, grouped in groupby(days, lambda day: day.year):
        year = list(grouped)
        if years and min(len(years[-1]), len(year)) < FEWEST_DAYS:
            years[-1] += year
        else:
            years.append(year)
    return years


def _borders(labels: list[pl.DataFrame], with_test: bool) -> dict[str, int]:
    """When each split begins, in nanoseconds. The moments are the same for every symbol."""
    starts = sorted(start for day in labels for start in day["start"].to_physical())
    before_test = 1 - TEST_SHARE * with_test
    shares = {"train": 0, "validation": before_test * (1 - VALIDATION_SHARE), "test": before_test}
    return {split: starts[int(share * len(starts))] for split, share in shares.items() if starts and share < 1}


def _split_by_time(stock_day: str, labelled: pl.DataFrame, borders: dict[str, int]) -> Iterator[Span]:
    """A window whose label reaches over a border belongs to neither side."""
    ends = [*list(borders.values())[1:], 2**63 - 1]
    for (split, start), end in zip(borders.items(), ends, strict=False):
        part = labelled.filter(pl.col("start").to_physical() >= start, pl.col("label_end").to_physical() < end)
        if part.height:
            yield Span(stock_day, split, part["window"][0], part.height)
