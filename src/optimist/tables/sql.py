"""Python values as DuckDB literals."""

from collections.abc import Iterable
from glob import escape
from pathlib import Path


def quote_string(text: object) -> str:
    """Return `str(text)` as an SQL string literal."""
    return "'" + str(text).replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def quote_strings(texts: Iterable[object]) -> str:
    """Return a comma-separated list of SQL string literals."""
    return ", ".join(map(quote_string, texts))


def format_double(number: float) -> str:
    """Return an exact DOUBLE literal. DuckDB parses a bare literal as a fixed-width DECIMAL."""
    return f"'{number!r}'::DOUBLE"


def format_file_arguments(path: Path) -> str:
    """Return the arguments with which a DuckDB `read_*` function reads exactly the file `path`.

    Glob characters are escaped. Hive partitioning is off, because it would add or overwrite a
    column for every directory with a name such as `unit=7`.
    """
    return f"{quote_string(escape(str(path.absolute())))}, hive_partitioning = false"
