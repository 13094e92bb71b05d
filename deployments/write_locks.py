"""Prefect's server on SQLite, with transactions that wait their turn. `python -m` on it is the `prefect` command.

Prefect begins most transactions as readers. If another one writes meanwhile, SQLite refuses to let the reader write
and does not wait, so the API answers 503, which the UI does not retry. A transaction that takes the write lock as it
begins waits for it instead, also across the servers of several commands. Plain reads are in no transaction.
"""

import runpy
from contextlib import AbstractAsyncContextManager
from typing import Any

from prefect.server.database.configurations import AioSqliteConfiguration
from prefect.server.database.dependencies import set_database_config
from prefect.settings import get_current_settings


class LockingSqlite(AioSqliteConfiguration):
    def begin_transaction(self, session: Any, with_for_update: bool = False) -> AbstractAsyncContextManager[Any]:  # type: ignore[override]
        return super().begin_transaction(session, with_for_update=True)


def take_write_locks() -> None:
    """Call it before the server first opens its database. PostgreSQL needs nothing."""
    secret = get_current_settings().server.database.connection_url
    if secret and (url := secret.get_secret_value()).startswith("sqlite"):
        set_database_config(LockingSqlite(connection_url=url))


if __name__ == "__main__":
    take_write_locks()
    runpy.run_module("prefect", run_name="__main__")
