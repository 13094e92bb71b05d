"""`tapelab inspect`."""

from typing import Annotated

from cyclopts import Parameter

from tapelab.markets.options import US_CALENDAR, CalendarCode
from tapelab.readers.options import KindName, ReadOptions


def inspect(
    paths: Annotated[list[str], Parameter(negative="", allow_leading_hyphen=False)],
    /,
    *,
    kind: KindName | None = None,
    rows: int = 3,
    calendar: CalendarCode = US_CALENDAR,
    options: Annotated[ReadOptions | None, Parameter(name="*")] = None,
) -> None:
    """Say how files are read: the layout, the rows read, those left out and why, the symbols and the dates.

    Parameters
    ----------
    paths
        Files, folders or globs.
    kind
        What the files hold, where their columns do not tell.
    rows
        How many of each file's first rows to show, as they were understood.
    calendar
        The market of stocks' files, such as XETR, XTKS or 24/7, whose clock gives their days.
    """
    from tapelab.sources import expand

    files = expand(paths)  # a wrong path is told before the readers are imported

    from tapelab.readers.inspection import inspect_files

    for paragraph in inspect_files(files, kind, options or ReadOptions(), max(rows, 0), calendar):
        print(paragraph, end="\n\n", flush=True)
