"""A day's files: their paths, and waiting until they are complete."""

import re
import time
from datetime import date

from tapelab import sources
from tapelab.errors import InputError
from tapelab.progress import log

DATE = re.compile(r"\{date(?::([^{}]+))?\}")
STILL_SECONDS = 20.0


def fill(path: str, day: date) -> str:
    """`{date}` is 2027-01-04, and `{date:%Y%m%d}` is 20270104."""
    return DATE.sub(lambda found: day.strftime(found[1] or "%Y-%m-%d"), path)


def wait_for(patterns: list[str], minutes: float) -> None:
    """Return once every pattern has files, and none of them has changed for a while."""
    deadline = time.monotonic() + minutes * 60
    before: dict[str, str] | None = None
    while True:
        try:
            stamps = {str(path): sources.stamp_of(path) for path in sources.find(patterns)}
        except (InputError, FileNotFoundError) as missing:
            before, trouble = None, str(missing)
        else:
            if stamps == before:
                return
            growing = [name for name, stamp in stamps.items() if before and before.get(name) != stamp]
            before, trouble = stamps, f"{growing[0]} is still being written" if growing else ""
        if trouble and time.monotonic() >= deadline:
            raise InputError(f"gave up after {minutes:g} minutes: {trouble}")
        log.info("waiting: %s", trouble or "to see that the files have stopped growing")
        time.sleep(STILL_SECONDS)
