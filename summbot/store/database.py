"""One SQLite file: opened with care, private to its owner, with a connection for each thread."""

import fcntl
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from summbot.chat import UserError
from summbot.store.schema import MIGRATIONS

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
NEVER = datetime(9000, 1, 1, tzinfo=UTC)
TICK = timedelta(microseconds=1)
_APPLICATION_ID = 0x53554D42  # "SUMB"
_PATIENCE_MS = 30_000


def moment(microseconds: int) -> datetime:
    return EPOCH + microseconds * TICK


def _storable(value: object) -> object:
    if isinstance(value, datetime):
        return (value - EPOCH) // TICK
    if isinstance(value, str):  # JSON can carry half of a surrogate pair, which UTF-8 cannot.
        return value.encode(errors="replace").decode()
    return value


def is_corruption(error: BaseException) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def damaged(path: Path) -> UserError:
    return UserError(
        f"{path} is damaged, or is not a summbot database. Restore it from a backup, or move it away"
        " to start with an empty history."
    )


def read_only(path: Path) -> AbstractContextManager[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True))


def private_folder(path: Path) -> None:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.chmod(0o700)


@contextmanager
def claim(data_dir: Path) -> Iterator[None]:
    """Hold the data folder for one bot. The system lets go of it however the process ends."""
    try:
        private_folder(data_dir)
        (data_dir / "lock").touch(0o600)
        lock = (data_dir / "lock").open()
    except OSError as error:
        raise UserError(
            f"Cannot use {data_dir}: {error.strerror}. Set data_dir to a folder of yours."
        ) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(
                f"Another summbot is using {data_dir}. Stop it, or set another data_dir."
            ) from None
        yield


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._local = threading.local()
        try:
            version = self._inspect() if path.exists() else 0
            if path.exists():
                path.chmod(0o600)  # SQLite's side files copy the mode.
            else:
                path.touch(0o600)
            self.run("PRAGMA journal_mode = WAL")
            for number, script in enumerate(MIGRATIONS[version:], version + 1):
                self.connection.executescript(
                    f"BEGIN IMMEDIATE; {script}; PRAGMA application_id = {_APPLICATION_ID};"
                    f" PRAGMA user_version = {number}; COMMIT"
                )
        except (OSError, sqlite3.Error) as error:
            self.close()
            if is_corruption(error):
                raise damaged(path) from None
            raise UserError(f"Cannot open {path}: {error}. Check its owner and the free space.") from None

    def _inspect(self) -> int:
        """Read-only, so that a file which is refused stays as it was."""
        with read_only(self.path) as connection:
            version: int = connection.execute("PRAGMA user_version").fetchone()[0]
            ours = connection.execute("PRAGMA application_id").fetchone()[0] == _APPLICATION_ID
            if ours and version > len(MIGRATIONS):
                raise UserError(f"{self.path} was written by a newer summbot. Upgrade, or restore a backup.")
            if not ours and (version or connection.execute("SELECT 1 FROM sqlite_master").fetchone()):
                raise damaged(self.path)
            if connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise damaged(self.path)
            return version

    @property
    def connection(self) -> sqlite3.Connection:
        connection: sqlite3.Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            connection = sqlite3.connect(self.path, timeout=_PATIENCE_MS / 1000, isolation_level=None)
            # NORMAL can lose the last commits to a power cut, but each together with its sync token.
            connection.executescript(
                "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON"
            )
            self._local.connection = connection
        return connection

    def run(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self.connection.execute(sql, [_storable(value) for value in values])

    def rows(self, sql: str, *values: object) -> list[Any]:
        return self.run(sql, *values).fetchall()

    def row(self, sql: str, *values: object) -> Any:
        return next(iter(self.rows(sql, *values)), None)

    def value(self, sql: str, *values: object) -> Any:
        row = self.row(sql, *values)
        return row[0] if row else None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. Inside another transaction, a failure undoes only this part."""
        connection = self.connection
        nested = connection.in_transaction
        connection.execute("SAVEPOINT part" if nested else "BEGIN IMMEDIATE")
        try:
            yield
            connection.execute("RELEASE part" if nested else "COMMIT")
        except BaseException:
            if connection.in_transaction:  # On a full disk SQLite has already rolled back.
                for statement in ("ROLLBACK TO part", "RELEASE part") if nested else ("ROLLBACK",):
                    connection.execute(statement)
            raise

    def empty_log(self, *, wait: bool) -> bool:
        """Truncate the write-ahead log, which holds old copies of pages. Fails while someone reads."""
        self.run(f"PRAGMA busy_timeout = {_PATIENCE_MS if wait else 0}")
        try:
            return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            self.run(f"PRAGMA busy_timeout = {_PATIENCE_MS}")

    def close(self) -> None:
        """Other threads' connections close when their threads end."""
        if hasattr(self._local, "connection"):
            self.connection.close()
