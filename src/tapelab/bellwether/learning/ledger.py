"""Where a search keeps its trials and their models: SQLite in its workspace, or PostgreSQL for several machines.

In both, a lock ends with the process that holds it.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import optuna
import sqlalchemy as sql
from filelock import FileLock, Timeout

from tapelab.errors import InputError

URL_VARIABLE = "TAPELAB_OPTUNA_URL"  # it holds a password, so it is never a parameter and never in a message

MODELS = sql.Table(
    "tapelab_models",
    sql.MetaData(),
    sql.Column("study", sql.String, primary_key=True),
    sql.Column("trial", sql.Integer, primary_key=True),
    sql.Column("model", sql.LargeBinary, nullable=False),
)


class Ledger:
    def __init__(self, folder: Path, study: str) -> None:
        self.folder, self.study = folder, study
        url = _shared_url() or sql.URL.create("sqlite", database=str(folder / "search.sqlite3"))
        self.engine = sql.create_engine(url, poolclass=sql.NullPool, isolation_level="AUTOCOMMIT")
        with self.lock("tables"):
            options = {"connect_args": {"timeout": 600}} if self.engine.name == "sqlite" else {"pool_pre_ping": True}
            self.storage = optuna.storages.RDBStorage(url.render_as_string(hide_password=False), options)
            MODELS.create(self.storage.engine, checkfirst=True)

    def close(self) -> None:
        self.storage.remove_session()
        self.storage.engine.dispose()

    def keep(self, trial: int, model: bytes) -> None:
        with self.storage.engine.begin() as connection:
            connection.execute(MODELS.delete().filter_by(study=self.study, trial=trial))
            connection.execute(MODELS.insert().values(study=self.study, trial=trial, model=model))

    def model(self, trial: int) -> bytes:
        with self.storage.engine.connect() as connection:
            return connection.execute(sql.select(MODELS.c.model).filter_by(study=self.study, trial=trial)).scalar_one()

    @contextmanager
    def lock(self, name: str, wait: bool = True) -> Iterator[bool]:
        """Yields whether the lock is ours, which it always is after waiting."""
        with (self._file_lock if self.engine.name == "sqlite" else self._advisory_lock)(name, wait) as ours:
            yield ours

    @contextmanager
    def _file_lock(self, name: str, wait: bool) -> Iterator[bool]:
        try:
            held = FileLock(self.folder / f"{name}.lock").acquire(blocking=wait)
        except Timeout:
            yield False
        else:
            with held:
                yield True

    @contextmanager
    def _advisory_lock(self, name: str, wait: bool) -> Iterator[bool]:
        """PostgreSQL frees it when its connection closes. All searches share the tables, and so their lock."""
        digest = hashlib.sha256((name if name == "tables" else f"{self.study}/{name}").encode()).digest()
        key = sql.cast(int.from_bytes(digest[:8], signed=True), sql.BigInteger)
        with self.engine.connect() as connection:
            take = sql.func.pg_advisory_lock if wait else sql.func.pg_try_advisory_lock
            ours = connection.scalar(sql.select(take(key)))
            yield wait or bool(ours)


def _shared_url() -> sql.URL | None:
    if not os.environ.get(URL_VARIABLE):
        return None
    try:
        url = sql.make_url(os.environ[URL_VARIABLE])
        if url.get_backend_name() != "postgresql":
            raise ValueError
        url = url.set(drivername="postgresql+psycopg")
        sql.create_engine(url, poolclass=sql.NullPool).connect().close()
    except ImportError:
        raise InputError(f"{URL_VARIABLE} is set, and needs the package psycopg") from None
    except (ValueError, sql.exc.ArgumentError):
        raise InputError(f"{URL_VARIABLE} must look like postgresql://USER:PASSWORD@HOST/DATABASE") from None
    except sql.exc.DBAPIError:
        raise InputError(f"The PostgreSQL server in {URL_VARIABLE} is not reachable, or refuses the login") from None
    return url
