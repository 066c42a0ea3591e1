"""The parser of delimited text, for tables and edge lists: delimiter, records and header row."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from optimist.errors import OptimistError
from optimist.tables import cells

DELIMITERS = ",\t;|"
DETECTION_ROW_COUNT = 50
"""The delimiter and the header are detected from this many rows at the start."""
MAX_ROW_LENGTH = 2_000_000

type Record = tuple[int, list[str]]
"""A row number and the row's cells, as `enumerate` pairs them. It is created once per row."""


def parse_records(
    lines: Iterable[str], delimiter: str, row_label: str = "row", strict: bool = True
) -> Iterator[Record]:
    """Yield the records in `lines`, numbered by their first line, from 1.

    Args:
        row_label: The text before the row number in an error message.
        strict: Raise `OptimistError` for invalid quoting. If false, parse as far as possible.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_LENGTH))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    row_number = 1
    try:
        for row in reader:
            yield row_number, row
            row_number = reader.line_num + 1
    except csv.Error:
        if strict:
            raise OptimistError(
                f"{row_label} {row_number}: a double quote is misplaced or never closed."
            ) from None


def detect_delimiter(
    read_lines: Callable[[], Iterable[str]], candidates: Iterable[str] = DELIMITERS
) -> str:
    """Return the first candidate that leaves the largest fraction of cells free of delimiters.

    A comma inside a number does not count as a delimiter.
    """

    def compute_split_fraction(delimiter: str) -> float:
        records = islice(parse_records(read_lines(), delimiter, strict=False), DETECTION_ROW_COUNT)
        sample = [cell for _, row in records for cell in row]
        split_count = sum(
            set(cell).isdisjoint(DELIMITERS) or cells.is_number(cell) for cell in sample
        )
        return split_count / max(1, len(sample))

    return max(candidates, key=compute_split_fraction)


class _HeaderRank(NamedTuple):
    """The evidence that a row is the header, in decreasing order of importance."""

    is_not_comment: bool
    name_score: int
    column_count: int
    is_all_text: bool


def find_header_index(
    rows: Sequence[Sequence[str]], score_names: Callable[[Sequence[str]], int]
) -> int | None:
    """Return the index of the likeliest header above the first run of data rows.

    `score_names` rates a row's non-empty cells as column names; higher is likelier. The result is
    None if no row has two non-empty cells.
    """
    ranks: dict[int, _HeaderRank] = {}
    consecutive_data_rows = 0
    for row_index, row in enumerate(rows):
        filled_cells = list(filter(None, row))
        has_data = any(map(cells.is_data_value, filled_cells))
        consecutive_data_rows = consecutive_data_rows + 1 if has_data else 0
        if len(filled_cells) >= 2:
            ranks[row_index] = _HeaderRank(
                is_not_comment=not row[0].startswith("# "),
                name_score=0 if has_data else score_names(filled_cells),
                column_count=len(filled_cells) + (0 if row[0] else 1),  # an unnamed index column
                is_all_text=not has_data,
            )
        if consecutive_data_rows > 3 and len(ranks) > 3:
            break
    if not ranks:
        return None
    first_index, best_index = min(ranks), max(ranks, key=ranks.__getitem__)
    # A wider row of numbers never outranks a first row of text: it is data with an extra cell.
    if ranks[first_index].is_all_text and not ranks[best_index].is_all_text:
        return first_index
    return best_index
