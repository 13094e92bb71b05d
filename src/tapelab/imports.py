"""Importing a heavy package when it is first needed."""

import gc
import pkgutil
from typing import Any


def resolve(name: str) -> Any:
    """`module` or `module:attribute`. The collector rests meanwhile, since it would add half to an import's time."""
    if not gc.isenabled():  # the caller's choice, or another thread is importing
        return pkgutil.resolve_name(name)
    gc.disable()
    try:
        return pkgutil.resolve_name(name)
    finally:
        gc.enable()
