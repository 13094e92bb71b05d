"""Importing a heavy package when it is first needed."""

import gc
import pkgutil
import threading
import time
from typing import Any

STARTED_NS = time.time_ns()  # no other module of tapelab was imported before this moment
_one_at_a_time = threading.RLock()  # two threads that enter one package at different modules can see it half made


def resolve(name: str) -> Any:
    """`module` or `module:attribute`. The collector rests meanwhile, since it would add half to an import's time."""
    with _one_at_a_time:
        collecting = gc.isenabled()
        gc.disable()
        try:
            return pkgutil.resolve_name(name)
        finally:
            if collecting:
                gc.enable()
