"""Edge lists: delimited text with a row for each link, holding its endpoints and attributes."""

import io
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple
from unicodedata import normalize

from optimist.errors import OptimistError
from optimist.tables import cells, delimited
from optimist.tables.column_names import normalize_name

_ENDPOINT_NAMES = (
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("source", "destination"),
    ("origin", "destination"),
    ("start", "end"),
    ("tail", "head"),
    ("node1", "node2"),
    ("nodea", "nodeb"),
    ("u", "v"),
)
_COMMENT = re.compile(r"#(\s|$)")
_SAMPLE_LENGTH = 50_000


class Link(NamedTuple):
    tail: str
    head: str
    attributes: dict[str, str]
    """Numbers stay text until they are used as costs."""


class _Header(NamedTuple):
    names: list[str]
    endpoint_indices: tuple[int, int]
    first_link_index: int
    """The index of the first record below the header."""


def parse_edge_list(text: str) -> list[Link]:
    """Return the links in `text`. An error message continues "Cannot read PATH: "."""
    records = _parse_data_records(text)
    names, endpoint_indices, first_link_index = _detect_header(
        [row for _, row in records[: delimited.DETECTION_ROW_COUNT]]
    )
    if first_link_index == len(records):
        raise OptimistError("it has a header but no links.")
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise OptimistError(f"{count} columns are named {name!r}.")
    links = []
    for line_number, row in records[first_link_index:]:
        if any(row[len(names) :]):
            raise OptimistError(
                f"line {line_number} has {len(row)} cells, but the header has {len(names)}."
            )
        row += [""] * (len(names) - len(row))
        tail, head = row[endpoint_indices[0]], row[endpoint_indices[1]]
        if not (tail and head):
            raise OptimistError(f"line {line_number} does not name both ends of its link.")
        attributes = {
            name: row[column_index]
            for column_index, name in enumerate(names)
            if name and row[column_index] and column_index not in endpoint_indices
        }
        if row[: len(names)] != names:  # concatenated files repeat the header
            links.append(Link(tail, head, attributes))
    for name in names:
        _convert_decimal_commas(name, links)
    _validate_node_spellings(links)
    return links


def _parse_data_records(text: str) -> list[delimited.Record]:
    """Return the records that are neither blank nor comments, with their cells stripped."""
    records = delimited.parse_records(
        io.StringIO(text, newline=None), _select_delimiter(text), row_label="line"
    )
    stripped = ((line_number, [cell.strip() for cell in row]) for line_number, row in records)
    return [(number, row) for number, row in stripped if any(row) and not _COMMENT.match(row[0])]


def _select_delimiter(text: str) -> str:
    """Select among the delimiters that occur in the most lines, since every link has two cells.

    That rules out the comma of node names such as `Paris, FR`. If no delimiter occurs in half of
    the lines, the cells are separated by spaces.
    """
    lines = [line for line in text[:_SAMPLE_LENGTH].splitlines() if line and line[0] != "#"]
    line_counts = {
        delimiter: sum(delimiter in line for line in lines)
        for delimiter in reversed(delimited.DELIMITERS)  # the comma loses a tie
    }
    max_count = max(line_counts.values())
    if 2 * max_count < len(lines):
        return " "
    candidates = [delimiter for delimiter, count in line_counts.items() if count == max_count]
    return delimited.detect_delimiter(lambda: lines, candidates)


def _find_endpoint_indices(row: Sequence[str]) -> tuple[int, int] | None:
    """Return the columns of the tail and the head, if `row` is a header that names them."""
    if any(map(cells.is_numeric_literal, row)):
        return None
    names = list(map(normalize_name, row))
    for tail_name, head_name in _ENDPOINT_NAMES:
        if tail_name in names and head_name in names:
            return names.index(tail_name), names.index(head_name)
    return None


def _detect_header(rows: Sequence[list[str]]) -> _Header:
    """Find a header that names the endpoints. Without one, they are the first two columns."""
    likeliest_index = delimited.find_header_index(
        rows, lambda row: 1 if _find_endpoint_indices(row) else 0
    )
    if likeliest_index is not None:
        for row_index in (0, likeliest_index):
            if endpoint_indices := _find_endpoint_indices(rows[row_index]):
                return _Header(rows[row_index], endpoint_indices, row_index + 1)
        first_row = rows[0]
        if len(first_row) == 3 and cells.is_numeric_literal(first_row[2]):
            return _Header(["source", "target", "weight"], (0, 1), 0)
        # A column name has a letter, unlike a node name such as 10.0.0.1.
        if (
            len(first_row) > 2
            and all(any(map(str.isalpha, cell)) for cell in first_row[:2])
            and not any(map(cells.is_numeric_literal, first_row))
        ):
            return _Header(first_row, (0, 1), 1)
    raise OptimistError(
        "it is not GML, GraphML or an edge list. An edge list starts with a header such as "
        "source,target,delay."
    )


def _convert_decimal_commas(name: str, links: Sequence[Link]) -> None:
    """Rewrite 1,5 as 1.5 in the attribute `name`, if its commas can only be decimal marks."""
    attribute_dicts = [link.attributes for link in links if name in link.attributes]
    values = {attributes[name] for attributes in attribute_dicts}
    values_with_commas = [value for value in values if "," in value]
    if (
        not any("." in value for value in values)
        and all(map(cells.is_numeric_literal, values_with_commas))
        and cells.detect_decimal_mark(values_with_commas) == ","
    ):
        for attributes in attribute_dicts:
            attributes[name] = attributes[name].replace(",", ".")


def _validate_node_spellings(links: Sequence[Link]) -> None:
    """Raise for a one-off spelling of a node, which would add a node and disconnect its link."""
    node_counts = Counter(node for link in links for node in (link.tail, link.head))
    usual_spellings: dict[str, str] = {}
    for node, count in node_counts.most_common():
        normalized_node = normalize("NFKC", node).casefold().rstrip(".")
        usual_spelling = usual_spellings.setdefault(normalized_node, node)
        if usual_spelling != node and count == 1 and len(node) > 2:
            raise OptimistError(
                f"{node!r} looks like the node {usual_spelling!r}. Use one spelling for one node, "
                "and clearly different names for two."
            )
