"""A store in one SQLite file, which threads and processes on one machine share."""

import os
import sqlite3
import time
import warnings
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from optimist.errors import OptimistError
from optimist.files import PathLike, check_parent_directory, write_atomically
from optimist.storage import store
from optimist.storage.errors import StoreError
from optimist.storage.store import Row, Store

_MIN_PAGE_SIZE, _PAGE_SIZE = 512, 4096

type _FileId = tuple[int, int] | None


class SqliteStore(Store):
    clustered_clause = "WITHOUT ROWID"
    has_lock_per_bandit = False

    def __init__(self, path: PathLike, create: bool) -> None:
        self._connection: sqlite3.Connection | None = None
        self._path = os.path.realpath(path)
        self._file_ids: tuple[_FileId, _FileId] = None, None
        """The database file and its log, as they were when the connection opened them."""
        super().__init__(str(path))
        self._may_create = not os.path.isfile(self._path)
        if not self._may_create:
            self._check_not_truncated()
        elif not create:
            raise OptimistError(f"There is no store at {path}.")
        elif os.path.isdir(path):
            raise OptimistError(f"store must be a file; {path} is a directory.")
        else:
            check_parent_directory(path)
        if _has_wal_reset_race(sqlite3.sqlite_version_info):
            warnings.warn(
                f"SQLite {sqlite3.sqlite_version} has a rare race (the WAL-reset bug) that can "
                "lose commits when several connections write to one store. Use a Python built "
                "with SQLite 3.51.3 or later, or use PostgreSQL.",
                RuntimeWarning,
                stacklevel=1,
            )

    @property
    def in_transaction(self) -> bool:
        return self._connection is not None and self._connection.in_transaction

    @property
    def file_mode(self) -> int:
        try:
            return os.stat(self._path).st_mode
        except OSError:
            raise self._make_moved_error() from None

    def begin(self, write: bool, bandit_id: int = 0) -> None:
        self.rollback()
        if self._connection is None:
            self._connect()
        self.execute("BEGIN IMMEDIATE" if write else "BEGIN")

    def try_write_lock(self) -> bool:
        try:
            self._get_connection().execute("DELETE FROM optimist_schema WHERE 0")
        except sqlite3.Error:
            return False
        return True

    def commit(self) -> None:
        # SQLite would go on writing to a moved or deleted file, where no later process looks.
        if self._get_file_ids() != self._file_ids:
            self.disconnect()
            raise self._make_moved_error()
        self.execute("COMMIT")

    def execute(self, statement: str, *values: object) -> list[Row]:
        connection, deadline = self._get_connection(), None
        while True:
            try:
                return connection.execute(statement, values).fetchall()
            except sqlite3.Error as error:
                # SQLite's own waits grow to 100 ms, which would let a busy writer starve the rest.
                deadline = deadline or time.monotonic() + store.LOCK_TIMEOUT_SECONDS
                if _get_error_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise self._make_store_error(error) from error
            self._check_not_locked_by_this_thread()
            time.sleep(0.001)

    def execute_many(self, statement: str, rows: Sequence[Row]) -> None:
        try:
            self._get_connection().executemany(statement, rows)
        except sqlite3.Error as error:
            raise self._make_store_error(error) from error

    def disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is None:
            return
        with closing(connection), suppress(sqlite3.Error):
            file_ids = self._get_file_ids()
            # SQLite skips its last checkpoint if the file was moved, which would strand recent
            # commits in the log. A log that now belongs to another database must be left alone.
            if file_ids != self._file_ids and file_ids[1] in (self._file_ids[1], None):
                connection.rollback()
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def back_up(self, path: PathLike) -> None:
        """Copy one moment of the store, with the commits still in its log, to a new file."""
        if os.path.lexists(path):
            raise OptimistError(f"Cannot write {path}: it exists. Give each backup a new name.")

        def copy_database() -> None:
            self._has_schema()  # the first read fixes the moment
            with write_atomically(path, self.file_mode) as temporary_path:
                try:
                    with closing(sqlite3.connect(temporary_path)) as copy:
                        self._get_connection().backup(copy)
                        copy.execute("PRAGMA journal_mode = DELETE")  # opens without a log file
                except sqlite3.Error as error:
                    raise OSError(str(error)) from error

        self.run_transaction(copy_database)

    def _connect(self) -> None:
        if not self._may_create and not os.path.exists(self._path):
            raise self._make_moved_error()
        is_read_only = not self._may_create and self._is_read_only()
        mode = "rwc" if self._may_create else "rw"
        if is_read_only:  # a log cannot be created, and without one nobody is writing
            mode = "ro" if os.path.exists(f"{self._path}-wal") else "ro&immutable=1"
        try:
            uri = f"{Path(self._path).as_uri()}?mode={mode}"
            self._connection = sqlite3.connect(
                uri, timeout=0, isolation_level=None, check_same_thread=False, uri=True
            )
            self._may_create = False
            self._has_schema()  # before any write, so that another program's file is not changed
            if not is_read_only:
                self.execute("PRAGMA journal_mode = WAL")
                self.execute("PRAGMA synchronous = FULL")
                self.execute("PRAGMA fullfsync = ON")  # on macOS, fsync stops at the drive's cache
                self._has_schema()  # the first read in this mode creates the log
            self._file_ids = self._get_file_ids()
        except sqlite3.Error as error:
            raise self._make_store_error(error) from error
        except BaseException:
            self.disconnect()
            raise

    def _get_connection(self) -> sqlite3.Connection:
        if self._connection is None:
            raise StoreError(f"The store {self.description} is not connected.")
        return self._connection

    def _get_file_ids(self) -> tuple[_FileId, _FileId]:
        # The log is identified by its index file: on Linux, a stat of the log slows its next sync.
        has_log = os.access(f"{self._path}-wal", os.F_OK)
        return _get_file_id(self._path), _get_file_id(f"{self._path}-shm") if has_log else None

    def _is_read_only(self) -> bool:
        can_open_log = os.path.exists(f"{self._path}-wal") or os.access(
            os.path.dirname(self._path), os.W_OK
        )
        return not (can_open_log and os.access(self._path, os.W_OK))

    def _has_schema(self) -> bool:
        tables = self.execute("SELECT name FROM sqlite_master")
        if tables and ("optimist_schema",) not in tables:
            raise StoreError(f"{self.description} is another program's database, not a store.")
        return bool(tables)

    def _check_not_locked_by_this_thread(self) -> None:
        """Raise if this thread's own batch holds the file's lock, since waiting cannot help."""
        for other in list(store.open_stores):
            is_same_file = isinstance(other, SqliteStore) and other._path == self._path
            if is_same_file and other is not self and other.lock.get_thread_owner():
                raise StoreError(
                    f"The store {self.description} is locked by batch() of another Bandit in this "
                    "thread. A SQLite file has one writer at a time: end that block first."
                )

    def _check_not_truncated(self) -> None:
        """SQLite would take an empty file as new, and pad one that is cut within its last page."""
        deadline = time.monotonic() + store.LOCK_TIMEOUT_SECONDS / 4
        while (size := os.path.getsize(self._path)) < _MIN_PAGE_SIZE:
            if size > 1 or time.monotonic() > deadline:
                raise StoreError(
                    f"The file {self.description} is empty, truncated or not a store. Restore a "
                    "backup, or delete it to start a new store."
                )
            time.sleep(0.01)  # another process may be creating it
        # While a log exists, it may hold the rest of a page that a full disk truncated.
        if size % _PAGE_SIZE and not os.path.exists(f"{self._path}-wal"):
            raise self.make_damage_error("it is truncated, or is not a database")

    def _make_moved_error(self) -> StoreError:
        return StoreError(
            f"The store {self.description} was moved, deleted or replaced while it was open, so "
            "this call stored nothing. Put the file back, or open it at its new path."
        )

    def _make_store_error(self, error: sqlite3.Error) -> StoreError:
        if _get_error_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return self.make_damage_error(error)
        return StoreError(f"Cannot use the store {self.description}: {error}.")


def _get_file_id(path: str) -> _FileId:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _get_error_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _has_wal_reset_race(version: tuple[int, int, int]) -> bool:
    """The fix is in 3.51.3, and was backported to 3.44.6 and 3.50.7."""
    is_backported = (3, 44, 6) <= version < (3, 45) or (3, 50, 7) <= version < (3, 51)
    return version < (3, 51, 3) and not is_backported
