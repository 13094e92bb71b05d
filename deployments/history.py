"""The store's `prefect/` folder, whose database is the history of runs that `tapelab serve` shows."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from tapelab.progress import log
from tapelab.store.files import Store

DATABASE = "prefect.db"
REPORTS_FILE = "reports-address"  # `tapelab serve` keeps it while it is up


def open_history(root: str | None = None) -> Path:
    """The folder, in which a database that cannot be read has been set aside, so that a new history can begin."""
    store = Store(root)
    store.open()
    home = store.runs_folder.with_name("prefect")
    home.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(home / DATABASE)) as database:
            damaged = database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",)
    except sqlite3.DatabaseError as error:
        damaged = error.sqlite_errorname in ("SQLITE_CORRUPT", "SQLITE_NOTADB")
    if damaged:
        aside = f"damaged-{time.strftime('%Y%m%d-%H%M%S')}-"
        for file in list(home.glob(f"{DATABASE}*")):
            file.rename(file.with_name(aside + file.name))
        log.warning("%s is damaged, so it is now %s, and a new history begins", home / DATABASE, aside + DATABASE)
    return home
