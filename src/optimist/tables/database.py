"""The temporary DuckDB database through which every table is read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from optimist.errors import OptimistError

type Database = duckdb.DuckDBPyConnection

_MAX_THREADS = 8
"""Every thread allocates buffers, and beyond this count the disk is the bottleneck."""


@contextmanager
def open_temporary_database() -> Iterator[tuple[Database, Path]]:
    """Yield an in-memory database and a temporary directory, and delete both on exit.

    Reading a file never downloads or loads an extension: those in use are built into DuckDB.
    """
    with (
        TemporaryDirectory(prefix="optimist-") as temporary_directory,
        duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "temp_directory": temporary_directory,
            }
        ) as database,
    ):
        ((thread_count,),) = database.execute("SELECT current_setting('threads')").fetchall()
        database.execute(
            f"SET threads = {min(thread_count, _MAX_THREADS)}; SET enable_progress_bar = false; "
            "SET TimeZone = 'UTC'"
        )
        try:
            yield database, Path(temporary_directory)
        except RuntimeError as error:
            if str(error) != "Query interrupted":  # DuckDB reports Ctrl-C as this RuntimeError
                raise
            database.interrupt()
            raise KeyboardInterrupt from None


def make_read_error(source_name: str, error: duckdb.Error) -> OptimistError:
    """Convert a DuckDB error to an `OptimistError` with the first line of its message."""
    cause = str(error).partition("\n")[0].partition("Error: ")[2]
    return OptimistError(f"Cannot read {source_name}: {cause or error}")
