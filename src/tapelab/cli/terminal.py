"""What a command shows while it works."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tapelab.progress import log


class _Lines(logging.Handler):
    """To whatever standard error is now: while a live line shows, rich puts its own there, which prints above it."""

    last = ""

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage() != self.last:  # a step in a loop is named once
            print(self.format(record), file=sys.stderr, flush=True)
        self.last = record.getMessage()


_lines = _Lines()
_lines.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))


def log_to_terminal() -> None:
    _lines.last = ""
    log.addHandler(_lines)


@contextmanager
def live_line(title: str) -> Iterator[None]:
    """On a terminal, progress rewrites one line and only warnings stay. A file or a pipe gets every line."""
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    if not console.is_interactive:
        yield
        return
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=4) as progress:
        task = progress.add_task(f"{title}: starting", total=None)

        def stays(record: logging.LogRecord) -> bool:
            progress.update(task, description=f"{title}: {record.getMessage().removeprefix(f'{title}.')}")
            return record.levelno >= logging.WARNING

        _lines.addFilter(stays)
        try:
            yield
        finally:
            _lines.removeFilter(stays)
