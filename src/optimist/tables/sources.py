"""Files, streams and data frames, opened as a `Sheet`. A file's content determines its format."""

import gzip
import io
import json
import os
import re
import shutil
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest
from pathlib import Path
from typing import IO, Any

import duckdb

from optimist.errors import OptimistError
from optimist.tables import cells
from optimist.tables.database import Database, make_read_error
from optimist.tables.delimited import detect_delimiter, parse_records
from optimist.tables.options import TableOptions
from optimist.tables.sheet import (
    MAX_SAMPLE_ROWS,
    Sheet,
    build_csv_query,
    compute_sample_size,
    create_sheet_from_records,
)
from optimist.tables.sql import format_file_arguments, quote_string
from optimist.tables.workbook import open_workbook

type Source = Any
"""A path, "-" for standard input, an open file, a pandas or Polars frame, or a mapping from column
names to cells. Both frame libraries are optional, so their types cannot be named."""
type Sources = Source | Iterable[Source]

_GZIP_SIGNATURE = b"\x1f\x8b"
_PARQUET_SIGNATURE = b"PAR1"
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx (ZIP) and .xls (OLE)
_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?P<array>\[\s*)?\{\s*"')


def open_sheet(source: Source, options: TableOptions, database: Database, copy_path: Path) -> Sheet:
    """Open `source`. `copy_path` is an unused path, for a source that must be copied to disk."""
    library_name = type(source).__module__.partition(".")[0]
    if library_name == "polars" and hasattr(source, "lazy"):
        source.lazy().sink_parquet(copy_path)
        return _open_parquet("the frame", copy_path, database)
    if hasattr(source, "set_axis") and hasattr(source, "columns"):
        return _open_pandas_frame(source, database, f"frame_{copy_path.name}")
    if isinstance(source, Mapping):
        return _open_mapping(source, copy_path)
    if not isinstance(source, str | os.PathLike) and not hasattr(source, "read"):
        raise OptimistError(f"A table is a file or a data frame, not {type(source).__name__}.")
    name = "the stream" if hasattr(source, "read") else str(source)
    if name == "-":
        name, source = "standard input", sys.stdin.buffer
    try:
        path = _ensure_regular_file(source, copy_path.with_suffix(".stream"))
        return _open_file(name, path, options, database, copy_path)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise OptimistError(f"Cannot read {name}: {cause}.") from None
    except duckdb.Error as error:
        raise make_read_error(name, error) from None


def _ensure_regular_file(source: Source, copy_path: Path) -> Path:
    """Copy a stream or a pipe to `copy_path`, because a table is read more than once."""
    if not hasattr(source, "read"):
        path = Path(source).expanduser()
        if path.is_file():
            return path
        with path.open("rb") as pipe:
            return _ensure_regular_file(pipe, copy_path)
    is_text = isinstance(source.read(0), str)
    with (
        copy_path.open("w", encoding="utf-8", newline="") if is_text else copy_path.open("wb")
    ) as file:
        shutil.copyfileobj(source, file)
    return copy_path


def _is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_GZIP_SIGNATURE)) == _GZIP_SIGNATURE


def _open_decompressed(path: Path) -> IO[bytes]:
    return gzip.open(path) if _is_gzipped(path) else path.open("rb")  # type: ignore[return-value]


def _format_compression_argument(path: Path) -> str:
    return f"compression = '{'gzip' if _is_gzipped(path) else 'none'}'"


def _open_file(
    name: str, path: Path, options: TableOptions, database: Database, copy_path: Path
) -> Sheet:
    with _open_decompressed(path) as file:
        first_bytes = file.read(256)
    if first_bytes.startswith(_PARQUET_SIGNATURE):
        return _open_parquet(name, path, database)
    if first_bytes.startswith(_WORKBOOK_SIGNATURES):
        return open_workbook(name, path, options, copy_path)
    if match := _JSON_START.match(first_bytes):
        return _open_json(name, path, database, "array" if match["array"] else "auto")
    encoding = options.get("encoding") or json.detect_encoding(first_bytes[:4])
    return _open_delimited(name, path, encoding, options, copy_path)


