"""Importing a heavy package when it is first needed."""

import gc
import pkgutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

STARTED_NS = time.time_ns()  # no other module of tapelab was imported before this moment
_one_at_a_time = threading.RLock()  # two threads that enter one package at different modules can see it half made


@contextmanager
def importing() -> Iterator[None]:
    """For an import within a step. The collector rests meanwhile, since it would add half to the import's time."""
    with _one_at_a_time:
        collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if collecting:
                gc.enable()


def resolve(name: str) -> Any:
    """`module` or `module:attribute`. No cache key sees it, so a step's own code uses `importing` instead."""
    with importing():
        return pkgutil.resolve_name(name)
