"""Which windows train, which validate and which test: whole days in time order, within each year."""

from collections.abc import Mapping
from datetime import date
from itertools import groupby
from typing import NamedTuple

import polars as pl

from tapelab.bellwether.stock_days import DaySpans, day_of, in_time_order
from tapelab.schemas.bellwether import Spans
from tapelab.splits import split_days

TEST_SHARE = 0.3
VALIDATION_SHARE = 0.2  # of what comes before the test
FEWEST_DAYS = 3  # that can be split as whole days


class Assigned(NamedTuple):
    spans: pl.DataFrame
    fitting: pl.DataFrame  # those that training sees; another test day leaves them as they are
    counts: dict[str, int]  # of labelled windows, those at a border included


def assign_splits(labels: Mapping[str, pl.DataFrame], test_from: date | None) -> Assigned:
    days = sorted({day_of(name) for name in labels})
    splits = _split_whole_days(days, test_from)
    borders = _borders([labels[name] for name in labels if day_of(name) not in splits], with_test=test_from is None)
    spans, counts = [], {"windows": 0, "windows_up": 0}
    for name in in_time_order(labels):
        labelled = labels[name].drop_nulls("up")
        counts["windows"] += labelled.height
        counts["windows_up"] += int(labelled["up"].sum())
        parts = {splits[day_of(name)]: labelled} if day_of(name) in splits else _split_by_time(labelled, borders)
        spans += [
            {"stock_day": name, "split": split, "first": part["window"][0], "windows": part.height}
            for split, part in parts.items()
            if part.height
        ]
    fitting = [span for span in spans if span["split"] != "test"]
    return Assigned(Spans.build(spans), Spans.build(fitting), counts)


def _split_whole_days(days: list[date], test_from: date | None) -> dict[date, str]:
    """Days that are too few to split whole are missing from the result."""
    splits = {day: "test" for day in days if test_from and day >= test_from}
    earlier = [day for day in days if day not in splits]
    if len(earlier) < FEWEST_DAYS - bool(test_from):
        return splits
    for year in _years(earlier):
        parts = split_days(year, test_share=0 if test_from else TEST_SHARE, validation_share=VALIDATION_SHARE)
        splits |= {day: split for split, part in parts._asdict().items() for day in part}
    return splits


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
    starts = sorted(start for day in labels for start in day.drop_nulls("up")["start"].to_physical())
    before_test = 1 - TEST_SHARE * with_test
    shares = {"train": 0, "validation": before_test * (1 - VALIDATION_SHARE), "test": before_test}
    return {split: starts[int(share * len(starts))] for split, share in shares.items() if starts and share < 1}


def _split_by_time(labelled: pl.DataFrame, borders: dict[str, int]) -> dict[str, pl.DataFrame]:
    """A window whose label reaches over a border belongs to neither side."""
    ends = [*list(borders.values())[1:], 2**63 - 1]
    return {
        split: labelled.filter(pl.col("start").to_physical() >= start, pl.col("label_end").to_physical() < end)
        for (split, start), end in zip(borders.items(), ends, strict=False)
    }


def spans_by_stock_day(spans: pl.DataFrame, split: str) -> dict[str, DaySpans]:
    """`split` may also be `held-out` or `all`."""
    splits = {"held-out": ["validation", "test"], "all": ["train", "validation", "test"]}.get(split, [split])
    found: dict[str, DaySpans] = {}
    for name, part, first, count in spans.filter(pl.col("split").is_in(splits)).iter_rows():
        found.setdefault(name, {})[part] = (first, count)
    return found
