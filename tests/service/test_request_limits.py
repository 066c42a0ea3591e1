"""Oversized, slow and incomplete requests."""

import json
import re
from contextlib import suppress

import pytest
from pydantic import ValidationError
from support.servers import Server

from optimist.service import models
from optimist.service.protocol import MAX_HEADER_BYTES
from optimist.service.request_parsing import parse_body
from optimist.service.responses import HttpError

GET_HEAD = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
POST_HEAD = b"POST /bandits/x/decisions HTTP/1.1\r\nHost: localhost\r\n"
CHUNKED_POST = POST_HEAD + b"Transfer-Encoding: chunked\r\n\r\n"
SHORT_TIMEOUTS = """
from optimist.service import protocol, server
protocol.REQUEST_TIMEOUT_SECONDS = server.KEEP_ALIVE_SECONDS = 0.3
"""


@pytest.fixture(scope="module")
def short_timeout_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("limits") / "s.db", setup_code=SHORT_TIMEOUTS) as server:
        yield server


def read_statuses_until_closed(connection):
    received = b""
    with suppress(ConnectionResetError):
        while data := connection.recv(65_536):
            received += data
    return [int(status) for status in re.findall(rb"HTTP/1.1 (\d+)", received)]


@pytest.mark.parametrize(("excess_byte_count", "expected_status"), [(0, 200), (1, 431)])
def test_header_limit_is_exact(server, excess_byte_count, expected_status):
    head = GET_HEAD + b"Connection: close\r\nPadding: "
    with server.connect_socket() as connection:
        connection.sendall(head.ljust(MAX_HEADER_BYTES - 4 + excess_byte_count, b"x") + b"\r\n\r\n")
        assert read_statuses_until_closed(connection) == [expected_status]


@pytest.mark.parametrize(
    "prefix",
    [b"GET /", GET_HEAD + b"Padding: ", CHUNKED_POST + b"0\r\nPadding: "],
    ids=["target", "header", "trailer"],
)
def test_connection_closes_before_a_100_mb_header_is_sent(server, prefix):
    with server.connect_socket() as connection, pytest.raises(ConnectionError):
        connection.sendall(prefix)
        for _ in range(100):
            connection.sendall(b"x" * 1_000_000)


@pytest.mark.parametrize(
    ("data", "expected_statuses"),
    [
        pytest.param(b"", [], id="nothing"),
        pytest.param(b"\r\n", [408], id="blank line"),
        pytest.param(GET_HEAD, [408], id="partial headers"),
        pytest.param(POST_HEAD + b"Content-Length: 9\r\n\r\n{", [408], id="partial body"),
        pytest.param(CHUNKED_POST + b"1\r\n{\r\n", [408], id="partial chunked body"),
        pytest.param(GET_HEAD + b"\r\n" + GET_HEAD, [200, 408], id="partial second request"),
        pytest.param(POST_HEAD + b"Content-Length: 99999999\r\n\r\n", [413], id="rejected body"),
    ],
)
def test_incomplete_request_times_out(short_timeout_server, data, expected_statuses):
    with short_timeout_server.connect_socket() as connection:
        connection.sendall(data)
        assert read_statuses_until_closed(connection) == expected_statuses


def test_trickled_header_times_out(short_timeout_server):
    with short_timeout_server.connect_socket() as connection:
        connection.sendall(GET_HEAD + b"Padding: ")
        connection.settimeout(0.05)
        with pytest.raises(ConnectionError):
            for _ in range(600):
                connection.sendall(b"x")
                with suppress(TimeoutError):
                    connection.recv(1_000)


def test_idle_connection_closes_when_the_body_follows_the_response(short_timeout_server):
    with short_timeout_server.connect_socket() as connection:
        connection.sendall(GET_HEAD + b"Content-Length: 2\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 200"
        connection.sendall(b"{}")
        assert read_statuses_until_closed(connection) == []


def test_body_with_700_000_keys_is_rejected_before_parsing(client, bandit_url):
    body = json.dumps({f"{index:x}": 0 for index in range(700_000)}, separators=(",", ":"))
    for method, url in (("POST", f"{bandit_url}/decisions"), ("PUT", bandit_url)):
        response = client.request(method, url, content=body)
        assert response.status_code == 422 and "keys and values" in response.json()["detail"]


def test_many_invalid_entries_build_one_error():
    entries = {f"key{index}": None for index in range(1_000)}
    for body in (entries, {"warm_start": entries}):
        with pytest.raises(ValidationError) as raised:
            models.NewBandit.model_validate_json(json.dumps(body | {"arms": ["a"]}))
        assert raised.value.error_count() == 1


def test_token_limit_admits_the_largest_valid_body():
    arms = [f'{index}":,[' for index in range(models.MAX_ARM_COUNT)]
    body = json.dumps({"arms": arms, "warm_start": dict.fromkeys(arms, (2, 1, 0, 1, 1))})
    assert parse_body(models.NewBandit, body.encode()).arms == arms
    assert parse_body(models.DecisionRequest, json.dumps({"among": arms}).encode()).among == arms
    with pytest.raises(HttpError):
        parse_body(models.DecisionRequest, b'"' + b'\\"' * 1_000_000)
