"""Where a search keeps its trials and their models: in its workspace, or in PostgreSQL for several machines."""

import fcntl
import hashlib
import io
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import BinaryIO

import optuna
import sqlalchemy as sql
from optuna.artifacts import FileSystemArtifactStore
from optuna.artifacts.exceptions import ArtifactNotFound
from optuna.exceptions import ExperimentalWarning, StorageInternalError

from tapelab.errors import CacheLostError, InputError

URL_VARIABLE = "TAPELAB_OPTUNA_URL"  # it holds a password, so it is never a parameter and never in a message
HEARTBEAT_SECONDS = 2
GRACE_SECONDS = 15  # without a heartbeat, after which a trial's worker counts as dead
ABANDONED_AFTER = timedelta(days=30)
OUR_STUDIES = re.compile("bellwether-[0-9a-f]{32}")

ARTIFACTS = sql.Table(
    "tapelab_artifacts",
    sql.MetaData(),
    sql.Column("id", sql.String, primary_key=True),
    sql.Column("study", sql.String, nullable=False),
    sql.Column("content", sql.LargeBinary, nullable=False),
)


class DatabaseArtifactStore:
    """An artifact store for Optuna, whose own need a folder or a bucket that the machines may not share."""

    def __init__(self, engine: sql.Engine, study_name: str) -> None:
        self.engine, self.study_name = engine, study_name

    def write(self, artifact_id: str, content_body: BinaryIO) -> None:
        with self.engine.connect() as connection:
            row = {"id": artifact_id, "study": self.study_name, "content": content_body.read()}
            connection.execute(ARTIFACTS.insert().values(row))

    def open_reader(self, artifact_id: str) -> BinaryIO:
        with self.engine.connect() as connection:
            content = connection.scalar(sql.select(ARTIFACTS.c.content).filter_by(id=artifact_id))
        if content is None:
            raise ArtifactNotFound(artifact_id)
        return io.BytesIO(content)

    def remove(self, artifact_id: str) -> None:
        with self.engine.connect() as connection:
            connection.execute(ARTIFACTS.delete().filter_by(id=artifact_id))


class TrialStorage:
    """Optuna's storage and artifact store for one study, and locks that end with the process that holds them."""

    def __init__(self, folder: Path, study_name: str, url: sql.URL) -> None:
        self.folder, self.study_name = folder, study_name
        self.engine = sql.create_engine(url, poolclass=sql.NullPool, isolation_level="AUTOCOMMIT")
        self.in_postgresql = self.engine.name == "postgresql"
        self.artifacts: DatabaseArtifactStore | FileSystemArtifactStore
        with self._lock("tables"):  # which all searches in a database share
            self.trials = optuna.storages.RDBStorage(
                url.render_as_string(hide_password=False),
                {"pool_pre_ping": True} if self.in_postgresql else {"connect_args": {"timeout": 600}},
                heartbeat_interval=HEARTBEAT_SECONDS,
                grace_period=GRACE_SECONDS,
            )
            if self.in_postgresql:
                ARTIFACTS.create(self.engine, checkfirst=True)
                self.artifacts = DatabaseArtifactStore(self.engine, study_name)
            else:
                (folder / "models").mkdir(exist_ok=True)
                self.artifacts = FileSystemArtifactStore(folder / "models")

    def queue_lock(self) -> AbstractContextManager[bool]:
        """Held while a worker decides which trial is next, and takes it."""
        return self._lock(f"{self.study_name}-queue")

    def in_use(self) -> AbstractContextManager[bool]:
        """Held by every process that works on the study or reads it, so that no other deletes it."""
        return self._lock(f"{self.study_name}-in-use", shared=True)

    def delete_if_unused(self, study_name: str) -> None:
        with self._lock(f"{study_name}-in-use", wait=False) as unused:
            if not unused:
                return
            with suppress(KeyError):  # another run has deleted it
                optuna.delete_study(study_name=study_name, storage=self.trials)
            if self.in_postgresql:
                with self.engine.connect() as connection:
                    connection.execute(ARTIFACTS.delete().filter_by(study=study_name))

    def delete_abandoned(self) -> None:
        """Delete the searches that were killed long ago, and not run again. Other programs' studies stay."""
        for name in filter(OUR_STUDIES.fullmatch, optuna.get_all_study_names(self.trials)):
            with suppress(KeyError):  # another run has deleted it
                trials = self.trials.get_all_trials(self.trials.get_study_id_from_name(name), deepcopy=False)
                starts = [trial.datetime_start for trial in trials if trial.datetime_start]
                if starts and datetime.now() - max(starts) > ABANDONED_AFTER:
                    self.delete_if_unused(name)

    @contextmanager
    def _lock(self, name: str, shared: bool = False, wait: bool = True) -> Iterator[bool]:
        """Yields whether the lock is ours, which it always is after waiting."""
        if self.in_postgresql:
            key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
            take = getattr(sql.func, f"pg_{'' if wait else 'try_'}advisory_lock{'_shared' if shared else ''}")
            with self.engine.connect() as connection:
                ours = connection.scalar(sql.select(take(sql.cast(key, sql.BigInteger)))) is not False
                yield ours
                # Closing frees it too, but the server may see that only after our next request.
                connection.execute(sql.select(sql.func.pg_advisory_unlock_all()))
            return
        with (self.folder / f"{name}.lock").open("a+") as file:
            ours = False
            with suppress(BlockingIOError):
                fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
                ours = True
            yield ours


@contextmanager
def open_storage(folder: Path, study_name: str) -> Iterator[TrialStorage]:
    """The database's errors leave as those that a run handles: a lost connection, a lost cache or a full disk."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.filterwarnings("ignore", ".*(heartbeat|stale)", ExperimentalWarning)
    file, server = folder / "search.sqlite3", _postgresql_url()
    try:
        storage = TrialStorage(folder, study_name, server or sql.URL.create("sqlite", database=str(file)))
        try:
            yield storage
        finally:
            storage.trials.remove_session()
            storage.trials.engine.dispose()
    except (sql.exc.SQLAlchemyError, StorageInternalError, ArtifactNotFound) as error:
        cause = error.__cause__ if isinstance(error, StorageInternalError) else error
        cause = cause.orig if isinstance(cause, sql.exc.DBAPIError) else cause
        if server:
            raise ConnectionError(f"The PostgreSQL server in {URL_VARIABLE} failed: {cause}") from error
        damaged = getattr(cause, "sqlite_errorname", None) in ("SQLITE_CORRUPT", "SQLITE_NOTADB")
        if damaged or isinstance(error, ArtifactNotFound):
            file.unlink(missing_ok=True)
            raise CacheLostError(f"the search's trials in {folder} are damaged") from error
        raise OSError(f"{file}: {cause}") from error


def _postgresql_url() -> sql.URL | None:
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