def _open_delimited(
    name: str, path: Path, encoding: str, options: TableOptions, copy_path: Path
) -> Sheet:
    def read_lines() -> Iterator[str]:
        try:
            with io.TextIOWrapper(_open_decompressed(path), encoding, newline="") as lines:
                yield from lines
        except UnicodeError:
            raise OptimistError(
                f"Cannot decode {name} as {encoding}. Convert it to UTF-8, or give its encoding, "
                "such as --encoding cp1252."
            ) from None
        except (LookupError, EOFError, OSError, zlib.error) as error:
            raise OptimistError(f"Cannot read {name}: {error}.") from None

    delimiter = detect_delimiter(read_lines)
    sheet = create_sheet_from_records(
        name, lambda: parse_records(read_lines(), delimiter, f"{name}, row"), options, delimiter
    )
    if encoding in ("utf-8", "utf-8-sig"):
        dialect_arguments = (
            f"delim = '{delimiter}', skip = {sheet.header_index + 1}, null_padding = true, "
            f"{_format_compression_argument(path)}"
        )
        sheet.query = build_csv_query(path, len(sheet.header), dialect_arguments)
    else:
        sheet.switch_to_csv_copy(copy_path)
    return sheet


def _open_relation(
    name: str, relation_sql: str, database: Database, header: list[str] | None = None
) -> Sheet:
    """Open a DuckDB table or table function. `header` defaults to its column names."""
    if not header:
        header = [row[0] for row in database.execute(f"DESCRIBE FROM {relation_sql}").fetchall()]
    column_aliases = ", ".join(f"c{column_index}" for column_index in range(len(header)))
    query = f"SELECT * FROM {relation_sql} AS source({column_aliases})"
    sample_rows = database.execute(
        f"SELECT COLUMNS(*)::VARCHAR FROM ({query}) LIMIT {compute_sample_size(len(header))}"
    ).fetchall()
    sample = [list(map(cells.normalize_label, row)) for row in sample_rows]
    return Sheet(name, list(map(cells.normalize_label, header)), sample, query)


def _open_parquet(name: str, path: Path, database: Database) -> Sheet:
    return _open_relation(name, f"read_parquet({format_file_arguments(path)})", database)


def _open_pandas_frame(frame: Source, database: Database, view_name: str) -> Sheet:
    if any(frame.index.names) or frame.index.inferred_type == "string":
        frame = frame.reset_index(allow_duplicates=True)
    if not len(frame.columns):
        raise OptimistError("The frame is empty.")
    column_aliases = [f"c{column_index}" for column_index in range(len(frame.columns))]
    database.register(view_name, frame.set_axis(column_aliases, axis="columns"))
    return _open_relation("the frame", view_name, database, list(map(str, frame.columns)))


def _open_json(name: str, path: Path, database: Database, json_format: str) -> Sheet:
    arguments = (
        f"{format_file_arguments(path)}, {_format_compression_argument(path)}, "
        f"format = '{json_format}'"
    )
    key_lists = database.execute(
        f"SELECT DISTINCT json_keys(json) AS names FROM read_json_objects({arguments}) "
        "ORDER BY len(names) DESC, names"
    ).fetchall()
    header = list(dict.fromkeys(key for (keys,) in key_lists for key in keys or ()))
    # Read all values as text: type inference would turn the label 1 into 1.0.
    column_types = ", ".join(f"{quote_string(key)}: 'VARCHAR'" for key in header)
    relation_sql = f"read_json({arguments}, columns = {{{column_types}}})"
    return _open_relation(name, relation_sql, database, header)


def _open_mapping(cells_by_column: Mapping[object, Iterable[object]], copy_path: Path) -> Sheet:
    try:
        rows = [list(map(cells.format_cell, row)) for row in zip_longest(*cells_by_column.values())]
    except TypeError:
        raise OptimistError("A table as a mapping needs a list of cells for each column.") from None
    header = [cells.normalize_label(str(name)) for name in cells_by_column]
    sample = [list(map(cells.normalize_label, row)) for row in rows[:MAX_SAMPLE_ROWS]]
    sheet = Sheet("the table", header, sample, "", read_records=lambda: enumerate([header, *rows]))
    sheet.switch_to_csv_copy(copy_path)
    return sheet
