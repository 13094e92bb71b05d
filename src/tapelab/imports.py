"""Importing a heavy package when it is first needed."""

import gc
import pkgutil
from typing import Any


def resolve(name: str) -> Any:
    """`module` or `module:attribute`. The collector rests meanwhile, since it would add half to an import's time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        return pkgutil.resolve_name(name)
    finally:
        if collecting:
            gc.enable()
