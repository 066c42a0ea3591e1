"""`Sheet`: the header, a sample and an SQL query of one source, whatever its format."""

import csv
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from optimist.errors import OptimistError
from optimist.tables import cells
from optimist.tables.column_names import matches_role, normalize_name
from optimist.tables.delimited import (
    DETECTION_ROW_COUNT,
    MAX_ROW_LENGTH,
    Record,
    find_header_index,
)
from optimist.tables.options import ROLES, SHAPE_ROLES, TableOptions
from optimist.tables.sql import format_file_arguments

MAX_SAMPLE_ROWS = 2_000
_MIN_SAMPLE_ROWS = 20
_MAX_SAMPLE_CELLS = 50_000

type RecordReader = Callable[[], Iterator[Record]]
"""Every call iterates over a source from its first row."""


@dataclass
class Sheet:
    name: str
    header: list[str]
    sample: list[list[str]]
    """The first rows, as normalised labels. They determine the layout, but never a statistic."""
    query: str
    """Selects all rows below the header, in columns named c0, c1, ..."""
    delimiter: str | None = None
    header_index: int = 0
    """The number of records above the header."""
    read_records: RecordReader | None = None
    """None for a source that only DuckDB reads, such as Parquet."""

    def get_column_sample(self, column_index: int) -> list[str]:
        """Return the sampled cells of a column that are not missing."""
        return [row[column_index] for row in self.sample if not cells.is_missing(row[column_index])]

    def find_row_number(self, query_position: int) -> int:
        """Return the source's row number for a row of `query`. Both count from 1."""
        if self.read_records is None:
            return query_position
        data_records = islice(self.read_records(), self.header_index + 1, None)
        row_numbers = (row_number for row_number, row in data_records if row)
        return next(islice(row_numbers, query_position - 1, None))

    def switch_to_csv_copy(self, path: Path) -> None:
        """Write the data rows to `path` as rectangular UTF-8 CSV, and point `query` at it.

        Python's parser is slower than DuckDB's, but accepts more irregular files.
        """
        assert self.read_records is not None
        column_count = len(self.header)
        with path.open("w", encoding="utf-8", newline="") as file:
            write_row = csv.writer(file).writerow
            for row_number, row in islice(self.read_records(), self.header_index + 1, None):
                if len(row) > column_count and "".join(row[column_count:]).strip():
                    raise OptimistError(
                        f"{self.name}, row {row_number}: {len(row)} cells, but the header has "
                        f"{column_count}. A cell that contains {self.delimiter!r} needs double "
                        "quotes around it."
                    )
                if row:
                    write_row(row if len(row) == column_count else _resize_row(row, column_count))
        self.query = build_csv_query(path, column_count, "delim = ',', new_line = '\\r\\n'")


def compute_sample_size(column_count: int) -> int:
    """Return the number of rows to sample."""
    return max(_MIN_SAMPLE_ROWS, min(MAX_SAMPLE_ROWS, _MAX_SAMPLE_CELLS // column_count))


def build_csv_query(path: Path, column_count: int, dialect_arguments: str) -> str:
    """Return a query that reads every cell of a CSV file as text."""
    column_types = ", ".join(f"c{column_index}: 'VARCHAR'" for column_index in range(column_count))
    return (
        f"SELECT * FROM read_csv({format_file_arguments(path)}, columns = {{{column_types}}}, "
        """auto_detect = false, header = false, quote = '"', escape = '"', """
        f"buffer_size = {4 * MAX_ROW_LENGTH}, max_line_size = {MAX_ROW_LENGTH}, "
        f"{dialect_arguments})"
    )


def create_sheet_from_records(
    name: str, read_records: RecordReader, options: TableOptions, delimiter: str | None = None
) -> Sheet:
    """Find the header and sample the rows below it. The caller sets the sheet's `query`."""
    requested_names = {normalize_name(str(value)) for role in ROLES if (value := options.get(role))}

    def count_known_names(row: Sequence[str]) -> int:
        known_count = sum(
            normalize_name(cell) in requested_names
            or any(matches_role(cell, role) for role in SHAPE_ROLES)
            for cell in row
        )
        return min(known_count, 2)

    first_rows = [
        list(map(cells.normalize_label, row))
        for _, row in islice(read_records(), DETECTION_ROW_COUNT)
    ]
    header_index = find_header_index(first_rows, count_known_names)
    if header_index is None:
        cause = "needs at least two columns" if any(map(any, first_rows)) else "is empty"
        raise OptimistError(
            f"{name} {cause}. A table has a header, then a row for each pull, round or arm, with "
            "commas, semicolons or tabs between the cells."
        )
    header = first_rows[header_index]
    data_rows = (row for _, row in islice(read_records(), header_index + 1, None) if any(row))
    sample = [
        list(map(cells.normalize_label, _resize_row(row, len(header))))
        for row in islice(data_rows, compute_sample_size(len(header)))
    ]
    return Sheet(name, header, sample, "", delimiter, header_index, read_records)


def _resize_row(row: list[str], column_count: int) -> list[str]:
    """Pad `row` with empty cells, or truncate it, to `column_count` cells."""
    return (row + [""] * column_count)[:column_count]
