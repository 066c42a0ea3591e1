"""A store in PostgreSQL, which replicas on many machines share."""

import re
import sys
from collections.abc import Callable, Sequence
from itertools import batched
from typing import Any

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from optimist.errors import OptimistError
from optimist.storage import store
from optimist.storage.errors import StoreError
from optimist.storage.records import RecordFields
from optimist.storage.store import Row, Store

_FIRST_LOCK_KEY = 0x6F70 << 47
"""Where the keys of our advisory locks start, away from the small ones that others use."""
_ROWS_PER_PIPELINE = 10_000

# An unreachable server must become an error within seconds. An address may override these.
_CONNECTION_DEFAULTS = frozendict(
    application_name="optimist",
    connect_timeout=3,
    keepalives_idle=5,
    keepalives_interval=2,
    keepalives_count=3,
    tcp_user_timeout=10_000,
)

_SESSION_SETUP = """
    SET client_encoding = 'UTF8';
    SET extra_float_digits = 3;
    -- Every query has an index that gives its order. Statistics may be missing or stale.
    SET enable_seqscan = off; SET enable_sort = off; SET enable_bitmapscan = off; SET jit = off;
    SELECT set_config(name, 'on', false) FROM pg_settings
        WHERE name = 'synchronous_commit' AND setting = 'off';
    SELECT set_config(name, value, false) FROM pg_settings JOIN (VALUES
        ('lock_timeout', '{lock_timeout}'),
        -- A replica that hangs in a transaction must not block the others for ever.
        ('idle_in_transaction_session_timeout', '{idle_timeout}')
    ) AS defaults (name, value) USING (name) WHERE source <> 'client'
"""


class _Connection(psycopg.Connection[Row]):
    """Adds a timeout to every wait: the kernel keeps TCP alive for a backend that is stopped."""

    response_timeout: float | None = None

    def wait[Result](
        self, gen: PQGen[Result], interval: float = 0.1, timeout: float | None = None
    ) -> Result:
        try:
            return super().wait(gen, interval, timeout or self.response_timeout)
        except psycopg.errors._WaitTimeout:
            self.pgconn.finish()  # so that cleanup does not wait again
            message = f"no response within {self.response_timeout:g} seconds"
            raise psycopg.errors.QueryCanceled(message) from None


