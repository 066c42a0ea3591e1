"""A database of bandits. Each kind of database supplies a connection and its transactions."""

import os
import secrets
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self
from zlib import crc32

from optimist.errors import OptimistError
from optimist.files import PathLike
from optimist.storage.errors import StoreError, UnknownBandit
from optimist.storage.locking import TransactionLock
from optimist.storage.records import RecordFields
from optimist.storage.schema import MIGRATIONS

type Row = tuple[Any, ...]

LOCK_TIMEOUT_SECONDS = 5.0
_ROWS_PER_DELETE = 50_000
"""Keeps each statement far below a statement timeout."""


class Store(ABC):
    """One connection, used by one transaction at a time under `lock`."""

    clustered_clause: ClassVar[str] = ""
    """The SQL that makes a table keep its rows in key order."""
    has_lock_per_bandit: ClassVar[bool]
    """Otherwise one write lock covers all bandits."""

    def __init__(self, description: str) -> None:
        self.description = description
        self.lock = TransactionLock()
        open_stores.add(self)

    @property
    @abstractmethod
    def in_transaction(self) -> bool: ...

    @property
    def file_mode(self) -> int | None:
        """The permissions that copies of the data must not exceed, if the store is a file."""
        return None

    @abstractmethod
    def begin(self, write: bool, bandit_id: int = 0) -> None:
        """Roll back any open transaction, connect if needed, and start a transaction.

        With `write`, wait for the write lock that covers `bandit_id`.
        """

    @abstractmethod
    def execute(self, statement: str, *values: object) -> list[Row]:
        """Run SQL that has `?` for each value. Any failure is a `StoreError`."""

    @abstractmethod
    def execute_many(self, statement: str, rows: Sequence[Row]) -> None: ...

    @abstractmethod
    def disconnect(self) -> None:
        """Close the connection, which rolls back. The next transaction connects again."""

    @abstractmethod
    def _has_schema(self) -> bool: ...

    def try_write_lock(self) -> bool:
        """Turn a read transaction into a write, unless that would wait or anyone has written."""
        return False

    def commit(self) -> None:
        self.execute("COMMIT")

    def rollback(self) -> None:
        """End any open transaction, by disconnecting if necessary."""
        try:
            if self.in_transaction:
                self.execute("ROLLBACK")
        except StoreError:
            self.disconnect()

    def close(self) -> None:
        with self.lock.mutex:
            self.lock.wait_for_owner()
            self.disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def run_transaction[Result](
        self, operation: Callable[[], Result], write: bool = False, bandit_id: int = 0
    ) -> Result:
        with self.lock.mutex:
            self.lock.wait_for_owner()
            try:
                self.begin(write, bandit_id)
                result = operation()
                self.commit()
                return result
            finally:
                self.rollback()

    def insert_records(self, bandit_id: int, records: Sequence[RecordFields]) -> None:
        statement = f"INSERT INTO optimist_decisions VALUES ({bandit_id:d}, ?, ?, ?, ?, ?, ?, ?, ?)"
        self.execute_many(statement, records)

    def list_bandits(self) -> list[str]:
        rows = self.run_transaction(lambda: self.execute("SELECT name FROM optimist_bandits"))
        return sorted(name for (name,) in rows)

    def find_bandit(self, name: str) -> int:
        """Return the id of a bandit. One that is created again under its name gets a new id."""
        query = "SELECT id FROM optimist_bandits WHERE name = ?"
        if rows := self.run_transaction(lambda: self.execute(query, name)):
            return int(rows[0][0])
        raise UnknownBandit(f"There is no bandit named {name!r} in {self.description}.")

    def create_bandit(self, name: str, snapshot: str, records: Sequence[RecordFields] = ()) -> bool:
        """Add a bandit and return True, unless `name` exists."""
        bandit_id, checksum = 1 + secrets.randbits(46), crc32(snapshot.encode())

        def insert_rows() -> bool:
            if self.execute("SELECT 1 FROM optimist_bandits WHERE name = ?", name):
                return False
            row = bandit_id, name, checksum, snapshot
            self.execute("INSERT INTO optimist_bandits VALUES (?, ?, 0, ?, ?)", *row)
            self.execute("INSERT INTO optimist_journal VALUES (?, 0, ?, '[]')", bandit_id, checksum)
            self.insert_records(bandit_id, records)
            return True

        return self.run_transaction(insert_rows, write=True)

    def delete_bandit(self, name: str) -> None:
        """Remove a bandit with all its history."""
        bandit_id, decisions = self.find_bandit(name), "optimist_decisions WHERE bandit = ?"

        def delete_rows() -> None:
            self.execute("DELETE FROM optimist_bandits WHERE id = ?", bandit_id)
            self.execute("DELETE FROM optimist_journal WHERE bandit = ?", bandit_id)
            first, last = (
                self.execute(f"SELECT {function}(number) FROM {decisions}", bandit_id)[0][0] or 0
                for function in ("min", "max")
            )
            for start in range(first, last + 1, _ROWS_PER_DELETE):
                statement = f"DELETE FROM {decisions} AND number >= ? AND number < ?"
                self.execute(statement, bandit_id, start, start + _ROWS_PER_DELETE)

        self.run_transaction(delete_rows, write=True, bandit_id=bandit_id)

    def back_up(self, path: PathLike) -> None:
        raise OptimistError(f"Back up {self.description} with its own tools, such as pg_dump.")

    def check_health(self) -> None:
        """Raise `StoreError` unless a write commits."""

        def rewrite_version() -> None:
            self.execute("UPDATE optimist_schema SET version = ?", self._read_version())

        self.run_transaction(rewrite_version, write=True)

    def migrate(self) -> None:
        """Bring the schema up to date, in one transaction. A read-only store stays as it is."""
        version = self.run_transaction(self._read_version)
        if version == 0 or (version < len(MIGRATIONS) and not self._is_read_only()):
            self.run_transaction(self._apply_migrations, write=True)

    def make_damage_error(self, cause: object) -> StoreError:
        return StoreError(f"The store {self.description} is damaged: {cause}. Restore a backup.")

    @abstractmethod
    def _is_read_only(self) -> bool: ...

    def _apply_migrations(self) -> None:
        for migration in MIGRATIONS[self._read_version() :]:
            for statement in migration:
                self.execute(statement.format(clustered=self.clustered_clause))
        self.execute("UPDATE optimist_schema SET version = ?", len(MIGRATIONS))

    def _read_version(self) -> int:
        if not self._has_schema():
            return 0
        version = self.execute("SELECT max(version) FROM optimist_schema")[0][0]
        if not isinstance(version, int):
            raise self.make_damage_error("it has no schema version")
        if version > len(MIGRATIONS):
            raise StoreError(
                f"The store {self.description} has schema version {version}, and this Optimist "
                f"reads up to version {len(MIGRATIONS)}. Upgrade Optimist."
            )
        return version


open_stores: weakref.WeakSet[Store] = weakref.WeakSet()

# A connection must not cross a fork: SQLite would lose its locks, and a socket would be shared.
_fork_mutex = threading.Lock()
_stores_locked_for_fork: list[Store] = []


def _disconnect_before_fork() -> None:
    _fork_mutex.acquire()
    for store in list(open_stores):
        # The forking thread's own batch has buffered its writes, and reconnects to commit them.
        if not store.lock.get_thread_owner():
            store.lock.mutex.acquire()
            _stores_locked_for_fork.append(store)
            store.lock.wait_for_owner()
        store.disconnect()


def _unlock_after_fork() -> None:
    while _stores_locked_for_fork:
        _stores_locked_for_fork.pop().lock.mutex.release()
    _fork_mutex.release()


def _fail_inherited_batches() -> None:
    for store in open_stores:
        if owner := store.lock.owner:
            owner.failure = "the process forked inside batch(), which stays with the parent"
            store.lock.mutex = threading.RLock()  # a thread that waited with it no longer exists
    _unlock_after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_disconnect_before_fork,
        after_in_parent=_unlock_after_fork,
        after_in_child=_fail_inherited_batches,
    )
