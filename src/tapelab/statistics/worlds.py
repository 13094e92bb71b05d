"""Simulated markets whose truth is known, in which a study's findings are tested."""

from typing import NamedTuple


class World(NamedTuple):
    """What a simulated market holds. Each study lists its worlds by name, as `WORLDS` in its `worlds.py`."""

    description: str  # one sentence
    planted: tuple[str, ...] = ()  # the findings that a run should make
    also_true: tuple[str, ...] = ()  # findings that hold too, though they are not what the world tests
    winner: str | None = None  # what the planted finding should name
