"""An input for a whole run."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class Case(NamedTuple):
    description: str
    write: Callable[[Path], dict[str, Any]]  # writes the files into a folder, and returns the study's parameters
