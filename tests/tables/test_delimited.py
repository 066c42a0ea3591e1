"""Tables and edge lists share the parser of delimited text."""

import io

import pytest

import optimist as op
from optimist.routing.edge_list import parse_edge_list


@pytest.mark.parametrize("delimiter", ",\t;|")
@pytest.mark.parametrize("title", ["", "Delays, by link\nExported:,2026\n\n"])
def test_one_file_reads_as_a_table_and_as_an_edge_list(delimiter, title):
    rows = [("Source (id)", "Target (id)", "delay"), ("a", "b", '"1,5"'), ("b", "c", "2")]
    text = title + "".join(delimiter.join(row) + "\n" for row in rows)
    totals = op.read_totals(io.StringIO(text), arm="source", reward="delay")
    assert (totals["a"].mean, totals["b"].mean) == (1.5, 2)
    assert parse_edge_list(text) == [("a", "b", {"delay": "1.5"}), ("b", "c", {"delay": "2"})]


def test_an_unclosed_quote_is_reported_where_it_opens():
    text = 'source,target,delay\na,b,1\nb,"c,2\nc,d,3\n'
    with pytest.raises(op.OptimistError, match="row 3: a double quote"):
        op.read_totals(io.StringIO(text))
    with pytest.raises(op.OptimistError, match="line 3: a double quote"):
        parse_edge_list(text)


@pytest.mark.parametrize(
    ("text", "expected_link"),
    [
        ("from\tto\nParis, FR\tRome, IT\n", ("Paris, FR", "Rome, IT", {})),
        ("Paris, FR;Rome, IT;5\n", ("Paris, FR", "Rome, IT", {"weight": "5"})),
        ("from,to,tags\na,b,w|x|y|z\n", ("a", "b", {"tags": "w|x|y|z"})),
        ("no,from,to\nx1,a,b\n", ("a", "b", {"no": "x1"})),
    ],
)
def test_cells_do_not_mislead_the_detection_in_an_edge_list(text, expected_link):
    assert parse_edge_list(text) == [expected_link]


def test_a_link_between_addresses_is_not_taken_for_a_header():
    with pytest.raises(op.OptimistError, match="starts with a header"):
        parse_edge_list("10.0.0.1,10.0.0.2,fiber\n10.0.0.2,10.0.0.3,copper\n")
