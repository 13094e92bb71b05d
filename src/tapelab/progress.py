"""Progress of long steps, as log lines that reach the terminal and the Prefect UI alike."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import TypeVar

T = TypeVar("T")
SECONDS_BETWEEN_LINES = 5.0

log = logging.getLogger("tapelab")
log.setLevel(log.level or logging.INFO)


class Progress:
    """Counts the work that any number of threads finish, and says every few seconds how long the rest should take."""

    def __init__(self, label: str, total: int | None, done: int = 0, clock: Callable[[], float] = time.monotonic):
        """`done` was finished earlier, and so says nothing of the pace."""
        self.label, self.total, self.done, self._done_before, self._clock = label, total, done, done, clock
        self._started = self._said_at = clock()
        self._counting = threading.Lock()

    def advance(self, steps: int = 1) -> None:
        with self._counting:
            self.done, now = self.done + steps, self._clock()
            if steps < 1 or self.done == self.total or now - self._said_at < SECONDS_BETWEEN_LINES:
                return
            self._said_at, line = now, f"{self.label}: {self.done:,}"
            if self.total:
                left = (now - self._started) / (self.done - self._done_before) * (self.total - self.done)
                line += f" of {self.total:,}, about {_duration(left)} to go"
        log.info("%s", line)


def track(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, and count each when the next is asked for."""
    progress = Progress(label, len(items) if total is None and isinstance(items, Sized) else total)
    for item in items:
        yield item
        progress.advance()


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 6000 else f"{seconds / 3600:.1f} hours"
