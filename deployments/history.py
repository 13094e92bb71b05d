"""The store's `prefect/` folder, whose database is the history of runs that `tapelab serve` shows."""

import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from tapelab.progress import log

if TYPE_CHECKING:  # a command's server imports this module, and has no use for Polars
    from tapelab.store.files import Store

DATABASE = "prefect.db"
REPORTS_FILE = "reports-address"  # `tapelab serve` keeps it while it is up


def open_history(store: "Store", read_whole: bool = False) -> Path:
    """The folder, in which a database that cannot be read has been set aside, so that a new history can begin.

    Only the list of its tables is read, unless `read_whole`, which takes longer as the history grows.
    """
    home = store.runs_folder.with_name("prefect")
    home.mkdir(parents=True, exist_ok=True)
    if not os.access(home, os.W_OK):
        raise PermissionError(f"{home} cannot be written")
    check = "PRAGMA quick_check(1)" if read_whole else "SELECT 'ok', count(*) FROM sqlite_master"
    try:
        with closing(sqlite3.connect(home / DATABASE)) as database:
            damaged = database.execute(check).fetchone()[0] != "ok"
    except sqlite3.DatabaseError as error:
        damaged = error.sqlite_errorname in ("SQLITE_CORRUPT", "SQLITE_NOTADB")
    if damaged:
        aside = f"damaged-{time.strftime('%Y%m%d-%H%M%S')}-"
        for file in list(home.glob(f"{DATABASE}*")):
            file.rename(file.with_name(aside + file.name))
        log.warning("%s is damaged, so it is now %s, and a new history begins", home / DATABASE, aside + DATABASE)
    return home