class PostgresStore(Store):
    has_lock_per_bandit = True

    def __init__(self, address: str) -> None:
        try:
            parameters = conninfo_to_dict(address)
        except psycopg.Error, ValueError:
            parameters = None
        # A bare @ or / in a password would move its tail into parts that errors repeat.
        if parameters is None or not re.fullmatch(r"\w+://([^@/]*@)?[^@?]*(\?[^@]*)?", address):
            raise OptimistError(
                "The PostgreSQL address is not valid. Write postgresql://USER:PASSWORD@HOST:PORT/"
                "DATABASE, with characters such as @, / and % in each part percent-encoded."
            )
        self._connection: _Connection | None = None
        self._parameters: dict[str, Any] = {**_CONNECTION_DEFAULTS, **parameters}
        self._is_session_read_only = False
        super().__init__(f"PostgreSQL database {parameters.get('dbname', '')}".strip())

    @property
    def in_transaction(self) -> bool:
        connection = self._connection
        return (
            connection is not None
            and connection.pgconn.transaction_status != TransactionStatus.IDLE
        )

    def begin(self, write: bool, bandit_id: int = 0) -> None:
        # A writer must see what was committed while it waited; a reader, one moment throughout.
        statement = "BEGIN ISOLATION LEVEL REPEATABLE READ"
        if write:
            lock = f"pg_advisory_xact_lock({_FIRST_LOCK_KEY + bandit_id})"
            statement = f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT {lock}"
        self.rollback()
        if write and self._is_session_read_only:  # a new session may be writable
            self.disconnect()
        if self._connection is not None:
            try:
                self.execute(statement)
                return
            except _ConnectionLost:
                pass  # the server has restarted since the last transaction
        self._connect()
        self.execute(statement)

    def execute(self, statement: str, *values: object) -> list[Row]:
        def fetch_rows(cursor: psycopg.Cursor[Row]) -> list[Row]:
            cursor.execute(statement.replace("?", "%s"), values or None)
            return cursor.fetchall() if cursor.rownumber is not None else []

        return self._use_cursor(fetch_rows)

    def execute_many(self, statement: str, rows: Sequence[Row]) -> None:
        def send_rows(cursor: psycopg.Cursor[Row]) -> None:
            for chunk in batched(rows, _ROWS_PER_PIPELINE, strict=False):
                cursor.executemany(statement.replace("?", "%s"), chunk)

        self._use_cursor(send_rows)

    def insert_records(self, bandit_id: int, records: Sequence[RecordFields]) -> None:
        def copy_records(cursor: psycopg.Cursor[Row]) -> None:
            with cursor.copy("COPY optimist_decisions FROM STDIN") as copy:
                for record in records:
                    copy.write_row((bandit_id, *record))

        self._use_cursor(copy_records)

    def disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _connect(self) -> None:
        lock_timeout = round(1000 * store.LOCK_TIMEOUT_SECONDS)
        try:
            connection = _Connection.connect(autocommit=True, **self._parameters)
            connection.response_timeout = 2 * store.LOCK_TIMEOUT_SECONDS
            connection.execute(
                _SESSION_SETUP.format(lock_timeout=lock_timeout, idle_timeout=6 * lock_timeout)
            )
            query = (
                "SELECT setting::int, current_setting('transaction_read_only')::bool "
                "FROM pg_settings WHERE name = 'lock_timeout'"
            )
            lock_timeout, self._is_session_read_only = connection.execute(query).fetchall()[0]
        except psycopg.Error as error:
            raise self._make_store_error(error) from None
        response_timeout = lock_timeout / 1000 + store.LOCK_TIMEOUT_SECONDS
        connection.response_timeout = response_timeout if lock_timeout else None
        self._connection = connection

    def _use_cursor[Result](self, operation: Callable[[psycopg.Cursor[Row]], Result]) -> Result:
        if self._connection is None:
            raise StoreError(f"The store {self.description} is not connected.")
        outer_error = sys.exception()
        try:
            return operation(self._connection.cursor())
        except BaseException as error:
            # After an error or an interrupt, the session's state is unknown: start a new one.
            self.disconnect()
            # psycopg's own cleanup can fail after an interrupt, and its error would hide that.
            cause: BaseException | None = error
            while isinstance(cause, Exception) and cause is not outer_error:
                cause = cause.__context__
            if cause is not None and cause is not outer_error:
                raise cause from None
            if isinstance(error, psycopg.Error):
                raise self._make_store_error(error) from None
            raise

    def _is_read_only(self) -> bool:
        return self._is_session_read_only

    def _has_schema(self) -> bool:
        # The whole search path, since a schema that is created later may come first on it.
        query = (
            "SELECT 1 FROM pg_tables "
            "WHERE tablename = ? AND schemaname = ANY(current_schemas(false))"
        )
        return bool(self.execute(query, "optimist_schema"))

    def _apply_migrations(self) -> None:
        ((encoding,),) = self.execute("SHOW server_encoding")
        if encoding not in ("UTF8", "SQL_ASCII") and not self._has_schema():
            raise StoreError(
                f"The store {self.description} has the encoding {encoding}, which cannot hold "
                "every unit or key. Create the database with ENCODING 'UTF8'."
            )
        super()._apply_migrations()

    def _make_store_error(self, error: psycopg.Error) -> StoreError:
        cause = str(error).partition("\n")[0].rstrip(".")
        is_lost = error.sqlstate is None or error.diag.severity_nonlocalized == "FATAL"
        kind = _ConnectionLost if is_lost else StoreError
        return kind(f"Cannot use the store {self.description}: {cause}.")


class _ConnectionLost(StoreError):
    """The server closed the connection."""
