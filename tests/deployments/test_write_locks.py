"""Two transactions of Prefect's server on SQLite, each of which reads and then writes."""

import asyncio
import sqlite3
from contextlib import closing

from prefect.server.database.configurations import AioSqliteConfiguration
from sqlalchemy import text
from sqlalchemy.exc import OperationalError

from tapelab.deployments.write_locks import LockingSqlite


def count_twice(configuration, database):
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE tally AS SELECT 0 AS count")
    config = configuration(connection_url=f"sqlite+aiosqlite:///{database}")

    async def add_one(engine):
        async with await config.session(engine) as session, config.begin_transaction(session):
            count = await session.scalar(text("SELECT count FROM tally"))
            await asyncio.sleep(0.5)
            await session.execute(text("UPDATE tally SET count = :count"), {"count": count + 1})
            return count + 1

    async def both():
        engine = await config.engine()
        return await asyncio.gather(add_one(engine), add_one(engine), return_exceptions=True)

    return asyncio.run(both())


def test_both_succeed_where_prefects_own_configuration_refuses_one(tmp_path):
    assert sorted(count_twice(LockingSqlite, tmp_path / "ours.db")) == [1, 2]
    (refusal,) = [one for one in count_twice(AioSqliteConfiguration, tmp_path / "prefects.db") if one != 1]
    assert isinstance(refusal, OperationalError), "Prefect now waits by itself, so write_locks.py can go"
