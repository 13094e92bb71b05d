"""Progress of long steps, as log lines that reach the terminal and the Prefect UI alike."""

import logging
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

T = TypeVar("T")
SECONDS_BETWEEN_LINES = 5.0

log = logging.getLogger("tapelab")
log.setLevel(log.level or logging.INFO)


def track(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, and say every few seconds how many are done."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    last = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if done != total and time.monotonic() - last >= SECONDS_BETWEEN_LINES:
            log.info("%s: %s%s", label, f"{done:,}", f" of {total:,}" if total else "")
            last = time.monotonic()
