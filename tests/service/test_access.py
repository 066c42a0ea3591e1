import os
import re

import pytest
from support.servers import Server

from optimist.errors import OptimistError
from optimist.service.access import AccessControl

ADMIN_TOKEN, DECIDE_TOKEN = "admin-token-0123456789", "decide-token-0123456789"


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "elsewhere.example"},
        {"Host": "localhost.elsewhere.example:8000"},
        {"Host": "127.0.0.1.elsewhere.example", "Origin": "http://127.0.0.1.elsewhere.example"},
    ],
    ids=str,
)
def test_cross_origin_requests_can_neither_read_nor_write(client, bandit_url, headers):
    for method, url in (
        ("GET", bandit_url),
        ("GET", "/"),
        ("POST", f"{bandit_url}/decisions"),
        ("DELETE", bandit_url),
    ):
        response = client.request(method, url, headers=headers)
        assert response.status_code == 403 and "access-control-allow-origin" not in response.headers
    assert client.get(bandit_url).json()["pending"] == 0


@pytest.mark.parametrize("header", ["Forwarded", "X-Forwarded-For", "X-Real-IP"])
def test_proxied_requests_are_rejected_without_tokens(client, bandit_url, header):
    response = client.delete(bandit_url, headers={header: "192.0.2.1"})
    assert response.status_code == 403
    assert re.search("OPTIMIST_ADMIN_TOKEN.*OPTIMIST_DECIDE_TOKEN", response.json()["detail"])
    assert client.get(bandit_url).status_code == 200


def test_same_origin_and_loopback_hosts_are_accepted(client, server):
    for headers in ({"Origin": server.url}, {"Host": "LocalHost:1"}, {"Host": "[::1]:8000"}):
        assert client.get("/bandits", headers=headers).status_code == 200


def test_non_loopback_address_needs_a_token(cli, tmp_path):
    for host in ("0.0.0.0", "::", "", "192.0.2.1", "localhost.example"):
        with pytest.raises(OptimistError, match="needs a token"):
            AccessControl().check_bind_address(host)
        AccessControl(ADMIN_TOKEN).check_bind_address(host)
    environment = os.environ | {"OPTIMIST_ADMIN_TOKEN": "tiny-secret"}
    message = cli("serve", status=2, env=environment, timeout=30).stderr
    assert "at least 16" in message and "tiny-secret" not in message
    assert not list(tmp_path.iterdir())


def test_each_token_grants_only_its_permissions(tmp_path):
    tokens = {"OPTIMIST_ADMIN_TOKEN": ADMIN_TOKEN, "OPTIMIST_DECIDE_TOKEN": DECIDE_TOKEN}
    with Server(tmp_path / "s.db", **tokens) as server:
        decision_routes = set()
        for template, operations in server.client.get("/openapi.json").json()["paths"].items():
            for method in operations:
                url = re.sub(r"\{\w+\}", "x", template)
                responses = [
                    server.client.request(
                        method, url, headers=token and {"Authorization": f"Bearer {token}"}
                    )
                    for token in (None, ADMIN_TOKEN[:-1], DECIDE_TOKEN, ADMIN_TOKEN)
                ]
                anonymous_status, wrong_token_status, decide_status, admin_status = (
                    response.status_code for response in responses
                )
                assert anonymous_status == wrong_token_status == (200 if url == "/healthz" else 401)
                assert admin_status not in (401, 403) and decide_status in (admin_status, 403)
                assert not any(
                    ADMIN_TOKEN[:-1] in response.text or DECIDE_TOKEN in response.text
                    for response in responses
                )
                if decide_status != 403:
                    decision_routes.add(url.rpartition("/")[2])
        assert decision_routes == {
            "healthz",
            "decisions",
            "batch",
            "reward",
            "rewards",
            "observations",
        }
        proxied = {"Authorization": f"Bearer {ADMIN_TOKEN}", "X-Forwarded-For": "192.0.2.1"}
        assert server.client.get("/bandits", headers=proxied).status_code == 200
        assert ADMIN_TOKEN not in server.log and DECIDE_TOKEN not in server.log


def test_port_in_use_is_reported(cli, server):
    port = server.url.rpartition(":")[2]
    assert "Cannot listen" in cli("serve", "--port", port, status=2, timeout=30).stderr
