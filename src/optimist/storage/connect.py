"""From a location that a user gives to an open store."""

import os
import re

from optimist.errors import OptimistError, import_optional
from optimist.files import PathLike
from optimist.storage.store import Store
lazy from optimist.storage.postgres import PostgresStore
lazy from optimist.storage.sqlite import SqliteStore

_OTHER_ADDRESS = re.compile(
    r"://|^:memory:$|^(?!\./).*?(^|[\s;?&])(host|hostaddr|dbname|user|password|service)\s*=", re.I
)
"""Text that is meant for a database driver. It may hold a password, so it is never shown."""


def is_postgres_url(location: object) -> bool:
    return str(location).startswith(("postgresql://", "postgres://"))


def open_store(location: PathLike, create: bool = True) -> Store:
    """Open the store in a SQLite file or at a `postgresql://` address, and migrate it."""
    store: Store
    if is_postgres_url(location):
        import_optional("psycopg", "postgres")
        store = PostgresStore(str(location))
    elif isinstance(location, os.PathLike) or (
        isinstance(location, str) and not _OTHER_ADDRESS.search(location)
    ):
        store = SqliteStore(location, create)
    else:
        raise OptimistError(
            "store must be the path of a file, or an address of the form postgresql://USER@HOST/"
            "DATABASE rather than KEY=VALUE pairs. If it is a file name, start it with ./ . Leave "
            "store out to keep a bandit in memory."
        )
    try:
        store.migrate()
    except BaseException:
        store.close()
        raise
    return store
