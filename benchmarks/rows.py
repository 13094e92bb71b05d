"""The rows of the table in docs/benchmarks.md. A benchmark is a module whose `rows(small)` yields them."""

from collections.abc import Iterable
from typing import NamedTuple


class Row(NamedTuple):
    work: str
    ours: str
    against: str = ""
    theirs: str = ""
    ratio: str = ""
    target: str = ""


def speed_up(work: str, ours: float, peer: str, theirs: float, at_least: float) -> Row:
    """From seconds."""
    target = _target(f"≥ {at_least:g}×", theirs / ours >= at_least)
    return Row(work, _amount(ours, "s"), peer, _amount(theirs, "s"), f"{_number(theirs / ours)}× faster", target)


def share(work: str, ours: float, against: str, theirs: float, unit: str, at_most: float) -> Row:
    """Time or memory as a multiple of another's."""
    target = _target(f"≤ {at_most:g}×", ours / theirs <= at_most)
    return Row(work, _amount(ours, unit), against, _amount(theirs, unit), f"{_number(ours / theirs)}× as much", target)


def figure(work: str, ours: float, unit: str, under: float | None = None) -> Row:
    return Row(work, _amount(ours, unit), target=_target(f"< {_amount(under, unit)}", ours < under) if under else "")


def timed(work: str, seconds: Iterable[float], megabytes: float | None = None) -> Row:
    """A whole run, started in one way or in several."""
    memory = f", {_amount(megabytes, 'MB')}" if megabytes else ""
    return Row(work, f"{' / '.join(map(_number, seconds))} s{memory}")


def _target(text: str, met: bool) -> str:
    return text if met else f"{text}, **missed**"


def _amount(value: float, unit: str) -> str:
    return f"{_number(value)} {unit}".replace(" %", "%")


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
