"""Writing results: atomic files, strict JSON, and CSV whose text stays text."""

import csv
import io
import json
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import isfinite
from pathlib import Path
from typing import Any
lazy from tempfile import TemporaryDirectory

from optimist.errors import OptimistError

type PathLike = str | os.PathLike[str]

_SQLITE_HEADER = b"SQLite format 3\0"


def check_parent_directory(path: PathLike) -> None:
    """Raise unless the directory of `path` exists and is writable."""
    directory = Path(path).parent
    if not directory.is_dir():
        raise OptimistError(f"Cannot write {path}: the directory {directory} does not exist.")
    if not os.access(directory, os.W_OK):
        raise OptimistError(f"Cannot write {path}: the directory {directory} is read-only.")


def check_writable(path: PathLike) -> Path:
    """Raise if `path` cannot or must not be an output file, before the work that would fill it."""
    check_parent_directory(path)
    try:
        mode = _get_mode(Path(path))
    except (OSError, ValueError) as error:
        raise _make_write_error(path, error) from error
    if mode is not None and stat.S_ISDIR(mode):
        raise OptimistError(f"Cannot write {path}: it is a directory. Give a file name.")
    if mode is not None and not stat.S_ISREG(mode):
        raise OptimistError(f"Cannot write {path}: it is not a regular file.")
    if _is_database_file(os.path.realpath(path)):
        raise OptimistError(f"Cannot write {path}: it is a store or another SQLite database file.")
    return Path(path)


@contextmanager
def write_atomically(path: PathLike, source_mode: int | None = None) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` once it is complete and on disk.

    A replaced file keeps its mode. Group and others get no permission that `source_mode`, the mode
    of the file that the content comes from, denies them.
    """
    target = check_writable(path).resolve()
    try:
        # The directory is private, so the content is unreadable until its mode is set.
        with TemporaryDirectory(prefix=".", dir=target.parent) as directory:
            temporary_path = Path(directory, "output")
            yield temporary_path
            mode = _get_mode(target) or temporary_path.stat().st_mode
            with temporary_path.open("rb+") as file:
                allowed_bits = 0o777 if source_mode is None else source_mode & 0o077 | 0o700
                temporary_path.chmod(mode & allowed_bits)
                os.fsync(file.fileno())
            temporary_path.replace(target)
        _sync_directory(target.parent)
    except OSError as error:
        raise _make_write_error(path, error) from error


def write_text(path: PathLike | None, text: str, source_mode: int | None = None) -> str:
    """Return `text`, after writing it atomically to `path` unless that is None."""
    if path is not None:
        with write_atomically(path, source_mode) as temporary_path:
            temporary_path.write_text(text, encoding="utf-8", newline="")
    return text


def _get_mode(path: Path) -> int | None:
    try:
        return path.stat().st_mode
    except FileNotFoundError:
        return None


def _is_database_file(path: str) -> bool:
    """Return whether `path` is a SQLite database, or one of the files that belong to one."""
    for database_path in {path, re.sub("-(wal|shm|journal)$", "", path)}:
        # Look for the log first: closing a database that this process has open drops its locks.
        if os.path.exists(f"{database_path}-wal"):
            return True
        if os.path.isfile(database_path) and os.access(database_path, os.R_OK):
            with open(database_path, "rb") as file:
                if file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER:
                    return True
    return False


def _sync_directory(directory: Path) -> None:
    """Make a rename durable. Windows cannot open a directory, nor can anyone an unreadable one."""
    if os.name == "posix" and os.access(directory, os.R_OK):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _make_write_error(path: PathLike, error: Exception) -> OptimistError:
    return OptimistError(f"Cannot write {path}: {getattr(error, 'strerror', None) or error}.")


def to_json_types(value: Any) -> Any:
    """Convert `value` to JSON types. NaN and infinity, which JSON lacks, become null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): to_json_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_types(item) for item in value]
    return None if isinstance(value, float) and not isfinite(value) else value


def format_json(value: Any) -> str:
    return json.dumps(to_json_types(value), allow_nan=False)


def escape_csv_cell(value: Any) -> Any:
    """Prefix a quote to text that a spreadsheet would evaluate as a formula."""
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
    return f"'{value}" if is_formula else value


def format_csv(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(map(escape_csv_cell, header))
    writer.writerows(map(escape_csv_cell, row) for row in rows)
    return buffer.getvalue()
